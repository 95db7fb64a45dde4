"""What audit learns from a cloud's listing: the sizes of disks, and those that no PV names."""

import re

import pytest

from bed import objects
from bed.audits import (
    audit,
    ebs_csi,
    placed,
    report,
    with_code,
    with_metadata,
)
from bed.stuck_pods import A
from fakes.ec2 import DENIED


def test_each_clouds_listing_is_matched_to_in_tree_and_csi_pvs(each_cloud):
    """A size can come only from the listing here, so a mismatch shows that the ids were matched."""
    huge = {"capacity": {"storage": "999Ti"}}
    items = [
        objects.pv(name, each_cloud.add_disk(name == "in-tree", each_cloud.zones[0]), **huge)
        for name in ("in-tree", "csi")
    ]
    items += [objects.pv(f"share{index}", objects.nfs("f")) for index in range(25)]
    options = {"env": each_cloud.env, "nodes": []}
    matched = set(with_code("size-mismatch", items, *each_cloud.flags, **options))
    assert matched == ({"csi"} if "vsphere" in each_cloud.driver else {"csi", "in-tree"})


@pytest.mark.parametrize("padding", [0, 25], ids=["asked", "listed"])
def test_a_size_is_compared_with_the_disks(ec2, padding):
    sizes = {"equal": "1Gi", "rounded": "100Mi", "decimal": "1G", "short": "5Gi"}
    sizes |= {f"more{index}": "1Gi" for index in range(padding)}
    items = [
        placed(name, ebs_csi(ec2.add_volume(A)), capacity={"storage": size})
        for name, size in sizes.items()
    ]
    items.append(placed("spare", ebs_csi(ec2.add_volume(A, size_gib=100))))
    findings = report(items, ec2=ec2)["findings"]
    assert [(each["code"], each["severity"], each["message"]) for each in findings] == [
        ("size-mismatch", "warning", "PV short has a capacity of 5Gi, but its disk has only 1Gi"),
        ("size-mismatch", "info", "PV spare has a capacity of 1Gi, but its disk has 100Gi"),
    ]


def test_orphans_are_disks_that_a_driver_made_and_no_pv_names(ec2):
    def made(pv, namespace="shop", **more):
        created_for = {"pv/name": pv, "pvc/name": "data", "pvc/namespace": namespace}
        tags = {f"kubernetes.io/created-for/{key}": text for key, text in created_for.items()}
        return ec2.add_volume(A, tags=tags | {"KubernetesCluster": "prod"}, **more)

    orphan = made("pvc-1", size_gib=100)
    attached = made("pvc-2", "bank", state="in-use", attachments={"i-7": "attached"})
    ec2.add_volume(A, tags={"KubernetesCluster": "prod", "Name": "a node's root"})
    ignored = placed("ignored", ebs_csi(made("ignored")))
    ignored["metadata"]["labels"]["pv-labeler/ignore"] = "true"
    items = [placed("in-tree", objects.ebs(f"aws://{A}/{made('x')}"), A, "bank/c"), ignored]
    options = {"ec2": ec2, "expect": 0, "nodes": []}

    assert report(items, **options)["findings"] == []
    findings = report(items, "--orphans", **options)["findings"]
    assert {(each["code"], each["severity"]) for each in findings} == {("orphan-disk", "info")}
    by_disk = {re.search(r"vol-\w+", each["message"])[0]: each for each in findings}
    assert set(by_disk) == {orphan, attached}
    told = rf": 100Gi, \d+ days old, in {A}, made for PV pvc-1, of cluster prod$"
    assert re.search(told, by_disk[orphan]["message"])
    assert by_disk[orphan]["fix"].startswith("Another cluster in this account may own it")
    assert "attached to i-7" in by_disk[attached]["message"]
    assert by_disk[attached]["fix"].startswith("Do not delete it")
    assert report(items, "--orphans", "-nbank", **options)["findings"] == [by_disk[attached]]
    assert orphan in audit(items, "--orphans", "--fail-on=info", ec2=ec2, nodes=[]).stdout
    assert {request.form["Action"] for request in ec2.requests} == {"DescribeVolumes"}


def test_a_disk_that_a_claim_or_an_inline_volume_needs_is_not_offered_for_deletion(ec2):
    def made(pv):
        return ec2.add_volume(A, tags={"kubernetes.io/created-for/pv/name": pv})

    def inline(pv):
        return {"volumes": [{"name": "v"} | objects.ebs(f"aws://{A}/{made(pv)}")]}

    for pv in ("deleted", "pvc-7", "spare"):
        made(pv)
    idle = {"replicas": 0, "template": {"spec": inline("in-template")}}
    items = [
        placed("other", objects.nfs("f")),
        objects.claim("lost", volumeName="deleted") | {"status": {"phase": "Lost"}},
        with_metadata(objects.claim("new"), uid="7"),
        objects.pod("app", **inline("in-pod")),
        objects.resource("apps/v1", "Deployment", "idle", spec=idle),
    ]
    fixes = {
        re.search(r"made for PV (\S+)", each["message"])[1]: each["fix"]
        for each in report(items, "--orphans", ec2=ec2)["findings"]
        if each["code"] == "orphan-disk"
    }
    assert set(fixes) == {"deleted", "pvc-7", "spare"}
    assert fixes["deleted"].startswith("Do not delete it: claim default/lost")
    assert fixes["pvc-7"].startswith("Do not delete it: claim default/new")
    assert "a PV that the dump lacks" in fixes["spare"]


def test_orphans_are_never_guessed(ec2):
    items = [placed("data", ebs_csi(ec2.add_volume(A)))]
    assert "needs a --cloud-provider" in audit(items, "--orphans", expect=2).stderr
    assert "the dump has none" in audit([], "--orphans", ec2=ec2, expect=2).stderr
    ec2.fail(DENIED)
    assert "aws cannot list its disks" in audit(items, "--orphans", ec2=ec2, expect=2).stderr
