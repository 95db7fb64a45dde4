"""The policy that holds new PVs while no replica answers, on an API server that has its API."""

import pytest

from bed import objects
from bed.control_plane import ControlPlane
from bed.first_release import first_release
from bed.helm import CHART, helm, install_admission, render
from bed.holds import hold_annotations
from bed.objects import (
    HELD,
    PROVISIONED_BY,
    REGION,
    ZONE,
    affinity,
    annotations_of,
    labels_of,
    pinned_zones,
)
from bed.wait import wait_for
from bed.world import REGION_NAME, A, B, World, add_zonal_nodes, is_held

GROUP = "admissionregistration.k8s.io"
VALUES = {
    "providers": {"aws": {}},
    "webhook": {
        "objectSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]},
        "matchConditions": [{"name": "own", "expression": "object.metadata.name != 'unmatched'"}],
    },
}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    flags = (
        "--feature-gates=MutatingAdmissionPolicy=true",
        f"--runtime-config={GROUP}/v1beta1=true",
    )
    with ControlPlane(tmp_path_factory.mktemp("cluster"), *flags) as cluster:
        add_zonal_nodes(cluster)
        cluster.start_controllers()
        # No kubelet runs the chart's pods.
        helm("install", "pv-labeler", CHART, "-n", "kube-system", cluster=cluster, values=VALUES)
        bait = objects.pv("bait", objects.ebs("vol-1"))
        wait_for(lambda: is_held(cluster.create(bait, dry_run=True)), "the policy to load")
        cluster.sync_policies()
        yield cluster


@pytest.fixture
def site(control_plane, ec2, serve):
    return World(control_plane, ec2, serve)


def test_a_pv_that_is_created_and_claimed_while_no_replica_answers_ends_in_its_zone(site):
    cluster = site.cluster
    names = ("immediate", "wffc")
    for name in names:
        cluster.create(objects.storage_class(name, wait=name == "wffc"))
        assert is_held(cluster.create(site.volume(name, storageClassName=name)))
        cluster.wait_phase("pv", name, "Available")
        cluster.create(objects.claim(name, storageClassName=name))
        cluster.create(objects.pod(name, name, prefer_zone=A))
        assert cluster.wait_unschedulable(name)
    cluster.create(site.volume("missing", hidden=True, labels={REGION: "mine"}))

    site.start("--leader-elect=false")
    for name in names:
        assert cluster.wait_scheduled(name) == B
        volume = cluster.get("pv", name)
        assert pinned_zones(volume) == [B] and not hold_annotations(volume)
    cluster.wait("pv", "missing", lambda pv: "vol-" in annotations_of(pv)["pv-labeler/held-reason"])
    site.run("release", "missing")
    assert labels_of(cluster.get("pv", "missing")) == {REGION: "mine"}


def test_only_what_the_webhook_might_hold_is_held(site):
    provisioned, ignored = {PROVISIONED_BY: "x"}, {"pv-labeler/ignore": "True"}
    held = [
        site.volume("in-tree"),
        objects.pv("csi", objects.csi("ebs.csi.aws.com", "vol-1")),
        site.volume("restored", labels={"velero.io/restore-name": "x"}, annotations=provisioned),
    ]
    others = [
        site.volume("provisioned", annotations=provisioned),
        site.volume("ignored-by-label", labels=ignored),
        site.volume("ignored-by-annotation", annotations=ignored),
        site.volume("pinned", nodeAffinity=affinity({ZONE: B})),
        site.volume("own-affinity", nodeAffinity=affinity({"disk": "ssd"})),
        site.volume("unselected", labels={"skip": "yes"}),
        site.volume("unmatched"),
        objects.pv("placeholder", objects.ebs("placeholder-for-provisioning")),
        objects.pv("other-cloud", objects.cinder("1")),
        objects.pv("nfs", objects.nfs("server")),
    ]
    assert [pv for pv in held + others if is_held(site.cluster.create(pv, dry_run=True))] == held


@pytest.mark.parametrize("old", [False, True], ids=["this-release", "first-release"])
def test_a_webhook_that_answers_has_the_last_word(site, old):
    cluster = site.cluster
    options = {"program": first_release().program} if old else {}
    replica = site.start("--controller=false", "--on-failure=hold", **options)
    install_admission(cluster, replica, VALUES)

    found = cluster.create(site.volume("found"), dry_run=True)
    assert labels_of(found) == {REGION: REGION_NAME, ZONE: B} and not hold_annotations(found)
    malformed = objects.pv("malformed", objects.ebs("disk-1"), labels={REGION: "mine"})
    lifted = cluster.create(malformed, dry_run=True)
    assert labels_of(lifted) == {REGION: "mine"} and not hold_annotations(lifted)
    missing = cluster.create(site.volume("gone", hidden=True), dry_run=True)
    assert labels_of(missing)[HELD] == "true"
    assert annotations_of(missing)["pv-labeler/held-reason"].startswith("not_found")


def policy_versions(values, *served):
    flags = [f"--api-versions={GROUP}/{each}/MutatingAdmissionPolicy" for each in served]
    rendered = render({"providers": {"aws": {}}} | values, *flags)
    kinds = ("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding")
    return [each["apiVersion"].partition("/")[2] for each in rendered if each["kind"] in kinds]


def test_the_policy_takes_the_newest_api_that_the_cluster_has():
    assert policy_versions({}) == []
    assert policy_versions({}, "v1beta1") == ["v1beta1"] * 2
    assert policy_versions({}, "v1beta1", "v1") == ["v1"] * 2


@pytest.mark.parametrize(
    "values",
    [
        {"providers": {}},
        {"onFailure": "allow"},
        {"onFailure": "deny"},
        {"dryRun": True},
        {"replicaCount": 0},
        {"extraArgs": ["--controller=false"]},
        {"webhook": {"failurePolicy": "Fail"}},
        {"hold": {"whileDown": False}},
    ],
    ids=str,
)
def test_there_is_no_policy_where_a_hold_is_unwanted_or_would_never_end(values):
    assert policy_versions(values, "v1") == []
