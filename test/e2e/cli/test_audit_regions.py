"""What audit, explain and import make of disks that have a region and no zone."""

import re

import pytest

from bed import objects
from bed.objects import PROVISIONED_BY, REGION, ZONE, affinity, csi, list_of
from bed.program import run
from fakes.token_clouds import REGIONAL_CLOUDS, TOKEN_CLOUDS, Hetzner, Scaleway


def nodes(cloud, labels_of):
    """One in each of the first two places."""
    for place in cloud.places[:2]:
        yield objects.node(place, labels=labels_of(place) | {cloud.key: place})
        yield objects.csi_node(place, {cloud.driver: [cloud.key]})


def bound(name, source, labels=None, term=None, **fields):
    pin = affinity(term) if term else None
    owner = {"namespace": "default", "name": name}
    volume = objects.pv(name, source, labels, nodeAffinity=pin, claimRef=owner, **fields)
    volume["metadata"]["uid"] = name
    return volume | {"status": {"phase": "Bound"}}


def findings(cloud, items, *args, provider=True):
    dump = list_of(*items)
    flags = cloud.flags if provider else []
    result = run(*args, "-f-", "-ojson", *flags, stdin=dump, env=cloud.environment())
    return result.json()["findings"]


def codes(found):
    by_pv = {}
    for each in found:
        by_pv.setdefault(each["pv"], set()).add(each["code"])
    return by_pv


def about(found, name):
    return " ".join(str(each) for each in found if each["pv"] == name)


@pytest.mark.parametrize("managed", [True, False], ids=["manager", "no manager"])
@pytest.mark.parametrize("kind", REGIONAL_CLOUDS)
def test_audit(kind, managed):
    with kind() as cloud:
        here, there, empty = cloud.places
        made = {"annotations": {PROVISIONED_BY: cloud.driver}}
        items = [
            *nodes(cloud, cloud.labels if managed else lambda _: {}),
            bound("right", cloud.add_volume(), {REGION: here}, {cloud.key: here}, **made),
            bound("unlabelled", cloud.add_volume(), None, {cloud.key: here}, **made),
            bound("standard", cloud.add_volume(), {REGION: here}, {REGION: here}),
            bound("bare", cloud.add_volume(), {REGION: here}),
            bound("wrong", cloud.add_volume(), None, {cloud.key: there}),
            bound("as-zone", cloud.add_volume(), None, {ZONE: here}),
            bound("alone", cloud.add_volume(empty), {REGION: empty}, {cloud.key: empty}),
        ]
        found, unasked = (findings(cloud, items, "audit", provider=p) for p in (True, False))
    expected = {"bare": {"unpinned"}, "alone": {"no-matching-node"}}
    expected |= {} if managed else {"standard": {"no-matching-node"}}
    assert codes(found) == expected | {"wrong": {"wrong-zone"}, "as-zone": {"wrong-zone"}}, found
    assert codes(unasked).items() >= expected.items() and "right" not in codes(unasked), unasked
    assert f"pinned to region {there}, but its disk is in region {here}" in about(found, "wrong")
    assert f"pinned to zone {here}, but its disk is in region {here}" in about(found, "as-zone")
    assert f"Add a node in {empty}" in about(found, "alone")
    assert "zone" not in about(found, "bare") + about(unasked, "bare")


@pytest.mark.parametrize("kind", TOKEN_CLOUDS)
def test_a_healthy_cluster_in_one_place_is_clean_with_no_provider(kind):
    with kind() as cloud:
        pin, made = {cloud.key: cloud.places[0]}, {PROVISIONED_BY: cloud.driver}
        items = [
            *list(nodes(cloud, cloud.labels))[:2],
            bound("provisioned", cloud.add_volume(), None, pin, annotations=made),
            bound("pinned", cloud.add_volume(), None, pin),
            bound("bare", cloud.add_volume()),
        ]
        dump = list_of(*items)
        assert run("audit", "-f-", "-ojson", stdin=dump, expect=0).json()["findings"] == []


@pytest.mark.parametrize("managed", [True, False], ids=["manager", "no manager"])
def test_explain(managed):
    with Hetzner() as cloud:
        places = {"a": "fsn1", "b": "nbg1"}
        items = [*nodes(cloud, cloud.labels if managed else lambda _: {})]
        for name, place in places.items():
            claim = objects.claim(name, volumeName=name) | {"status": {"phase": "Bound"}}
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            items += [bound(name, cloud.add_volume(place)), claim]
        pods = [objects.pod("astray", "a", nodeName="nbg1"), objects.pod("split", "a", "b")]
        items += [pod | {"status": {"phase": "Pending"}} for pod in pods]

        def explain(pod):
            dump = list_of(*items)
            command = ["explain", f"pod/{pod}", "-f-", *cloud.flags]
            return run(*command, stdin=dump, env=cloud.environment(), expect=1).stdout

        astray, split = explain("astray"), explain("split")
    assert "The disk of PV a is in fsn1, but the pod is on node nbg1 in nbg1" in astray
    assert "pv-labeler migrate pv/a" in astray
    assert re.search(r"^REGION .*\nfsn1 .*disk here.*\nnbg1 ", astray, re.M), astray
    assert re.search(r"PV a needs fsn1.*, but PV b needs nbg1", split), split


def test_a_site_may_use_the_region_label_for_network_zones():
    with Hetzner() as cloud:
        wide = {REGION: "eu-central"}
        items = [
            *nodes(cloud, lambda place: wide | {ZONE: place}),
            bound("right", cloud.add_volume(), wide, {cloud.key: "fsn1"}),
            bound("unlabelled", cloud.add_volume(), None, {cloud.key: "fsn1"}),
            bound("by-zone", cloud.add_volume(), None, {ZONE: "fsn1"}),
            bound("wide", cloud.add_volume(), None, wide),
        ]
        assert codes(findings(cloud, items, "audit")) == {"wide": {"unpinned"}}


@pytest.mark.parametrize("kind", [*REGIONAL_CLOUDS, Scaleway])
def test_orphans_and_two_spellings_of_one_disk(kind):
    with kind() as cloud:
        handle = cloud.add_volume()["csi"]["volumeHandle"]
        orphan = cloud.add_volume()["csi"]["volumeHandle"]
        other = {"hetzner": f"0{handle}", "linode": "1-old"}.get(cloud.name, handle.upper())
        items = [bound(n, csi(cloud.driver, h)) for n, h in (("a", handle), ("b", other))]
        assert "duplicate-disk" in str(findings(cloud, items, "audit", provider=False))
        found = findings(cloud, items[1:], "audit", "--orphans")
    orphans = [each["message"] for each in found if each["code"] == "orphan-disk"]
    marks_its_disks = cloud.name in ("hetzner", "digitalocean")
    assert [orphan in each for each in orphans] == [True] * marks_its_disks


@pytest.mark.parametrize("kind", REGIONAL_CLOUDS)
def test_an_imported_disk_is_pinned_by_its_drivers_key(kind):
    with kind() as cloud:
        source = cloud.add_volume(cloud.places[1])
        command = ["import", source["csi"]["volumeHandle"], *cloud.flags]
        (volume,) = run(*command, env=cloud.environment(), expect=0).documents()
    assert volume["spec"]["csi"].items() >= source["csi"].items()
    assert volume["spec"]["nodeAffinity"] == affinity({cloud.key: cloud.places[1]})
