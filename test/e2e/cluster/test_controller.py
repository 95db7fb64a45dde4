"""The controller's care for PVs that exist, and how nodes drive it."""

import json

import pytest

from bed import objects
from bed.objects import BETA_ZONE, PROVISIONED_BY, REGION, ZONE, affinity, labels_of, pinned_zones
from bed.program import run
from bed.wait import wait_for
from bed.world import REGION_NAME, A, B, C, add_zonal_nodes
from fakes.ec2 import DENIED
from fakes.openstack import OpenStack

pytestmark = pytest.mark.api_only


def versions(cluster):
    return {
        each["metadata"]["name"]: each["metadata"]["resourceVersion"]
        for each in cluster.items("pv")
    }


def test_a_backfill_batches_spares_one_missing_disk_and_makes_few_events(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    for index in range(300):
        cluster.create(world.volume(f"pv-{index}", [A, B, C][index % 3], hidden=index == 7))

    untouched = versions(cluster)
    preview = world.run("serve", "--once", "--dry-run", expect=1)
    assert preview.stderr.count("would patch") == 299
    assert versions(cluster) == untouched and not cluster.items("Event")

    world.ec2.requests.clear()
    result = world.run("serve", "--once", "--kube-api-qps=0", "--log-format=json", expect=1)
    assert world.ec2.calls <= 3
    lines = [json.loads(line) for line in result.stderr.splitlines()]
    assert {each["pv"] for each in lines if each["level"] == "warning"} == {"pv-7"}
    for volume in cluster.items("pv"):
        index = int(volume["metadata"]["name"][3:])
        assert pinned_zones(volume) == ([] if index == 7 else [[A, B, C][index % 3]])
    assert len(cluster.items("Event")) < 150
    assert cluster.events("pv", "pv-7", "DiskNotFound")

    cluster.delete("pv", "pv-7")
    labelled = versions(cluster)
    world.run("serve", "--once")
    assert versions(cluster) == labelled


@pytest.mark.parametrize(
    ("policy", "pinned"), [("unbound", {"free"}), ("all", {"free", "reserved"}), ("none", set())]
)
def test_pin_policy(world, policy, pinned):
    cluster = world.cluster
    cluster.create(world.volume("free"))
    cluster.create(world.volume("reserved", claimRef={"namespace": "default", "name": "db"}))
    cluster.create(world.volume("ignored", annotations={"pv-labeler/ignore": "true"}))
    world.run("serve", "--once", f"--pin={policy}")
    volumes = {each["metadata"]["name"]: each for each in cluster.items("pv")}
    assert {name for name, each in volumes.items() if pinned_zones(each)} == pinned
    assert {name for name, each in volumes.items() if labels_of(each)} == {"free", "reserved"}


def test_a_conflict_is_reported_and_nothing_is_written(world):
    created = world.cluster.create(world.volume("wrong", nodeAffinity=affinity({ZONE: A})))
    world.run("serve", "--once", "--on-conflict=correct", expect=1)
    assert world.cluster.get("pv", "wrong") == created
    message = world.wait_event("wrong", "TopologyConflict")["message"]
    assert A in message and B in message


@pytest.mark.tsan
def test_only_pvs_that_wait_on_nodes_are_tried_when_nodes_change(world):
    cluster = world.cluster
    cluster.add_node("a", A, REGION_NAME)
    cluster.add_node("old", labels={BETA_ZONE: B})
    replica = world.install()
    cluster.create(world.volume("settled", A))
    reply = cluster.try_create(world.volume("waiting", B))
    assert "node old has no label" in reply.warnings[-1] and not labels_of(reply.json())
    world.wait_event("waiting", "NoMatchingNode")
    assert "and pinned to" in world.wait_event("settled", "Labelled")["message"]

    def asked():
        return replica.metric("pv_labeler_cache_lookups_total")

    wait_for(lambda: replica.metric("pv_labeler_volumes") == 2)
    before = asked()
    for beat in range(20):
        condition = {"type": "Ready", "status": "True", "reason": f"Beat{beat}"}
        cluster.patch("Node", "old/status", {"status": {"conditions": [condition]}})
    cluster.patch("Node", "old", {"metadata": {"labels": {"team": "db"}}})
    cluster.patch("Node", "old", {"metadata": {"labels": {ZONE: B, REGION: REGION_NAME}}})
    assert pinned_zones(cluster.wait("pv", "waiting", pinned_zones)) == [B]
    wait_for(lambda: replica.metric("pv_labeler_volumes", state="placed") == 2)
    assert asked() - before == 1


def test_the_node_that_a_volume_is_attached_to_is_never_shut_out(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.add_node("bare")
    cluster.create(world.volume("busy", claimRef={"namespace": "default", "name": "db"}))
    spec = {"attacher": "x", "nodeName": "bare", "source": {"persistentVolumeName": "busy"}}
    cluster.create(objects.resource("storage.k8s.io/v1", "VolumeAttachment", "busy", spec=spec))
    cluster.patch("VolumeAttachment", "busy/status", {"status": {"attached": True}})
    world.start("--pin=all")
    assert "node bare" in world.wait_event("busy", "NoMatchingNode")["message"]
    assert not pinned_zones(cluster.get("pv", "busy"))

    cluster.delete("VolumeAttachment", "busy")
    assert pinned_zones(cluster.wait("pv", "busy", pinned_zones)) == [B]


def test_a_site_defined_zone_waits_for_its_first_node(cluster, serve, tmp_path):
    inventory = tmp_path / "inventory.yaml"
    inventory.write_text("version: 1\nvolumes: [{nfs: {}, zone: nova}]\n")
    cluster.add_node("one", "hall-1")
    cluster.create(objects.pv("share", objects.nfs("files")))
    replica = serve(
        "--cloud-provider=static",
        f"--cloud-config={inventory}",
        f"--kubeconfig={cluster.kubeconfig}",
        "--zone-map=nova=hall-2,hall-3",
    )
    replica.wait_for_log("nodes are in zone hall-1")
    assert not labels_of(cluster.get("pv", "share"))
    cluster.add_node("two", "hall-2")
    volume = cluster.wait("pv", "share", pinned_zones)
    assert labels_of(volume) == {ZONE: "hall-2__hall-3"}


@pytest.mark.tsan
def test_a_resync_reports_drift_and_vanished_disks_and_removes_nothing(world):
    cluster = world.cluster
    dynamic = {"annotations": {PROVISIONED_BY: "x"}, "nodeAffinity": affinity({ZONE: B})}
    cluster.create(world.volume("vanishes"))
    cluster.create(world.volume("misplaced", C, **dynamic))
    replica = world.start("--resync=1s")
    before = [cluster.wait("pv", name, labels_of) for name in ("vanishes", "misplaced")]
    assert C in world.wait_event("misplaced", "TopologyConflict")["message"]

    world.ec2.fail(DENIED)
    assert "UnauthorizedOperation" in world.wait_event("vanishes", "LookupFailed")["message"]
    assert not cluster.events("pv", "vanishes", "DiskNotFound")
    world.ec2.remove_volume(before[0]["spec"]["awsElasticBlockStore"]["volumeID"])
    world.ec2.heal()
    world.wait_event("vanishes", "DiskNotFound")
    wait_for(lambda: replica.metric("pv_labeler_missing_disks") == 1)
    assert [cluster.get("pv", name) for name in ("vanishes", "misplaced")] == before


def test_what_a_resync_found_outlasts_a_change_to_the_pv(world):
    cluster = world.cluster
    dynamic = {"annotations": {PROVISIONED_BY: "x"}, "nodeAffinity": affinity({ZONE: B})}
    cluster.create(world.volume("gone", hidden=True, **dynamic))
    replica = world.start("--resync=2s")
    wait_for(lambda: replica.metric("pv_labeler_missing_disks") == 1)
    cluster.patch("pv", "gone", {"metadata": {"labels": {ZONE: None}}})
    cluster.wait("pv", "gone", lambda each: ZONE in labels_of(each))
    cluster.create(objects.pv("later", objects.nfs("files")))
    wait_for(lambda: replica.metric("pv_labeler_volumes") == 2)
    assert replica.metric("pv_labeler_missing_disks") == 1


def test_a_label_that_someone_spoils_is_put_right(world):
    world.cluster.create(world.volume("edited"))
    world.start()
    for spoiled in (A, None):
        world.cluster.wait("pv", "edited", pinned_zones)
        world.cluster.patch("pv", "edited", {"metadata": {"labels": {ZONE: spoiled}}})
        assert world.cluster.wait("pv", "edited", lambda each: labels_of(each).get(ZONE) == B)


def test_a_fight_over_a_label_is_slowed_and_reported(world):
    cluster = world.cluster
    cluster.create(world.volume("contested"))
    world.start()
    for _ in range(10):
        cluster.wait("pv", "contested", lambda each: labels_of(each).get(ZONE) == B)
        if cluster.events("pv", "contested", "UpdateFailed"):
            break
        cluster.patch("pv", "contested", {"metadata": {"labels": {ZONE: A}}})
    assert "keeps changing" in world.wait_event("contested", "UpdateFailed")["message"]


def test_a_label_from_the_nodes_names_grows_with_the_nodes(world):
    cluster = world.cluster
    key = "topology.cinder.csi.openstack.org/zone"
    cluster.add_node("one", "hall-1", "site", labels={key: "nova"})
    source = objects.csi("cinder.csi.openstack.org", "id")
    cluster.create(objects.pv("data", source, nodeAffinity=affinity({key: "nova"})))
    world.start()
    assert labels_of(cluster.wait("pv", "data", labels_of))[ZONE] == "hall-1"
    cluster.add_node("two", "hall-2", "site", labels={key: "nova"})
    cluster.wait("pv", "data", lambda each: labels_of(each)[ZONE] == "hall-1__hall-2")


def test_an_affinity_past_the_limit_is_named_and_ends_a_hold(world):
    cluster = world.cluster
    vast = affinity({ZONE: [B, *(f"z{index}" for index in range(10_000))]})
    marks = {objects.HELD: "true", REGION: "pv-labeler-held"}
    cluster.create(world.volume("vast", labels=marks, nodeAffinity=vast))
    many_hosts = affinity(*[{"kubernetes.io/hostname": "host"}] * 257)
    cluster.create(objects.pv("not-ours", objects.nfs("files"), nodeAffinity=many_hosts))
    result = world.run("serve", "--once", expect=1)
    assert "limit of 10000" in result.stderr and "not-ours" not in result.stderr
    assert not labels_of(cluster.get("pv", "vast")) and world.ec2.calls == 0


def test_the_event_names_only_what_was_written(world):
    world.cluster.add_node("old", labels={BETA_ZONE: B, REGION: REGION_NAME})
    world.cluster.create(world.volume("partly", nodeAffinity=affinity({BETA_ZONE: B})))
    world.run("serve", "--once")
    assert labels_of(world.cluster.get("pv", "partly")) == {REGION: REGION_NAME}
    assert world.wait_event("partly", "Labelled")["message"].endswith(f"region {REGION_NAME}")


def test_report_12_a_cinder_zone_that_no_node_has_is_not_written(cluster, tmp_path):
    for hall in ("hall-1", "hall-2"):
        cluster.add_node(hall, hall)
    config = tmp_path / "cloud.conf"
    flags = ["--cloud-provider=openstack", f"--cloud-config={config}"]
    flags.append(f"--kubeconfig={cluster.kubeconfig}")
    with OpenStack() as cloud:
        cluster.create(objects.pv("data", objects.cinder(cloud.add_volume("nova"))))
        config.write_text(cloud.config("[BlockStorage]", "ignore-volume-az=true"))
        run("serve", "--once", *flags, expect=0)
        config.write_text(cloud.config())
        advice = run("serve", "--once", *flags, expect=1).stderr
        for words in ("zone nova", "hall-1, hall-2", "--zone-map", "ignore-volume-az"):
            assert words in advice
        volume = cluster.get("pv", "data")
        assert not labels_of(volume) and "nodeAffinity" not in volume["spec"]

        run("serve", "--once", "--zone-map=nova=hall-1,hall-2", *flags, expect=0)
        assert pinned_zones(cluster.get("pv", "data")) == ["hall-1", "hall-2"]


def test_missing_rights_are_named(cluster, serve):
    kubeconfig = f"--kubeconfig={cluster.kubeconfig_for('nobody')}"
    assert "persistentvolumes" in run("serve", "--once", kubeconfig, expect=2).stderr

    replica = serve(kubeconfig, wait=False)
    replica.wait_for_log("nodes")
    replica.wait_until(lambda: replica.status.answers("/healthz"), "it was alive")
    assert "nodes have not been listed" in replica.status.request("GET", "/readyz").text
