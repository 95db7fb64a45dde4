"""audit finds the PVs that share a disk, however each spells it."""

import re

import pytest

from bed import objects
from bed.audits import (
    DELETE,
    HOST,
    ebs_csi,
    found,
    placed,
    with_code,
)
from bed.objects import affinity
from bed.stuck_pods import REGION_NAME, A, B
from fakes import gce

AZURE_DISK = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/disks/d"
UUID = "0f3c9a52-1b7e-4d0a-9c55-2a6f8e1d7b30"
VMDK = "[ds] kube/d.vmdk"
SPELLINGS = {
    "ebs": (objects.ebs(f"aws://{A}/vol-01"), ebs_csi("vol-01")),
    "auto mode": (objects.csi("ebs.csi.eks.amazonaws.com", "vol-01"), ebs_csi("vol-01")),
    "gce": (gce.pd("d"), objects.csi(gce.DRIVER, f"projects/p/zones/{A}/disks/d")),
    "azure": (
        {"azureDisk": {"diskName": "d", "diskURI": AZURE_DISK}},
        objects.csi("disk.csi.azure.com", AZURE_DISK.upper()),
    ),
    "cinder": (objects.cinder(UUID), objects.csi("cinder.csi.openstack.org", UUID.upper())),
    "vsphere": (
        {"vsphereVolume": {"volumePath": VMDK}},
        objects.csi("csi.vsphere.vmware.com", VMDK),
    ),
    "any driver": (objects.csi("x.example", "1"),) * 2,
    "local": ({"local": {"path": "/mnt/1"}},) * 2,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_two_spellings_of_one_disk_need_no_provider(name):
    first, second = SPELLINGS[name]
    kept = with_code("duplicate-disk", [placed("one", first), placed("two", second)])
    assert {pv: (each["severity"], each["otherPvs"]) for pv, each in kept.items()} == {
        "one": ("warning", ["two"]),
        "two": ("warning", ["one"]),
    }
    doomed = with_code("duplicate-disk", [placed("one", first), placed("two", second, **DELETE)])
    assert [each["severity"] for each in doomed.values()] == ["error", "error"]
    assert all(
        "patch pv two" in each["fix"] and "uid-two" in each["fix"] for each in doomed.values()
    )


def test_disks_that_only_look_alike_or_are_made_for_sharing_are_no_duplicates():
    def pd(path):
        return objects.csi(gce.DRIVER, f"projects/{path}/disks/d")

    many = {"accessModes": ["ReadWriteMany"]}
    sources = [
        *(pd(f"p/zones/{B}"), pd(f"q/zones/{B}"), pd(f"p/regions/{REGION_NAME}"), gce.pd("d")),
        *(objects.csi(driver, "1") for driver in ("x.example", "y.example")),
        *[
            ebs_csi("local-ebs://dev/xvdbz"),
            objects.nfs("f"),
            ebs_csi("placeholder-for-provisioning"),
        ]
        * 2,
    ]
    items = [placed(f"p{index}", each, **DELETE) for index, each in enumerate(sources)]
    items += [placed(f"efs{n}", objects.csi("efs.csi.aws.com", "fs-1"), **many) for n in (1, 2)]
    items += [
        placed(node, {"local": {"path": "/mnt"}}, nodeAffinity=affinity({HOST: node}))
        for node in ("a1", "a2")
    ]
    assert with_code("duplicate-disk", items) == {}


def test_the_commands_retain_every_pv_that_would_delete_the_disk():
    items = [
        placed("ours", ebs_csi("vol-01"), A, "shop/c", **DELETE),
        placed("spare", ebs_csi("vol-01"), A, "bank/c", **DELETE),
    ]
    fix = with_code("duplicate-disk", items, "-nshop")["ours"]["fix"]
    assert re.findall(r"patch pv (\w+)", fix) == ["ours", "spare"]
    items = [placed("ours", ebs_csi("vol-01")), items[1] | {"status": {"phase": "Released"}}]
    assert "at any moment" in with_code("duplicate-disk", items)["ours"]["message"]


def test_a_released_twin_is_never_called_waste():
    items = [
        placed("old", ebs_csi("vol-01"), A, "shop/old", "Released"),
        placed("new", ebs_csi("vol-01"), A, "shop/new"),
    ]
    assert found(items) == {(each, "duplicate-disk", "warning") for each in ("old", "new")}


@pytest.mark.parametrize("padding", [0, 25], ids=["asked", "listed"])
def test_the_provider_tells_which_namesake_an_in_tree_pv_means(tmp_path, padding):
    with gce.Gce() as cloud:
        a, b, _ = cloud.zones
        items = [
            objects.pv("in-tree", gce.pd("d")),
            objects.pv("same", objects.csi(gce.DRIVER, cloud.add_disk("d", a))),
            objects.pv("other", objects.csi(gce.DRIVER, cloud.add_disk("d", b, project="far"))),
            *(objects.pv(f"share{index}", objects.nfs("f")) for index in range(padding)),
        ]
        options = {"env": cloud.environment(), "nodes": []}
        duplicates = with_code("duplicate-disk", items, *cloud.flags(tmp_path), **options)
    assert set(duplicates) == {"in-tree", "same"}
