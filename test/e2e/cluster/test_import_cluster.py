"""`import` beside a cluster: a whole restore, and what the cluster has already."""

import json

import pytest

from bed import objects, restores
from bed.objects import REGION, ZONE, name_of
from bed.program import run
from bed.restores import LostVolume
from bed.wait import wait_for

EBS = "ebs.csi.aws.com"
A, B = "us-west-2a", "us-west-2b"


def test_a_restore_from_moto_mounts_on_a_kubelet(cluster, kubelets, moto):
    drivers = {EBS: {"topology.ebs.csi.aws.com/zone": B}}
    kubelets.add("b", B, {ZONE: B, REGION: moto.region}, drivers)
    cluster.add_node("a", A, moto.region, drivers={EBS: []})
    disks = {
        moto.create_volume(lost.zone, lost.size_gib, lost.tags() | {"backup": "a&b=c"}): lost
        for lost in restores.lost_volumes([A, B])
    }
    kubelets.wait_ready()
    restores.restore(
        cluster, ["--cloud-provider=aws", "--tag=backup=a&b=c"], moto.environment(), disks
    )

    # A raw device that is imported without --block is not formatted by the pod that used it.
    raw = objects.pod("raw", "data-3")
    raw["spec"]["containers"][0] |= {
        "volumeMounts": [],
        "volumeDevices": [{"name": "v0", "devicePath": "/dev/data"}],
    }
    cluster.create_all([raw, objects.pod("app", "data-1", prefer_zone=A)])
    assert kubelets.wait_mounted("app") == {"app": "b"}
    refusal = "has volumeMode Filesystem, but is specified in volumeDevices"
    wait_for(lambda: refusal in str(cluster.events("Pod", "raw")), "the kubelet's refusal")
    assert not kubelets.nodes["b"].has_mounted("pvc-3")
    for handle in disks:
        moto.delete_volume(handle)


def journal_of_repair(volume):
    volume["metadata"]["uid"] = "6f1d"
    record = {"version": 1, "operation": "repair", "step": "replace", "id": "0a1b2c3d"}
    record["volumes"] = [{"before": volume, "after": volume, "attempt": 0}]
    return objects.resource(
        "v1",
        "ConfigMap",
        f"pv-labeler-swap-{name_of(volume)}",
        namespace="kube-system",
        labels={"pv-labeler/journal": "repair"},
        data={"journal": json.dumps(record), "heartbeat": "2024-01-01T00:00:00Z"},
    )


def test_what_the_cluster_has_is_respected(cluster, ec2):
    def disk(claim, pv=None, **fields):
        tags = LostVolume("default", claim, pv or f"pv-{claim}", A, 1).tags() | {"site": "old"}
        return ec2.add_volume(A, tags=tags, **fields)

    cluster.add_node("a", A, ec2.region)
    in_tree, stale = disk("in-tree", attachments={"i-1": "attached"}), disk("in-tree", "pv-stale")
    empty, lost = disk("came-up-empty"), disk("lost")
    renamed, waiting, small = disk("renamed", "taken"), disk("waiting"), disk("large")
    stranger, shared = disk("foreign"), disk("shared")
    swapped = ec2.add_volume(A, tags={"site": "old"})
    cluster.create_bound(objects.pv("old", objects.ebs(f"aws://{A}/{in_tree}")), "in-tree")
    cluster.create_bound(objects.pv("taken", objects.csi(EBS, "vol-0e")), "came-up-empty")
    cluster.create_bound(objects.pv("pv-lost", objects.csi(EBS, lost)), "lost")
    cluster.delete("pv", "pv-lost")
    cluster.patch("pv", "pv-lost", {"metadata": {"finalizers": None}})
    cluster.create_all(
        [
            objects.claim("waiting", volumeMode="Block", storageClassName="gp3"),
            objects.claim("large", resources={"requests": {"storage": "2Gi"}}),
            objects.claim("foreign", volumeName="elsewhere"),
            objects.claim("shared", accessModes=["ReadWriteMany"]),
            journal_of_repair(objects.pv("absent", objects.csi(EBS, swapped))),
        ]
    )
    cluster.hurry_binder("pvc", ["lost"], "Lost")

    flags = ["--cloud-provider=aws", f"--kubeconfig={cluster.kubeconfig}", "--claims"]
    result = run(
        "import", "--tag=site=old", "--fs-type=xfs", *flags, env=ec2.environment(), expect=1
    )
    for handle, words in {
        in_tree: "skipped: it has the PV old",
        stale: "left out: 2 disks are for the claim default/in-tree",
        empty: "left out: its claim default/came-up-empty has the PV taken, on another disk",
        small: "left out: its claim default/large asks for 2Gi, and the disk has only 1Gi",
        stranger: "left out: its claim default/foreign asks for the PV elsewhere",
        shared: "left out: its claim default/shared is ReadWriteMany",
        swapped: "left out: it is in an unfinished repair; resume that: pv-labeler repair",
    }.items():
        assert f"{handle}: {words}" in result.stderr
    claims = [each for each in result.documents() if each["kind"] != "PersistentVolume"]
    assert [name_of(each) for each in claims] == ["renamed"]
    cluster.kubectl("apply", "-f-", stdin=result.stdout)
    cluster.hurry_binder("pvc", ["lost", "renamed", "waiting"], "Bound")
    for claim, handle in {"lost": lost, "renamed": renamed, "waiting": waiting}.items():
        source = cluster.get("pv", cluster.get("pvc", claim)["spec"]["volumeName"])["spec"]["csi"]
        assert source["volumeHandle"] == handle
        assert source.get("fsType") == (None if claim == "waiting" else "xfs")

    cluster.create(objects.csi_node("another", {EBS: []}))
    cluster.create(objects.node("another", A, ec2.region))
    assert "--cloud-provider=aws\n" in run("import", "--tag=a=b", flags[1], expect=2).stderr

    chosen = run("import", f"{stranger}=default/foreign", *flags, env=ec2.environment(), expect=0)
    assert [name_of(each) for each in chosen.documents()] == ["elsewhere"]


def test_a_claim_ref_with_no_name_reserves_nothing(cluster, ec2):
    cluster.add_node("a", A, ec2.region)
    parked = objects.pv("parked", objects.csi(EBS, "vol-0e"))
    parked["spec"]["claimRef"] = {"namespace": "default"}
    cluster.create_all([parked])
    disk = ec2.add_volume(A)
    flags = ["--cloud-provider=aws", f"--kubeconfig={cluster.kubeconfig}", "-o", "json"]
    result = run("import", f"{disk}=default/data", *flags, env=ec2.environment())
    [printed] = json.loads(result.stdout)["items"]
    assert printed["spec"]["claimRef"] == {"namespace": "default", "name": "data"}


@pytest.mark.parametrize("allowed", ["nodes", "nodes,persistentvolumes"])
def test_nothing_is_printed_on_a_partial_view_of_the_cluster(cluster, ec2, allowed):
    cluster.create(objects.resource("v1", "ServiceAccount", "reader"))
    cluster.kubectl("create", "clusterrole", "reader", "--verb=list", f"--resource={allowed}")
    binding = ["--clusterrole=reader", "--serviceaccount=default:reader"]
    cluster.kubectl("create", "clusterrolebinding", "reader", *binding)
    config = cluster.kubeconfig_for("reader", cluster.service_account_token("reader"))
    command = ["import", ec2.add_volume(A), "--cloud-provider=aws", f"--kubeconfig={config}"]
    result = run(*command, env=ec2.environment(), expect=2)
    assert result.stdout == "" and "forbidden" in result.stderr
    assert len(run(*command, "--offline", env=ec2.environment(), expect=0).documents()) == 1
