"""A disk's facts, and the listing of CNS volumes."""

import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from bed.program import run
from bed.vsphere import DRIVER, INVENTORY, LABELS, ON_DS_A, label, pv_list, section
from fakes.server import Fault, Response
from fakes.vcenter import calling, envelope, soap_fault

ASSOCIATIONS = "RetrieveVStorageObjectAssociations"
BIOS_UUID = "42370000-1111-2222-3333-444444444444"
TEN_MIB = 10 << 20


def disks(flags, *volumes, expect=0):
    """The listing, or the facts of these volumes; and standard error."""
    asked = ["-f", "-"] if volumes else []
    result = run(
        "providers", "disks", "-o", "json", *flags, *asked, stdin=pv_list(*volumes), expect=expect
    )
    return result.json()["disks"], result.stderr


def by_handle(listed):
    assert len({each["handle"] for each in listed}) == len(listed)
    return {each["handle"]: each for each in listed}


@pytest.fixture
def shop(new_vcenter, configure):
    """A claimed volume that is attached, a free one, and an attached disk that CNS has not met."""
    vcenter = new_vcenter(**INVENTORY)
    made = vcenter.simulator.add(
        claims={"ds-a": ["shop/orders"]},
        cns={"ds-b": 1},
        fcds={"ds-a": 1},
        vms={"node": ["DC0_C0", "ds-a", BIOS_UUID]},
    )
    (claimed,), (free,), (fcd,) = made["cns"]["ds-a"], made["cns"]["ds-b"], made["fcds"]["ds-a"]
    vcenter.attached = {disk: [made["vms"]["node"]] for disk in (claimed, fcd)}
    flags = configure(section(vcenter) + LABELS)
    return SimpleNamespace(vcenter=vcenter, flags=flags, claimed=claimed, free=free, fcd=fcd)


def test_facts_are_the_same_in_a_look_up_and_in_the_listing(shop):
    (claimed, free, fcd, path), _ = disks(shop.flags, shop.claimed, shop.free, shop.fcd, ON_DS_A)
    assert claimed == {
        "pv": "pv-0",
        "provider": "vsphere",
        "driver": DRIVER,
        "handle": shop.claimed,
        "zones": ["zone-a"],
        "region": "region-1",
        "topology": [],
        "sizeBytes": TEN_MIB,
        "created": None,
        "state": "attached",
        "stateName": "green",
        "attachedTo": [BIOS_UUID],
        "tags": {
            "cns.vmware.com/cluster-id": "prod",
            "kubernetes.io/created-for/pv/name": "pv-of-orders",
            "kubernetes.io/created-for/pvc/name": "orders",
            "kubernetes.io/created-for/pvc/namespace": "shop",
        },
    }
    assert [free[key] for key in ("zones", "state", "attachedTo", "tags")] == [
        ["zone-b"],
        "available",
        [],
        {},
    ]
    assert [fcd[key] for key in ("handle", "sizeBytes", "attachedTo")] == [
        shop.fcd,
        TEN_MIB,
        [BIOS_UUID],
    ]
    assert 0 <= time.time() - datetime.fromisoformat(fcd["created"]).timestamp() < 3600
    assert (path["zones"], path["sizeBytes"]) == (["zone-a"], None)

    del claimed["pv"], free["pv"]
    assert by_handle(disks(shop.flags)[0]) == by_handle([claimed, free])


def test_facts_cost_nothing_unless_they_are_wanted(shop):
    label(shop.flags, shop.claimed, shop.fcd, expect=0)
    assert shop.vcenter.calls[ASSOCIATIONS] == shop.vcenter.calls["RetrieveVStorageObject"] == 0


def test_a_disk_whose_attachments_are_unknown_is_not_called_available(shop):
    def states():
        found, _ = disks(shop.flags, shop.claimed, shop.free)
        assert [each["sizeBytes"] for each in found] == [TEN_MIB] * 2
        return [(each["state"], each["attachedTo"]) for each in found]

    shop.vcenter.attached = {shop.claimed: ["vm-99999"], shop.free: None}
    assert states() == [("attached", ["vm-99999"]), ("unknown", [])]
    shop.vcenter.fail(soap_fault("NoPermission"), when=calling(ASSOCIATIONS))
    assert states() == [("unknown", [])] * 2


def test_a_failure_over_one_disks_facts_does_not_make_the_next_missing(site, vcenter, flags):
    """CNS has met neither, and they are on different datastores."""
    vcenter.fail(Fault(403), when=calling("RetrieveVStorageObject"))
    found, errors = disks(flags, *site.fcds["ds-a"], *site.fcds["ds-b"], expect=1)
    assert found == [] and "NotFound" not in errors
    assert all(f'volume "{disk}": ' in errors for (disk,) in site.fcds.values())


def test_a_red_volume_has_failed_and_a_file_share_has_no_zone(shop):
    def spoil(request):
        response = handle(request)
        if not calling("CnsQueryVolume")(request):
            return response
        text = response.body.replace(">green<", ">red<").replace(shop.free, f"file:{shop.free}")
        return Response(200, text)

    handle, shop.vcenter.handle = shop.vcenter.handle, spoil
    listed = by_handle(disks(shop.flags)[0])
    assert (listed[shop.claimed]["state"], listed[shop.claimed]["attachedTo"]) == (
        "failed",
        [BIOS_UUID],
    )
    assert listed[f"file:{shop.free}"]["zones"] == []
    (asked,) = filter(calling(ASSOCIATIONS), shop.vcenter.requests)
    assert shop.free.encode() not in asked.body


def test_a_site_without_zones_has_facts_too(shop, configure):
    flags = configure(section(shop.vcenter))
    for volumes in ((), (shop.claimed, shop.free)):
        found, warnings = disks(flags, *volumes)
        assert [(each["zones"], each["sizeBytes"]) for each in found] == [([], TEN_MIB)] * 2
        assert "names no tag category" in warnings


def test_the_listing_pages_through_every_vcenter(site, vcenter, shop, configure):
    vcenter.volumes_per_page = 7
    flags = configure(section(vcenter, "near") + section(shop.vcenter, "far") + LABELS)
    expected = {shop.claimed: ["zone-a"], shop.free: ["zone-b"]}
    expected |= {disk: [f"zone-{name}"] for name in "ab" for disk in site.cns[f"ds-{name}"]}
    assert {key: each["zones"] for key, each in by_handle(disks(flags)[0]).items()} == expected
    assert vcenter.calls["CnsQueryVolume"] == vcenter.calls[ASSOCIATIONS] == 9


def test_the_listing_keeps_to_the_configured_datacenters(shop, configure):
    shop.vcenter.simulator.add(
        datacenter={"name": "west", "clusters": {"c": ["h"]}}, datastores={"w": ["h"]}, cns={"w": 3}
    )
    assert len(disks(shop.flags)[0]) == 5
    assert len(disks(configure(section(shop.vcenter, datacenters="DC0") + LABELS))[0]) == 2


STUCK = "<returnval><cursor><offset>0</offset><totalRecords>9</totalRecords></cursor></returnval>"


@pytest.mark.parametrize(
    ("call", "fault", "cause"),
    [
        ("CnsQueryVolume", soap_fault("NoPermission"), "Cns.Searchable"),
        (
            "CnsQueryVolume",
            Fault(200, envelope(f"<CnsQueryVolumeResponse>{STUCK}</CnsQueryVolumeResponse>")),
            "counts more CNS volumes than it sends",
        ),
        (ASSOCIATIONS, Fault(403), "HTTP 403"),
    ],
)
def test_a_listing_that_is_not_whole_fails(call, fault, cause, vcenter, flags):
    vcenter.fail(fault, when=calling(call))
    listed, errors = disks(flags, expect=1)
    assert listed == [] and cause in errors
