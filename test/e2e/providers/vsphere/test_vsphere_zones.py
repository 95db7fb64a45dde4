"""Which zones a volume gets, and what a volume's id may be."""

from xml.etree import ElementTree

import pytest

from bed.cases import assert_case, case_name, load_cases
from bed.labelling import regions_in, zones_in
from bed.objects import pinned_zones
from bed.program import run
from bed.vcsim import Vcsim
from bed.vsphere import (
    INVENTORY,
    LABELS,
    NO_SUCH_DISK,
    ON_DS_A,
    in_tree,
    label,
    pv_list,
    section,
    zones_named,
)
from fakes.server import Fault
from fakes.vcenter import calling, soap_fault


def datacenter(name, zone, datastore="ds", files=("k/d.vmdk",)):
    """One host in one zone, with one datastore."""
    return {
        "datacenter": {"name": name, "clusters": {f"{name}-c": [f"{name}-h"]}},
        "datastores": {datastore: [f"{name}-h"]},
        "files": files,
        "tags": {"k8s-zone": {f"{name}-c": zone}, "k8s-region": {name: "region-1"}},
    }


@pytest.mark.parametrize("case", load_cases("vsphere"), ids=case_name)
def test_case_against_the_simulator_alone(case, tmp_path, certificate, configure):
    with Vcsim(tmp_path, certificate) as simulator:
        simulator.add(**case["cloud_state"])
        flags = configure(section(simulator) + LABELS)
        assert_case(case, run("label", "-f", "-", *flags, stdin=case["pv"]))


def test_every_form_of_id(site, flags):
    expected = [
        (site.cns["ds-a"][0], "zone-a"),
        (site.cns["ds-b"][0].upper(), "zone-b"),
        (site.fcds["ds-a"][0], "zone-a"),
        (site.fcds["ds-b"][0], "zone-b"),
        ("[ds-host] k/d.vmdk", "zone-c"),
        ("[ds-a]k/d.vmdk ", "zone-a"),
        ("[/DC0/datastore/ds-b] k/d.vmdk", "zone-b"),
        ("[former-cluster/ds-shared] k/d.vmdk", "zone-a__zone-b"),
    ]
    result = label(flags, *(volume for volume, _ in expected), expect=0)
    assert zones_in(result) == [zone for _, zone in expected]
    assert set(regions_in(result)) == {"region-1"}
    assert pinned_zones(result.json()["items"][0]) == ["zone-a"]


def test_every_form_of_in_tree_path(flags):
    expected = {
        "[ds-host] k/d.vmdk": ["zone-c"],
        "[ds-a]k/d.vmdk ": ["zone-a"],
        "[ds-b] k/d": ["zone-b"],
        "[/DC0/datastore/ds-b] k/d.vmdk": ["zone-b"],
        "[former-cluster/ds-shared] k/d.vmdk": ["zone-a", "zone-b"],
        "[ds-a] k/gone": [],
    }
    volumes = list(map(in_tree, expected))
    result = label(flags, *volumes, expect=1)
    assert zones_named(result) == list(expected.values())
    assert 'volume "[ds-a] k/gone": FileNotFound' in result.stderr
    assert result.json() == pv_list(*volumes)


def test_file_shares_are_left_alone_without_a_call(vcenter, flags):
    result = label(flags, f"file:{NO_SUCH_DISK}", "fv:share", expect=0)
    assert zones_in(result) == [None, None]
    assert not vcenter.requests


def test_missing_volumes_do_not_fail_their_batch(site, flags):
    missing = {
        "[ds-a] k/gone.vmdk": "FileNotFound: datastore ds-a has no such file",
        "[ds-a] gone/d.vmdk": "FileNotFound: datastore ds-a has no such file",
        "[ds-z] k/d.vmdk": "no datastore ds-z in vCenter 127.0.0.1",
        "[s-a] k/d.vmdk": "no datastore s-a",
        NO_SUCH_DISK: "NotFound: no CNS volume or first-class disk",
    }
    result = label(flags, ON_DS_A, site.cns["ds-b"][0], *missing, expect=1)
    assert zones_in(result) == ["zone-a", "zone-b"] + [None] * len(missing)
    for volume, cause in missing.items():
        assert f'volume "{volume}": {cause}' in result.stderr


def test_malformed_ids_cost_no_call(vcenter, flags):
    malformed = {
        "[ds-a k/d.vmdk": "not of the form",
        "[] k/d.vmdk": "names no datastore",
        "[pod/] k/d.vmdk": "names no datastore",
        "[ds-a] k/": "names no file",
        "[ds-a] k/../../ds-b/k/d.vmdk": 'must not hold ".."',
        "[ds-a] k/d\x1b[2J.vmdk": "control character",
        "[ds-a] k/\uffff.vmdk": "control character",
        "[ds-a] " + "d" * 4000: "limit of 1024 bytes",
        NO_SUCH_DISK + "0": "neither a disk's UUID",
        f"{NO_SUCH_DISK}</id></volumeIds><volumeIds><id>": "neither a disk's UUID",
        "*": "neither a disk's UUID",
    }
    volumes = (in_tree(each) if each.startswith("[") else each for each in malformed)
    result = label(flags, *volumes, expect=1)
    lines = result.stderr.splitlines()
    for index, cause in enumerate(malformed.values()):
        assert any(f"pv-{index}:" in line and cause in line for line in lines), result.stderr
    assert "\x1b" not in result.stderr
    assert not vcenter.requests


def test_names_stay_text(new_vcenter, configure):
    folder = "a&b <c>"
    present = [f"{folder}/{name}.vmdk" for name in ("[1]", "<matchPattern>", "é?")]
    present += ["/".join(["d" * 199] * 5) + ".vmdk", "top.vmdk"]
    vcenter = new_vcenter(**datacenter("DC", "zone-a", "it's <ds> & co", present))
    absent = [f"{folder}/{name}.vmdk" for name in ("*", "?1?", "1", "é*", "]]>", "&amp;")]
    volumes = [f"[it's <ds> & co] {path}" for path in present + absent]
    assert 1020 < max(map(len, volumes)) <= 1024

    result = label(configure(section(vcenter) + LABELS), *volumes, expect=1)
    assert zones_in(result) == ["zone-a"] * len(present) + [None] * len(absent)
    assert result.stderr.count("FileNotFound") == len(absent)
    searched = {
        ElementTree.fromstring(request.body).findtext(".//{*}datastorePath")
        for request in filter(calling("SearchDatastore_Task"), vcenter.requests)
    }
    assert searched == {f"[it's <ds> & co] {path.rpartition('/')[0]}" for path in present}


def test_the_rule_for_zones(new_vcenter, configure):
    clusters = {name: [f"{name}1", f"{name}2"] for name in "abcde"}
    vcenter = new_vcenter(
        datacenter={"name": "DC", "clusters": clusters},
        host_folders={"hall": ["b"]},
        datastores={
            "local": ["a1"],
            "whole-and-part": ["a1", "a2", "b1"],
            "parts": ["a1", "b1"],
            "unmounted": ["a1", "a2"],
            "by-folder": ["b1", "b2"],
            "in-pod": ["c1", "c2"],
            "two-regions": ["a1", "a2", "d1", "d2"],
            "namesake-zone": ["e1", "e2"],
        },
        datastore_clusters={"pod": ["in-pod"]},
        unmounted={"unmounted": ["b1", "b2"]},
        files=["d.vmdk"],
        tags={
            "k8s-zone": {"a": "za", "hall": "zb", "c": "zc", "d": "zd", "e": "za"},
            "k8s-region": {"DC": "r1", "d": "r2", "e": "r2"},
            "owner": {"a1": "finance"},
        },
    )
    expected = {
        "local": ("za", "r1"),
        "whole-and-part": ("za", "r1"),
        "parts": ("za__zb", "r1"),
        "unmounted": ("za", "r1"),
        "by-folder": ("zb", "r1"),
        "pod/in-pod": ("zc", "r1"),
        "two-regions": ("za__zd", None),
        "namesake-zone": ("za", "r2"),
    }
    flags = configure(section(vcenter) + LABELS)
    result = label(flags, *(f"[{name}] d.vmdk" for name in expected), expect=0)
    assert list(zip(zones_in(result), regions_in(result), strict=True)) == list(expected.values())
    assert "only 1 of the 2 hosts in zone za mount datastore local" in result.stderr
    assert "datastore two-regions share no region" in result.stderr
    assert len(result.stderr.splitlines()) == 3

    vcenter.simulator.add(tags={"k8s-zone": {"c": "second"}})
    result = label(flags, "[in-pod] d.vmdk", "[by-folder] d.vmdk", expect=1)
    assert zones_in(result) == [None, "zb"]
    assert "c has two tags of the category k8s-zone" in result.stderr


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (LABELS, "no host that mounts it has a tag of the category k8s-zone"),
        ("[Labels]\nzone = k8s-zon\n", "shows no tag category k8s-zon,"),
        ("", "names no tag category for zones"),
    ],
)
def test_a_volume_with_no_zone_is_left_alone_with_the_reason(vcenter, configure, labels, warning):
    result = label(configure(section(vcenter) + labels), "[ds-untagged] k/d.vmdk", expect=0)
    assert zones_in(result) == regions_in(result) == [None]
    assert warning in result.stderr


def test_the_file_decides_among_namesake_datastores(new_vcenter, configure):
    vcenter = new_vcenter(**datacenter("east", "zone-e", files=["both.vmdk", "east.vmdk"]))
    made = vcenter.simulator.add(
        **datacenter("west", "zone-w", files=["both.vmdk", "west.vmdk"]), cns={"ds": 1}
    )
    volumes = ["[ds] east.vmdk", "[ds] west.vmdk", "[ds] both.vmdk", *made["cns"]["ds"]]
    flags = configure(section(vcenter) + LABELS)

    result = label(flags, *volumes, expect=1)
    assert zones_in(result) == ["zone-e", "zone-w", None, "zone-w"]
    assert "/east/datastore/ds" in result.stderr and "/west/datastore/ds" in result.stderr

    result = label(configure(section(vcenter, datacenters="east") + LABELS), *volumes, expect=1)
    assert zones_in(result) == ["zone-e", None, "zone-e", None]
    assert "add its datacenter to `datacenters`" in result.stderr

    vcenter.denied = {"Datastore.Browse"}
    assert "grant Datastore.Browse on both" in label(flags, volumes[0], expect=1).stderr


def test_storage_that_two_datacenters_mount_is_in_the_zones_of_both(new_vcenter, configure):
    vcenter = new_vcenter(**datacenter("east", "zone-e"))
    made = vcenter.simulator.add(**datacenter("west", "zone-w"), same_storage=True, cns={"ds": 1})
    flags = configure(section(vcenter) + LABELS)
    result = label(flags, "[ds] k/d.vmdk", *made["cns"]["ds"], expect=0)
    assert zones_in(result) == ["zone-e__zone-w"] * 2


def test_several_vcenters(site, vcenter, new_vcenter, configure):
    other = new_vcenter(**datacenter("far", "zone-f", "ds-far"))
    made = other.simulator.add(cns={"ds-far": 1}, fcds={"ds-far": 1})
    other.password = "another"
    flags = configure(section(vcenter, "near") + section(other, "far") + LABELS)
    near = [ON_DS_A, site.cns["ds-a"][0], site.fcds["ds-a"][0]]
    far = ["[ds-far] k/d.vmdk", *made["cns"]["ds-far"], *made["fcds"]["ds-far"]]
    assert zones_in(label(flags, *near, *far, expect=0)) == ["zone-a"] * 3 + ["zone-f"] * 3

    # A UUID is unique; a path might have a namesake in the vCenter that is down.
    vcenter.fail(Fault(503))
    result = label(flags, *near, *far, expect=1)
    assert zones_in(result) == [None] * 4 + ["zone-f"] * 2
    assert result.stderr.count("HTTP 503") == 4
    assert "NotFound" not in result.stderr


def test_an_unreadable_datastore_may_hold_the_disk(vcenter, flags):
    vcenter.fail(soap_fault("InvalidDatastore"), when=calling("ListVStorageObject"))
    result = label(flags, NO_SUCH_DISK, expect=1)
    assert "cannot be listed" in result.stderr and "InvalidDatastore" in result.stderr
    assert vcenter.calls["ListVStorageObject"] == len(INVENTORY["datastores"])
