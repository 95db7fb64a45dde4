"""The hold, on the real binder and scheduler. Disks are in zone B, and every pod prefers A."""

import json
import re
from datetime import datetime, timedelta

import pytest

from bed import ROOT, objects
from bed.clocks import shifted_clock
from bed.helm import install_admission
from bed.holds import BETA_CLASS, create_hidden, hold_annotations, is_bindable
from bed.kube import ApiError, path_of
from bed.objects import (
    HELD,
    PROVISIONED_BY,
    REGION,
    ZONE,
    affinity,
    annotations_of,
    labels_of,
    list_of,
    pinned_zones,
)
from bed.program import run
from bed.wait import wait_for
from bed.world import REGION_NAME, A, B, add_zonal_nodes, is_held
from fakes.ec2 import DENIED
from fakes.server import Fault

RESTORED = {"velero.io/restore-name": "nightly"}
BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}


def create_scenario(world, name):
    """A held PV in a storage class of its own. Returns its claim, unless that had to come first."""
    cluster = world.cluster
    provisioner = "example.com/fresh" if "provisioner" in name else "kubernetes.io/no-provisioner"
    cluster.create(objects.storage_class(name, provisioner, wait="wffc" in name))
    volume = world.volume(name, hidden=True, storageClassName=name)
    volume["spec"]["persistentVolumeReclaimPolicy"] = "Delete"
    claim = objects.claim(name, storageClassName=name)
    if "volume-name" in name or "restored" in name:
        claim["spec"]["volumeName"] = name
    if "restored" in name:
        volume["metadata"] |= {"labels": RESTORED, "annotations": {PROVISIONED_BY: provisioner}}
        claim["metadata"]["annotations"] = BIND_COMPLETED
    if "reserved" in name:
        volume["spec"]["claimRef"] = objects.claim_ref(claim)
    if "uid" in name:
        volume["spec"]["claimRef"] = objects.claim_ref(cluster.create(claim))
    assert is_held(cluster.create(volume))
    if "uid" in name:
        cluster.wait_phase("pvc", name, "Bound")
    else:
        cluster.wait_phase("pv", name, "Available")
    return None if "uid" in name else claim


@pytest.mark.parametrize("migrated", [False, True], ids=["plain", "migrated"])
def test_no_held_pv_is_used_and_each_ends_in_its_zone(world, migrated):
    cluster = world.cluster
    scenarios = [
        "immediate",
        "wffc",
        "volume-name",
        "reserved",
        "reserved-wffc",
        "uid",
        "restored",
        "immediate-provisioner",
        "reserved-provisioner",
        "reserved-wffc-provisioner",
    ]
    bound_while_held = {"immediate", "volume-name", "uid", "restored", "immediate-provisioner"}
    add_zonal_nodes(cluster, migrated)
    replica = world.install()
    claims = {name: create_scenario(world, name) for name in scenarios}
    for name in bound_while_held - {"uid"}:
        cluster.wait("pv", name, is_bindable)  # or the binder's next try is 15 s away
    for name, claim in claims.items():
        if claim:
            cluster.create(claim)
        cluster.create(objects.pod(name, name, prefer_zone=A))

    for name in scenarios:
        assert cluster.wait_unschedulable(name)
        assert "vol-" in world.wait_event(name, "Held")["message"]
    for name in bound_while_held:
        cluster.wait_phase("pvc", name, "Bound")
    assert not [each for each in cluster.items("Pod") if each["spec"].get("nodeName")]
    bound = [each for each in cluster.items("pvc") if each["status"]["phase"] == "Bound"]
    assert {each["metadata"]["name"] for each in bound} == bound_while_held
    wait_for(lambda: replica.metric("pv_labeler_held_volumes") == len(scenarios))

    world.reveal()
    for name in scenarios:
        assert cluster.wait_scheduled(name) == B, name
        volume = cluster.get("pv", name)
        assert volume["spec"]["claimRef"]["name"] == name
        assert pinned_zones(volume) == [B] and labels_of(volume)[REGION] == REGION_NAME
        assert HELD not in labels_of(volume)
        assert B in world.wait_event(name, "Released")["message"]
    assert replica.metric("pv_labeler_held_volumes") == 0
    assert not [each for each in cluster.items("pv") if hold_annotations(each)]


@pytest.mark.api_only
def test_a_hold_outlasts_kubectl_and_ends_when_told(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    replica = world.install()
    names = ["label", "command", "after-uninstall"]
    manifests = {name: world.volume(name, hidden=True, labels={REGION: "mine"}) for name in names}
    document = list_of(*manifests.values())
    assert "held until" in cluster.kubectl("apply", "-f-", stdin=document).stderr
    for verb in (["apply"], ["apply", "--server-side", "--force-conflicts"], ["replace"]):
        cluster.kubectl(*verb, "-f-", stdin=document)
        assert labels_of(cluster.get("pv", "label")) == {HELD: "true", REGION: "pv-labeler-held"}
    cluster.kubectl("label", "pv", "label", f"{HELD}-")
    assert is_held(cluster.get("pv", "label"))

    cluster.kubectl("label", "--overwrite", "pv", "label", f"{HELD}=false")
    assert "command released" in world.run("release", "pv/command").stdout
    assert "is not held" in world.run("release", "command").stdout
    assert "not found" in world.run("release", "absent", expect=1).stderr
    replica.stop()
    released = run("release", "--all", f"--kubeconfig={cluster.kubeconfig}", expect=0)
    assert released.stdout == "persistentvolume/after-uninstall released\n"
    for name in names:
        volume = cluster.get("pv", name)
        assert labels_of(volume) == {REGION: "mine"}
        assert not hold_annotations(volume)


def test_a_manifest_sent_again_cannot_end_a_hold_while_no_replica_answers(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    replica = world.install()
    plain = world.volume("plain", hidden=True, storageClassName="plain")
    regional = world.volume("regional", hidden=True, labels={REGION: REGION_NAME})
    for manifest in (plain, regional):
        cluster.kubectl("apply", "-f-", stdin=manifest)
        cluster.wait_phase("pv", manifest["metadata"]["name"], "Available")
    replica.kill()

    forced = ["apply", "--server-side", "--force-conflicts"]
    for verb, manifest in [
        (["replace"], plain),
        (["replace"], regional),
        (["apply"], regional),
        (forced, regional),
    ]:
        refusal = cluster.kubectl(*verb, "-f-", stdin=manifest, check=False).stderr
        assert "would end the hold" in refusal and f"{HELD}=false" in refusal
    for verb in (["apply"], forced):
        cluster.kubectl(*verb, "-f-", stdin=plain)
    for volume in cluster.items("pv"):
        assert labels_of(volume) == {HELD: "true", REGION: "pv-labeler-held"}

    cluster.create(objects.claim("plain", storageClassName="plain"))
    cluster.create(objects.pod("plain", "plain", prefer_zone=A))
    assert cluster.wait_unschedulable("plain")
    world.reveal()
    world.start("--leader-elect=false")
    assert cluster.wait_scheduled("plain") == B


def test_the_printed_command_ends_a_hold_while_no_replica_answers(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    replica = world.install()
    cluster.create(world.volume("own", hidden=True, annotations={BETA_CLASS: "own"}))
    create_hidden(world, "hidden")
    replica.kill()
    manual = (ROOT / "docs/hold.md").read_text()
    for name in ("own", "hidden"):
        refusal = cluster.kubectl("label", "pv", name, f"{REGION}-", check=False).stderr
        for command in refusal.partition("end the hold first: ")[2].strip().split(" && "):
            assert command.replace(f" {name} ", " NAME ") in manual
            cluster.kubectl(*command.split()[1:])
        cluster.create(objects.claim(name, storageClassName=name))
        cluster.create(objects.pod(name, name))
    for name in ("own", "hidden"):
        assert cluster.wait_scheduled(name)
    assert annotations_of(cluster.get("pv", "own"))[BETA_CLASS] == "own"


@pytest.mark.api_only
def test_a_held_pv_takes_no_affinity_that_lacks_a_zone(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()
    cluster.create(world.volume("db", hidden=True))
    with pytest.raises(ApiError, match="add the zone"):
        cluster.patch("pv", "db", {"spec": {"nodeAffinity": affinity({"disk": "ssd"})}})
    cluster.patch("pv", "db", {"spec": {"nodeAffinity": affinity({"disk": "ssd", ZONE: B})}})
    assert pinned_zones(cluster.wait("pv", "db", lambda each: not is_held(each))) == [B]


def test_a_held_pv_can_lose_its_claim_ref_once_the_claim_is_gone(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()
    reference = objects.claim_ref(cluster.create(objects.claim("db")))
    cluster.create(world.volume("db", hidden=True, claimRef=reference))
    cluster.wait_phase("pvc", "db", "Bound")
    with pytest.raises(ApiError, match="is held until"):
        cluster.patch("pv", "db", {"spec": {"claimRef": None}})
    cluster.delete("pvc", "db")
    cluster.wait_phase("pv", "db", "Released")
    cluster.patch("pv", "db", {"spec": {"claimRef": None}})
    assert is_held(cluster.wait_phase("pv", "db", "Available"))


@pytest.mark.api_only
def test_any_client_can_end_a_hold_with_or_without_the_webhook(world):
    cluster = world.cluster
    replica = world.install()
    for name in ("up", "down", "removed"):
        assert is_held(cluster.create(world.volume(name, hidden=True)))
    let_go = {"metadata": {"labels": {HELD: "false"}}}
    assert not labels_of(cluster.patch("pv", "up", let_go))
    replica.kill()
    assert not is_held(cluster.patch("pv", "down", let_go))
    with pytest.raises(ApiError, match="would end the hold"):
        cluster.patch("pv", "removed", {"metadata": {"labels": {REGION: None}}})
    removed = cluster.patch("pv", "removed", {"metadata": {"labels": {HELD: None, REGION: None}}})
    assert not labels_of(removed)


@pytest.mark.api_only
def test_the_manuals_kubectl_command_frees_a_pv_with_no_replica_left(world):
    replica = world.install()
    assert is_held(world.cluster.create(world.volume("left", hidden=True)))
    replica.kill()
    (command,) = re.findall(r"^kubectl (label pv -l .*)", (ROOT / "docs/hold.md").read_text(), re.M)
    world.cluster.kubectl(*command.split())
    claimed = world.cluster.patch("pv", "left", {"spec": {"claimRef": {"name": "db"}}})
    assert not labels_of(claimed)


@pytest.mark.api_only
def test_the_controller_finishes_a_hold_that_was_ended_while_it_was_away(world):
    marks = {HELD: "false", REGION: "pv-labeler-held"}
    annotations = {"pv-labeler/held-region": "mine"}
    world.cluster.create(world.volume("half", hidden=True, labels=marks, annotations=annotations))
    world.run("serve", "--once", expect=1)
    assert labels_of(world.cluster.get("pv", "half")) == {REGION: "mine"}


def test_a_bound_pv_that_gets_no_zone_label_is_pinned_before_its_hold_ends(world):
    cluster = world.cluster
    driver, key = "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
    for zone in (A, B):
        cluster.add_node(zone, region=REGION_NAME, labels={key: zone}, drivers={driver: [key]})
    world.install()
    volume_id = world.ec2.add_volume(B)
    world.ec2.hidden.add(volume_id)
    assert is_held(cluster.create(objects.pv("db", objects.csi(driver, volume_id))))
    cluster.wait_phase("pv", "db", "Available")
    cluster.create(objects.claim("db"))
    version = cluster.wait_phase("pv", "db", "Bound")["metadata"]["resourceVersion"]
    cluster.create(objects.pod("db", "db", prefer_zone=A))
    cluster.wait_unschedulable("db")

    world.reveal()
    assert cluster.wait_scheduled("db") == B
    watch = f"{path_of('pv')}?watch=true&timeoutSeconds=1&resourceVersion={version}"
    lines = cluster.http.request("GET", watch).text.splitlines()
    states = [json.loads(line)["object"] for line in lines]
    assert [(pinned_zones(each, key), is_held(each)) for each in states] == [
        ([B], True),
        ([B], False),
    ]
    assert f"pinned to zone {B}" in world.wait_event("db", "Released")["message"]


@pytest.mark.api_only
def test_a_hold_times_out_and_the_pv_is_still_pinned_later(world):
    world.install("--hold-timeout=2s")
    assert is_held(world.cluster.create(world.volume("slow", hidden=True)))
    assert not labels_of(world.cluster.wait("pv", "slow", lambda each: not is_held(each)))
    assert "not pinned" in world.wait_event("slow", "Released")["message"]
    world.reveal()
    assert pinned_zones(world.cluster.wait("pv", "slow", pinned_zones)) == [B]


@pytest.mark.api_only
@pytest.mark.parametrize(("error", "timeout"), [(3600, "30m"), (-3600, "1s")])
def test_a_wrong_clock_neither_shortens_nor_prolongs_a_hold(world, tmp_path, error, timeout):
    cluster = world.cluster
    env = shifted_clock(tmp_path, WALL_CLOCK_ERROR=error)
    install_admission(cluster, world.start(f"--hold-timeout={timeout}", env=env), timeoutSeconds=10)
    volume = cluster.create(world.volume("slow", hidden=True))
    assert is_held(volume)
    if error < 0:
        cluster.wait("pv", "slow", lambda each: not is_held(each))
    event = wait_for(lambda: cluster.events("pv", "slow"), "the controller's verdict")[0]
    assert is_held(cluster.get("pv", "slow")) == (error > 0)
    (lease,) = cluster.items("Lease", "default")
    created = datetime.fromisoformat(volume["metadata"]["creationTimestamp"])
    for stamp in (event["lastTimestamp"], lease["spec"]["renewTime"]):
        assert abs(datetime.fromisoformat(stamp) - created) < timedelta(minutes=5)


@pytest.mark.api_only
def test_what_is_held_admitted_and_refused_when_the_cloud_denies(world):
    cluster = world.cluster
    world.install()
    world.ec2.fail(DENIED)
    replies = {
        name: cluster.try_create(volume)
        for name, volume in {
            "plain": world.volume("plain"),
            "pinned": world.volume("pinned", nodeAffinity=affinity({ZONE: B})),
            "dynamic": world.volume("dynamic", annotations={PROVISIONED_BY: "x"}),
            "own": world.volume("own", nodeAffinity=affinity({"disk": "ssd"})),
            "malformed": objects.pv("malformed", objects.ebs("disk-1")),
        }.items()
    }
    refused = replies.pop("own")
    assert refused.status == 403 and "UnauthorizedOperation" in refused.text
    assert [name for name, reply in replies.items() if is_held(reply.json())] == ["plain"]
    assert "disk-1" in replies.pop("malformed").warnings[-1]
    for reply in replies.values():
        assert "UnauthorizedOperation" in reply.warnings[-1]
        assert "not found" not in reply.warnings[-1]

    assert "UnauthorizedOperation" in world.wait_event("plain", "Held", count=2)["message"]
    assert "UnauthorizedOperation" in world.wait_event("dynamic", "LookupFailed")["message"]
    assert "UnauthorizedOperation" in cluster.kubectl("describe", "pv", "plain").stdout
    world.wait_event("malformed", "InvalidVolumeID")


@pytest.mark.api_only
def test_a_throttled_burst_is_held_and_the_controller_waits_as_asked(world):
    world.install(failurePolicy="Fail", timeoutSeconds=2)
    world.ec2.fail(Fault(429, retry_after=5), times=1)
    replies = [world.cluster.try_create(world.volume(f"burst-{index}")) for index in range(10)]
    held = [reply.json() for reply in replies if is_held(reply.json())]
    assert all(reply.ok for reply in replies) and held
    for reply in replies:
        name = reply.json()["metadata"]["name"]
        assert not is_held(world.cluster.wait("pv", name, pinned_zones))
    refused, *later = (each.arrived for each in world.ec2.requests[-world.ec2.calls :])
    assert later[0] - refused >= 5
    # Retries that fall due in the same half second share a call.
    assert len(later) <= 2 + (later[-1] - later[0]) / 0.5 + len(replies) - len(held)
