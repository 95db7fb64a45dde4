"""--implied-storage-class, for claims that carry the alpha annotation."""

import pytest

from bed import objects
from bed.program import run
from bed.wait import wait_for

ALPHA = {"volume.alpha.kubernetes.io/storage-class": "anything"}
BETA = "volume.beta.kubernetes.io/storage-class"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"


@pytest.fixture
def start(cluster, serve):
    cluster.create(objects.storage_class("implied", "ebs.csi.aws.com"))
    kubeconfig = cluster.kubeconfig_for("pv-labeler")
    return lambda *flags: serve(f"--kubeconfig={kubeconfig}", "--leader-elect=false", *flags)


def class_of(claim):
    return claim["spec"].get("storageClassName")


def wait_for_provisioner(cluster, name):
    return cluster.wait("pvc", name, lambda each: PROVISIONER in each["metadata"]["annotations"])


def test_a_new_claim_is_provisioned_rather_than_matched_to_a_classless_pv(cluster, start):
    cluster.register_webhook(start("--implied-storage-class=implied"))
    cluster.create(objects.pv("classless", objects.nfs("filer")))

    assert class_of(cluster.create(objects.claim("old", annotations=ALPHA))) == "implied"
    assert "volumeName" not in wait_for_provisioner(cluster, "old")["spec"]
    assert class_of(cluster.create(objects.claim("plain"))) is None
    named = objects.claim("named", annotations=ALPHA, volumeName="elsewhere")
    assert class_of(cluster.create(named)) is None


def test_the_implied_class_beats_the_clusters_default_but_not_the_authors(cluster, start):
    cluster.register_webhook(start("--implied-storage-class=implied"))
    default = objects.storage_class("standard")
    default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    cluster.create(default)
    wait_for(lambda: class_of(cluster.create(objects.claim("plain"), dry_run=True)), "the default")

    assert class_of(cluster.create(objects.claim("old", annotations=ALPHA))) == "implied"
    cluster.kubectl("apply", "--server-side", "-f-", stdin=objects.claim("ssa", annotations=ALPHA))
    assert class_of(cluster.get("pvc", "ssa")) == "implied"
    chosen = objects.claim("chosen", annotations=ALPHA, storageClassName="standard")
    assert class_of(cluster.create(chosen)) == "standard"


@pytest.mark.tsan
def test_a_pending_claim_gets_the_class_later(cluster, start):
    cluster.create(objects.claim("before", annotations=ALPHA))
    cluster.create(objects.claim("plain"))
    start("--implied-storage-class=implied")
    cluster.create(objects.claim("missed", annotations=ALPHA))

    for name in ("before", "missed"):
        assert class_of(wait_for_provisioner(cluster, name)) == "implied"
    assert class_of(cluster.get("pvc", "plain")) is None


def test_a_named_class_wins_and_the_claim_is_told_once(cluster, start):
    cluster.register_webhook(start("--implied-storage-class=implied"))
    cluster.create(objects.claim("old", annotations=ALPHA))
    claims = {
        "field": objects.claim("field", annotations=ALPHA, storageClassName="gold"),
        "none": objects.claim("none", annotations=ALPHA, storageClassName=""),
        "beta": objects.claim("beta", annotations=ALPHA | {BETA: "gold"}),
    }
    for name, claim in claims.items():
        reply = cluster.try_create(claim)
        assert class_of(reply.json()) == class_of(claim)
        assert any("is ignored" in each for each in reply.warnings)
        cluster.patch("pvc", "field", {"metadata": {"labels": {"touched": name}}})

    wait_for(lambda: cluster.events("pvc", "beta", "ProvisioningIgnoreAlpha"), "the last Event")
    for name in claims:
        (event,) = cluster.events("pvc", name, "ProvisioningIgnoreAlpha")
        assert event["count"] == 1
    assert cluster.events("pvc", "old", "ProvisioningIgnoreAlpha") == []


def test_it_is_off_by_default(cluster, start):
    cluster.register_webhook(start())
    assert class_of(cluster.create(objects.claim("old", annotations=ALPHA))) is None


def test_a_name_that_no_class_can_have_is_refused():
    result = run("serve", "--implied-storage-class=Fast SSD", expect=2)
    assert '"Fast SSD" cannot be the name of a StorageClass' in result.stderr
