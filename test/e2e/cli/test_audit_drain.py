"""`audit --without-nodes`: the volumes that a drain would strand."""

import pytest

from bed import objects
from bed.audits import (
    NODES,
    audit,
    ebs_csi,
    found,
    on_host,
    placed,
    with_code,
)
from bed.objects import ZONE
from bed.stuck_pods import DRIVER, A, B, E
from fakes.ec2 import DENIED


def test_without_nodes_finds_what_would_be_stranded(ec2):
    unpinned = objects.pv("unpinned", ebs_csi(ec2.add_volume(B)), claimRef={"name": "u"})
    items = [
        placed("in-a", ebs_csi(ec2.add_volume(A)), A, "shop/a"),
        placed("in-b", ebs_csi(ec2.add_volume(B)), B, "shop/b"),
        placed("free", ebs_csi(ec2.add_volume(B)), B),
        placed("released", ebs_csi(ec2.add_volume(B)), B, "shop/r", "Released"),
        placed("already", ebs_csi(ec2.add_volume(E)), E, "shop/e"),
        objects.pv("share", objects.nfs("f")),
        on_host("a1"),
        unpinned,
    ]
    stranded = with_code("stranded", items, "--without-nodes=pool=old", ec2=ec2)
    severities = {pv: each["severity"] for pv, each in stranded.items()}
    assert severities == {"in-b": "error", "unpinned": "error", "a1": "error", "free": "warning"}
    assert f"add one in {B}" in stranded["in-b"]["fix"]
    assert "be lost with it" in stranded["a1"]["fix"]


def test_data_on_a_node_that_is_named_by_match_fields_is_stranded():
    def by_field(node):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"required": {"nodeSelectorTerms": [term]}}
        return placed(node, {"hostPath": {"path": "/mnt"}}, A, "shop/c", nodeAffinity=required)

    stranded = with_code("stranded", [by_field("a1"), by_field("a2")], "--without-nodes=pool=old")
    assert list(stranded) == ["a1"]
    assert "be lost with it" in stranded["a1"]["fix"]


def test_an_unpinned_disk_that_cannot_be_looked_up_is_no_all_clear_for_a_drain(ec2):
    items = [objects.pv("unpinned", ebs_csi(ec2.add_volume(B)), claimRef={"name": "u"})]
    ec2.fail(DENIED)
    audit(items, "--fail-on=error", ec2=ec2, expect=0)
    findings = found(items, "--fail-on=error", "--without-nodes=pool=old", ec2=ec2)
    assert ("unpinned", "lookup-failed", "error") in findings


def test_a_node_that_is_down_saves_no_volume():
    down = NODES[1] | {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    items = [placed("data", ebs_csi("vol-01"), A, "shop/c")]
    stranded = with_code("stranded", items, "--without-nodes=pool=old", nodes=[NODES[0], down])
    assert stranded["data"]["message"].endswith("a2 is not Ready")


def test_a_node_that_stays_must_be_schedulable_and_run_the_driver():
    def stranded(cordoned=(), without_driver=()):
        nodes = [
            each | {"spec": {"unschedulable": objects.name_of(each) in cordoned}} for each in NODES
        ]
        for name in ("a1", "a2"):
            nodes.append(objects.csi_node(name, {} if name in without_driver else {DRIVER: []}))
        items = [placed("data", ebs_csi("vol-01"), A, "shop/c")]
        findings = with_code("stranded", items, "--without-nodes=pool=old", nodes=nodes)
        return [each["message"] for each in findings.values()]

    assert stranded() == stranded(cordoned=["a1"]) == []
    assert stranded(cordoned=["a1", "a2"])[0].endswith("a2 is cordoned")
    assert len(stranded(without_driver=["a2"])) == 1


@pytest.mark.parametrize(
    ("selector", "going"),
    [
        ("pool==old", "a1 b1"),
        (" pool != old ", "a2"),
        (f"pool in (old, x),{ZONE} notin({B})", "a1"),
        ("spot", "b1"),
        ("spot=", "b1"),
        ("spot in ()", "b1"),
        ("!spot,absent!=1", "a1 a2"),
        ("age>1,age<9", "b1"),
    ],
)
def test_selectors_read_as_in_kubectl(selector, going):
    volumes = [on_host(node) for node in ("a1", "a2", "b1")]
    for each in volumes:
        each["metadata"]["labels"] = {}
    assert sorted(with_code("stranded", volumes, "--without-nodes", selector)) == going.split()


@pytest.mark.parametrize(
    ("selector", "complaint"),
    [
        ("", "a label's key"),
        ("pool=old,", "a label's key, such as topology.kubernetes.io/zone, at the end"),
        ("pool old", 'expected =, !=, in, notin, > or < at column 6, not "old"'),
        ("pool inside (a)", 'at column 6, not "inside (a)"'),
        ("pool in old", 'expected "("'),
        ("pool in (a b)", 'expected "," or ")" at column 12'),
        ("pool=a b", 'expected "," at column 8'),
        ("!pool=a", 'expected "," at column 6'),
        ("pool=ol*", "a label's value"),
        ("pool:old", "a label's key"),
        ("age>x", "a whole number"),
        ("a," * 40000, "the limit of 65536 bytes"),
        ("pool=odl", "none of the 3 nodes matches pool=odl"),
    ],
    ids=lambda text: text[:16],
)
def test_a_bad_selector_is_refused(selector, complaint):
    assert complaint in audit([], "--without-nodes", selector, expect=2).stderr
