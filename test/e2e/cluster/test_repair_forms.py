"""What `repair` makes of each sort of PV, on nodes that are only objects."""

import contextlib
import functools
import hashlib
import json

import pytest
import yaml

from bed import clouds, fleet, objects
from bed.api_proxy import ApiProxy
from bed.apps import side_by_side
from bed.objects import PROVISIONED_BY, REGION, ZONE, affinity, labels_of, pinned_zones, uid_of
from bed.program import run
from bed.wait import wait_for
from bed.world import REGION_NAME, A, B, add_zonal_nodes, is_held
from fakes.gce import Gce, pd
from fakes.server import Fault, Response


def test_all_patches_what_it_can_and_replaces_the_rest_past_our_own_webhook(world):
    cluster = world.cluster
    add_zonal_nodes(cluster, migrated=True)
    wrong = {"nodeAffinity": affinity({ZONE: A})}
    by_field = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [A]}]}]
    local = {"nodeAffinity": {"required": {"nodeSelectorTerms": by_field}}}
    cluster.create_all_bound(
        [
            world.volume("label", labels={ZONE: A}, nodeAffinity=affinity({ZONE: B})),
            world.volume("bare"),
            world.volume("pin", **wrong),
            world.volume("ignored", annotations={"pv-labeler/ignore": "true"}, **wrong),
            objects.pv("local", {"local": {"path": "/data"}}, **local),
        ]
    )
    cluster.create(world.volume("free", **wrong))
    cluster.hurry_binder("pv", ["free"], "Available")
    before = {objects.name_of(each): each for each in cluster.items("pv")}
    assert "To repair: 4, refused: 1" in world.run("repair", "--all", expect=1).stdout
    assert cluster.items("pv") == list(before.values())

    # This replica would refuse every new PV, as its cloud is out of reach.
    flags = ("--cloud-provider=aws", f"--kubeconfig={cluster.kubeconfig}", "--on-failure=deny")
    cluster.register_webhook(
        world.serve(*flags, "--controller=false", env={"AWS_REGION": REGION_NAME})
    )
    report = world.run("repair", "--all", "--apply", expect=1).stdout
    for name, replaced in {"label": False, "bare": False, "pin": True, "free": True}.items():
        stored = cluster.get("pv", name)
        assert (uid_of(stored) != uid_of(before[name])) == replaced and not is_held(stored)
        assert (pinned_zones(stored), labels_of(stored)) == ([B], {ZONE: B, REGION: REGION_NAME})
    for name in ("ignored", "local"):
        assert cluster.get("pv", name)["metadata"] == before[name]["metadata"]

    assert "If PV label is applied from Git" in report and "tool that applies PV pin" in report
    # The manifest for Git can be applied.
    shown = report.partition("If PV pin is applied from Git")[2].partition("\n\n")[0]
    manifest = yaml.safe_load(shown.partition("\n")[2])
    cluster.kubectl("apply", "-f", "-", stdin=manifest)
    assert pinned_zones(manifest) == [B] and cluster.get("pvc", "pin")["status"]["phase"] == "Bound"

    # Named, and with no provider, the model alone decides.
    run("repair", "pvc/local", "--apply", f"--kubeconfig={cluster.kubeconfig}", expect=0)
    assert pinned_zones(cluster.get("pv", "local"), "kubernetes.io/hostname") == [A]
    assert "pv-labeler/ignore" in world.run("repair", "pv/ignored", "--apply", expect=1).stdout
    for operands in (["pv/none"], ["pod/app"], ["pv/pin", "--all"], []):
        world.run("repair", *operands, "--apply", expect=2)


@pytest.mark.parametrize("may_list", [True, False])
def test_an_address_is_kept_if_its_disk_comes_into_use_during_the_run(world, tmp_path, may_list):
    cluster, names = world.cluster, ("first", "second")
    with Gce() as gce, ApiProxy(cluster) as proxy:
        zone = gce.zones[0]
        cluster.add_node("node", zone, zone.rpartition("-")[0])
        for name in names:
            gce.add_disk(name, zone)
        pinned = {"nodeAffinity": affinity({ZONE: zone})}
        cluster.create_all_bound([objects.pv(n, pd(n), **pinned) for n in names])

        def attach_second(_):
            cluster.try_create(objects.pod("user", "second", nodeName="node"))
            attachment = fleet.attachment(objects.pv("second", objects.csi("d", "second")), 0)
            attachment["spec"]["nodeName"] = "node"
            cluster.try_create(attachment)
            if not may_list:
                proxy.fail(Fault(403), when=lambda asked: asked.path.endswith("volumeattachments"))

        words = ("repair", "pv/first", "pv/second", "--apply", *gce.flags(tmp_path))
        done = proxy.run(*words, env=gce.environment(), after_write=attach_second)
    assert [labels_of(cluster.get("pv", n)).get(ZONE) for n in names] == [zone, None], done.stdout
    if may_list:
        assert done.returncode == 0 and "pv/second: nothing to change" in done.stdout
    else:
        assert done.returncode == 2 and "volumeattachments" in done.stderr


class MutableAffinity(ApiProxy):
    """Answers a patch of the affinity as 1.35 does under MutablePVNodeAffinity, but stores nothing.

    For the PV `reverted`, a webhook puts the old affinity back.
    """

    def _relay(self, request, token):
        patch = json.loads(request.body) if request.method == "PATCH" else {}
        if "nodeAffinity" not in patch.get("spec", {}):
            return super()._relay(request, token)
        stored = self._cluster.call("GET", request.path)
        if objects.name_of(stored) != "reverted":
            stored["spec"] |= patch["spec"]
        return Response(200, json.dumps(stored).encode(), {"Content-Type": "application/json"})


def test_a_mutable_affinity_takes_one_patch(world):
    cluster = world.cluster
    add_zonal_nodes(cluster, migrated=True)
    names = ("mutable", "reverted")
    cluster.create_all_bound([world.volume(n, nodeAffinity=affinity({ZONE: A})) for n in names])
    stored = cluster.get("pv", "mutable")
    with MutableAffinity(cluster) as proxy:
        flags = ("--apply", "--cloud-provider=aws")
        done = [proxy.run("repair", f"pv/{n}", *flags, env=world.ec2.environment()) for n in names]
    assert [each.returncode for each in done] == [0, 0]
    (patch,) = (json.loads(each.body) for each in done[0].writes)
    assert pinned_zones(patch) == [B]
    assert patch["metadata"]["resourceVersion"] == stored["metadata"]["resourceVersion"]
    assert pinned_zones(cluster.get("pv", "reverted")) == [B]


def register_with_vsphere(cluster, path, volume_id):
    group, plural, kind = (
        "cns.vmware.com",
        "cnsvspherevolumemigrations",
        "CnsVSphereVolumeMigration",
    )
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": plural, "kind": kind},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    api = "apiextensions.k8s.io/v1"
    definition = objects.resource(api, "CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    cluster.call("POST", f"/apis/{api}/customresourcedefinitions", definition)
    spec = {"volumepath": path, "volumeid": volume_id}
    record = objects.resource(f"{group}/v1alpha1", kind, volume_id, spec=spec)
    where = f"/apis/{group}/v1alpha1/{plural}"
    wait_for(lambda: cluster.http.request("POST", where, record).ok, "the kind to be served")


def convert(cluster, name, cloud):
    zone = cloud.zones[1]
    labels = cloud.labels(zone) | cloud.topology(zone)
    cluster.add_node(name, labels=labels, drivers={cloud.driver: list(cloud.topology(zone))})
    managed = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    cluster.patch("Node", name, {"metadata": {"annotations": managed}})
    source = cloud.add_disk(True, zone)
    ((kind, fields),) = source.items()
    fields |= {"fsType": "xfs"} | ({"kind": "Managed"} if kind == "azureDisk" else {})
    by_keys = cloud.topology(zone) if name == "vsphere" else {ZONE: zone}
    volume = objects.pv(
        name,
        source,
        labels={} if name == "vsphere" else cloud.labels(zone),
        annotations={PROVISIONED_BY: "kubernetes.io/in-tree"},
        nodeAffinity=affinity(by_keys),
        persistentVolumeReclaimPolicy="Delete",
    )
    cluster.create_bound(volume, name)
    flags = (f"pvc/{name}", "--to-csi", "--apply", f"--kubeconfig={cluster.kubeconfig}")
    repair = functools.partial(run, "repair", *flags, *cloud.flags, env=cloud.env)

    def attachments():
        everyone = cluster.items("VolumeAttachment")
        return {objects.name_of(each) for each in everyone if each["spec"]["nodeName"] == name}

    if name == "vsphere":
        assert "CnsVSphereVolumeMigration" in repair(expect=1).stdout
        handle = objects.disk_id({"spec": cloud.add_disk(False, zone)})
        register_with_vsphere(cluster, fields["volumePath"], handle)
        repair(expect=0)
        assert objects.disk_id(cluster.get("pv", name)) == handle
        cluster.create(objects.pod(name, name))
    else:
        # Kubernetes names an attachment after the handle that its own translation gives.
        cluster.create(objects.pod(name, name))
        migrated = wait_for(attachments, "an attachment")
        repair(expect=0)
        named_after = objects.disk_id(cluster.get("pv", name)) + cloud.driver + name
        assert migrated == {f"csi-{hashlib.sha256(named_after.encode()).hexdigest()}"}
    stored = cluster.get("pv", name)
    assert kind not in stored["spec"] and stored["spec"]["csi"]["fsType"] == "xfs"
    assert stored["metadata"]["annotations"][PROVISIONED_BY] == cloud.driver
    assert stored["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    assert cluster.wait_scheduled(name) == name
    assert "Nothing to do" in repair(expect=0).stdout


@pytest.mark.attach_detach
def test_in_tree_pvs_of_five_clouds_become_csi_ones(cluster, tmp_path_factory, certificate):
    with contextlib.ExitStack() as running:
        cases = {}
        for name in ("aws", "gce", "azure", "openstack", "vsphere"):
            started = clouds.CLOUDS[name](tmp_path_factory.mktemp(name), certificate)
            cases[name] = functools.partial(convert, cluster, name, running.enter_context(started))
        side_by_side(cases)
