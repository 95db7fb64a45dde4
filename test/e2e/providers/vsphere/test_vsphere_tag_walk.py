"""A host is in the zone that the controller manager and the CSI driver give to its nodes."""

import pytest

from bed.labelling import regions_in, zones_in
from bed.vsphere import LABELS, label, section

VOLUME = "[ds] d.vmdk"
THREE_CATEGORIES = "[Labels]\ntopology-categories = k8s-region, k8s-zone, rack\n"


@pytest.fixture
def hall(new_vcenter):
    """The datastore is on both hosts of cluster c, in the folder hall; cluster far lacks it."""
    vcenter = new_vcenter(
        datacenter={"name": "DC", "clusters": {"c": ["h1", "h2"], "far": ["f1"]}},
        host_folders={"hall": ["c"]},
        datastores={"ds": ["h1", "h2"], "far-ds": ["f1"]},
        files=["d.vmdk"],
        pools={"p1": "c/Resources", "p2": "c/Resources", "far-pool": "far/Resources"},
        vm_folders=["vms"],
    )
    vcenter.simulator.add(pools={"inner": "p1"}, vms={"vm": ["c", "ds", ""]})
    return vcenter


@pytest.fixture
def ask(hall, configure):
    def call(zone_tags, region_tags, *volumes, labels=LABELS, expect=0):
        hall.simulator.add(tags={"k8s-zone": zone_tags, "k8s-region": region_tags})
        return label(configure(section(hall) + labels), VOLUME, *volumes, expect=expect)

    return call


@pytest.mark.parametrize(
    ("zone_tags", "region_tags", "place", "warning"),
    [
        (
            {"h1": "low", "h2": "low", "c": "high"},
            {"DC": "r"},
            ("high", "r"),
            "has the tag low and c above it has high; nodes get the higher one",
        ),
        (
            {"h1": "low", "c": "middle", "hall": "high"},
            {"DC": "r"},
            ("high", "r"),
            "c has the tag middle and hall above it has high",
        ),
        (
            {"hall": "z"},
            {"h1": "low", "c": "high"},
            ("z", "high"),
            "in the category k8s-region, h1 has the tag low and c above it has high",
        ),
    ],
)
def test_a_higher_tag_replaces_a_lower_one(zone_tags, region_tags, place, warning, ask):
    result = ask(zone_tags, region_tags)
    assert (*zones_in(result), *regions_in(result)) == place
    assert warning in result.stderr


@pytest.mark.parametrize(
    ("zone_tags", "region_tags", "labels"),
    [
        ({"c": "z", "hall": "unread"}, {"c": "r", "DC": "unread"}, LABELS),
        ({"h1": "z", "c": "z"}, {"c": "r"}, LABELS),
        ({"c": "z", "p1": "unread", "vms": "unread", "vm": "unread"}, {"DC": "r"}, LABELS),
        ({"c": "z", "far-pool": "elsewhere"}, {"far": "r"}, LABELS),
        ({"c": "z", "hall": "unread"}, {}, "[Labels]\ntopology-categories = k8s-zone\n"),
    ],
)
def test_tags_that_no_walk_reaches_or_that_agree_draw_no_warning(
    zone_tags, region_tags, labels, ask
):
    result = ask(zone_tags, region_tags, labels=labels)
    assert (zones_in(result), result.stderr) == (["z"], "")


@pytest.mark.parametrize(
    ("region_tags", "labels"),
    [
        pytest.param({"hall": "r"}, LABELS, id="the order of one object's tags decides"),
        pytest.param({}, LABELS, id="no walk is complete"),
        pytest.param({"c": "r"}, THREE_CATEGORIES, id="the driver may walk on"),
        pytest.param({"DC": "r"}, "[Labels]\nzone = k8s-zone\n", id="the region is not configured"),
    ],
)
def test_where_either_tag_may_win_there_is_no_answer(region_tags, labels, ask):
    result = ask({"c": "low", "hall": "high"}, region_tags, labels=labels, expect=1)
    assert zones_in(result) == regions_in(result) == [None]
    assert "c has the tag low and hall above it has high; a node may get either" in result.stderr


def test_two_tags_on_one_object_do_not_matter_once_they_are_replaced(hall, ask):
    hall.simulator.add(tags={"k8s-zone": {"h1": "one"}})
    assert zones_in(ask({"h1": "two", "c": "z"}, {"DC": "r"})) == ["z"]


@pytest.mark.parametrize(
    ("zone_tags", "region_tags", "zone"),
    [
        ({"p1": "a", "p2": "b", "far-pool": "elsewhere"}, {"DC": "r"}, "a__b"),
        ({"inner": "low", "p1": "high"}, {"DC": "r"}, "high"),
        ({"h1": "host", "h2": "host", "p1": "pool"}, {"p1": "r"}, "pool"),
        ({"c/Resources": "root", "vms": "unread"}, {"DC": "r"}, "root"),
    ],
)
def test_resource_pools_stand_in_for_hosts_that_lack_a_category(zone_tags, region_tags, zone, ask):
    result = ask(zone_tags, region_tags)
    assert (zones_in(result), regions_in(result)) == ([zone], ["r"])


@pytest.mark.parametrize("tagged", ["vms", "vm"])
def test_a_datastore_gets_no_zone_if_a_host_leaves_that_to_its_vms(tagged, ask):
    result = ask({"h1": "a", tagged: "b", "far": "c"}, {"DC": "r"}, "[far-ds] d.vmdk")
    assert (zones_in(result), regions_in(result)) == ([None, "c"], [None, "r"])
    assert "the nodes on its host h2 get theirs from tags on VMs or VM folders" in result.stderr
