"""How many calls a look-up costs, and paging."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bed.labelling import zones_in
from bed.vsphere import INVENTORY, LABELS, NO_SUCH_DISK, ON_DS_A, admit, label, section
from bed.wait import wait_for
from fakes.server import Fault
from fakes.vcenter import calling


@pytest.mark.parametrize("selection", ["ignored", "refused"])
def test_paged_inventory_and_volumes_on_an_older_vcenter(selection, site, vcenter, flags):
    vcenter.selection = selection
    vcenter.objects_per_page, vcenter.volumes_per_page = 4, 7
    result = label(flags, *site.cns["ds-a"], *site.cns["ds-b"], "[ds-shared] k/d.vmdk", expect=0)
    assert zones_in(result) == ["zone-a"] * 30 + ["zone-b"] * 30 + ["zone-a__zone-b"]
    assert vcenter.calls["ContinueRetrievePropertiesEx"] >= 4
    assert vcenter.calls["CnsQueryVolume"] >= 9
    assert vcenter.calls["ListVStorageObject"] == 0


def test_the_slow_query_is_not_needed_for_a_zone(site, vcenter, flags):
    vcenter.seconds_per_volume = 0.05
    result = label(flags, *site.cns["ds-a"], *site.cns["ds-b"], *site.fcds["ds-a"], expect=0)
    assert zones_in(result) == ["zone-a"] * 30 + ["zone-b"] * 30 + ["zone-a"]
    assert vcenter.calls["CnsQueryVolume"] == 0


def test_of_many_categories_only_those_in_use_are_read(new_vcenter, configure):
    vcenter = new_vcenter(**INVENTORY)
    vcenter.spare_categories = 600
    hosts = [f"DC0_C{cluster}_H{host}" for cluster in (0, 1) for host in (0, 1)]
    vcenter.simulator.add(tags={"asset": {each: each for each in ["DC0", "DC0_C0", *hosts]}})
    flags = configure(section(vcenter) + LABELS)
    assert zones_in(label(flags, ON_DS_A, expect=0)) == ["zone-a"]
    assert vcenter.calls["GET category"] <= 4 and len(vcenter.requests) <= 30

    vcenter.spare_categories = 15
    vcenter.fail(Fault(403), when=calling("list-attached-tags-on-objects"))
    assert zones_in(label(flags, ON_DS_A, expect=0)) == ["zone-a"]


def test_a_warm_admission_takes_at_most_two_calls(site, vcenter, flags, webhook):
    replica = webhook(*flags)
    assert admit(replica, ON_DS_A) == "zone-a"
    for volume, most in [("[ds-b] k/d.vmdk", 2), *((each, 1) for each in site.cns["ds-b"][:12])]:
        before = len(vcenter.requests)
        assert admit(replica, volume) == "zone-b"
        assert len(vcenter.requests) - before <= most


@pytest.mark.tsan
def test_admissions_at_once_share_one_login_and_one_inventory(site, vcenter, flags, webhook):
    replica = webhook(*flags)
    volumes = [*site.cns["ds-a"], *site.fcds["ds-a"], ON_DS_A, "[ds-a]k/d.vmdk"]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda volume: admit(replica, volume), volumes)) == {"zone-a"}
    assert vcenter.calls["Login"] == 1
    assert vcenter.calls["list-attached-objects-on-tags"] == 2


def test_disks_that_are_gone_do_not_each_cost_a_scan(vcenter, flags, webhook):
    replica = webhook(*flags)
    for digit in range(10):
        assert "NotFound" in admit(replica, f"{NO_SUCH_DISK[:-1]}{digit}")
    assert vcenter.calls["ListVStorageObject"] <= 3 * len(INVENTORY["datastores"])


def test_a_new_datastore_is_found_without_a_refresh_per_try(new_vcenter, configure, webhook):
    vcenter = new_vcenter(**INVENTORY)
    by_path, by_id = (webhook(*configure(section(vcenter) + LABELS)) for _ in range(2))
    assert admit(by_path, ON_DS_A) == admit(by_id, ON_DS_A) == "zone-a"
    first_reads = vcenter.calls["GET category"]

    files = [f"{index}.vmdk" for index in range(600)]
    made = vcenter.simulator.add(datastores={"new": ["DC0_C1_H1"]}, files=files, cns={"new": 600})
    paths, ids = (f"[new] {name}" for name in files), iter(made["cns"]["new"])
    wait_for(lambda: admit(by_path, next(paths)) == "zone-c", "a refresh by name", interval=0.1)
    wait_for(lambda: admit(by_id, next(ids)) == "zone-c", "a refresh by URL", interval=0.1)
    # Each refreshed once, and asked only for the two categories that it knew.
    assert vcenter.calls["GET category"] - first_reads == 4


@pytest.mark.parametrize("kind", ["cns", "vmdk"])
def test_a_backfill_takes_a_call_per_twenty_volumes_at_most(kind, new_vcenter, configure):
    vcenter = new_vcenter(**INVENTORY)
    if kind == "cns":
        volumes = vcenter.simulator.add(cns={"ds-host": 1200})["cns"]["ds-host"]
    else:
        files = [f"kubevols/{index}.vmdk" for index in range(1200)]
        vcenter.simulator.add(datastores={"big": ["DC0_C1_H1"]}, files=files)
        volumes = [f"[big] {name}" for name in files]
    result = label(configure(section(vcenter) + LABELS), *volumes[:1000], expect=0)
    assert zones_in(result) == ["zone-c"] * 1000
    assert len(vcenter.requests) <= 1000 / 20
