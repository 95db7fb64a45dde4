"""What audit and explain say of a repair or move that has not ended, and of what a move leaves."""

import json

import pytest

from bed import objects
from bed.objects import REGION, ZONE, affinity, list_of
from bed.program import run
from bed.release import run_capped

EBS = "ebs.csi.aws.com"
A, B = "us-west-2a", "us-west-2b"
NODES = [objects.node(zone, zone, "us-west-2") for zone in (A, B)]
IGNORE = {"pv-labeler/ignore": "true"}
RESUME = f"pv-labeler move pvc/data -n default --to-zone {B} --apply"
MADE = {"creationTimestamp": "2024-01-01T00:00:00Z"}


def stored(new, phase):
    new["metadata"] |= MADE | {"uid": f"uid-{objects.name_of(new)}"}
    return new | {"status": {"phase": phase}}


def volume(name, disk, zone, claim, phase="Bound", labels=None, annotations=None, policy="Retain"):
    new = objects.pv(
        name,
        objects.csi(EBS, disk),
        {ZONE: zone, REGION: "us-west-2"} | (labels or {}),
        annotations,
        nodeAffinity=affinity({ZONE: zone}),
        claimRef={"namespace": "default", "name": claim, "uid": f"uid-{claim}"},
        persistentVolumeReclaimPolicy=policy,
    )
    return stored(new, phase)


def claim(phase="Bound"):
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return stored(objects.claim("data", annotations=bound, volumeName="pv"), phase)


def kept(name, disk, zone, role, **fields):
    marks = IGNORE | {"pv-labeler/role-for": "pv"}
    return volume(name, disk, zone, "gone", "Released", {"pv-labeler/role": role}, marks, **fields)


class Move:
    """Of the PV `pv` from zone A to B."""

    def __init__(self, ec2):
        made_by_driver = {"CSIVolumeName": "another"}
        self.ec2 = ec2
        self.old, self.new = (ec2.add_volume(zone, tags=made_by_driver) for zone in (A, B))
        self.before = volume("pv", self.old, A, "data", policy="Delete")
        self.after = volume("pv", self.new, B, "data", policy="Delete")
        marks = IGNORE | {"pv-labeler/swap": "pv-labeler-swap-pv"}
        self.fenced = volume(
            "pv", self.old, A, "data", "Bound", {REGION: "pv-labeler-fenced"}, marks
        )
        self.scratch = kept("scratch", self.new, B, "scratch")
        self.rollback = kept("kept", self.old, A, "rollback")

    def journal(self, step, **fields):
        swap = {"before": self.before, "after": self.after, "donor": self.scratch, "attempt": 0}
        swap |= {"class": {"provisioner": EBS}, "snapshotClass": "snapshots"}
        record = {"version": 1, "operation": "move", "step": step, "id": "0a1b2c3d", "zone": B}
        record |= {"nodeLabels": {ZONE: B}, "volumes": [swap]}
        labels = {"pv-labeler/journal": "move"}
        data = {"journal": json.dumps(record | fields), "heartbeat": MADE["creationTimestamp"]}
        name = "pv-labeler-swap-pv"
        return objects.resource(
            "v1", "ConfigMap", name, namespace="kube-system", labels=labels, data=data
        )

    def run(self, command, *items, expect=1):
        dump = list_of(*NODES, *items)
        flags = ["-f-", "-ojson", "--cloud-provider=aws"]
        return run(*command.split(), *flags, stdin=dump, env=self.ec2.environment(), expect=expect)

    def findings(self, command, *items, expect=1):
        return self.run(command, *items, expect=expect).json()["findings"]


@pytest.fixture
def move(ec2):
    return Move(ec2)


def verdicts(findings):
    return [(each["pv"], each["code"], each["severity"]) for each in findings]


POD = stored(objects.pod("app", "data"), "Pending")
COMMANDS = ["audit --orphans", "explain pod/app", "explain pvc/data"]


@pytest.mark.parametrize("command", [*COMMANDS, "explain pv/pv"])
def test_a_fenced_pv_has_one_finding(move, command):
    items = [move.fenced, move.scratch, move.rollback, claim(), POD]
    (finding,) = move.findings(command, *items, move.journal("keep"))
    assert verdicts([finding]) == [("pv", "unfinished", "error")]
    assert 'has stopped at the step "keep": the PV is fenced' in finding["message"]
    assert finding["fix"].endswith(f"--rollback --apply`.\n{RESUME}")

    (unaided,) = move.findings(command.removesuffix(" --orphans"), move.fenced, claim(), POD)
    assert verdicts([unaided]) == [("pv", "unfinished", "error")]
    assert "run the same command again" in unaided["fix"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_claim_that_is_lost_in_the_swap_needs_no_new_pv(move, command):
    other = volume("other", move.ec2.add_volume(A), A, "other")
    (finding,) = move.findings(command, other, claim("Lost"), POD, move.journal("replace"))
    assert verdicts([finding]) == [("pv", "unfinished", "error")]
    assert finding["claim"] == "default/data" and finding["fix"].endswith(RESUME)
    unaided = move.findings(command, other, claim("Lost"), POD)[0]
    assert unaided["code"] == "lost-claim" and "only run that command again" in unaided["fix"]


def test_without_the_journal_a_fenced_pv_is_no_spare_to_delete(move):
    findings = move.findings("audit", move.fenced, move.rollback, claim())
    assert [each["code"] for each in findings] == ["unfinished", "duplicate-disk"]
    assert "delete no PV and no claim: PV pv is in" in findings[1]["fix"]


def test_explain_names_the_command_where_no_pod_is_stuck(move):
    items = [move.rollback, claim("Lost"), move.journal("replace")]
    assert RESUME in move.run("explain pv/pv", *items, expect=2).stderr
    assert (
        RESUME
        in move.run("explain -A", move.before, claim(), move.journal("retain"), expect=0).stdout
    )


def test_a_journal_of_another_version_is_not_checked(move):
    report = move.run("audit", move.fenced, claim(), move.journal("keep", version=99)).json()
    assert "run the same command again" in report["findings"][0]["fix"]
    assert any("unfinished repairs and moves" in each for each in report["summary"]["unchecked"])


def test_what_a_move_leaves_is_no_duplicate_and_no_waste_to_delete(move):
    items = [move.after, claim(), move.rollback]
    rollback, scratch = move.findings("audit --orphans", *items, move.scratch, expect=0)
    assert verdicts([rollback, scratch]) == [
        (pv, "kept-by-move", "info") for pv in ("kept", "scratch")
    ]
    assert "--rollback" in rollback["fix"] and "never delete its disk" in scratch["fix"]

    deleting = kept("scratch", move.new, B, "scratch", policy="Delete")
    assert ("pv", "duplicate-disk", "error") in verdicts(move.findings("audit", *items, deleting))
    reused = volume("reused", move.old, A, "other")
    assert {each["code"] for each in move.findings("audit", *items, reused)} == {"duplicate-disk"}


def test_no_claim_is_sent_to_a_scratch_pv(move):
    waiting = stored(objects.claim("data", storageClassName=""), "Pending")
    released = volume("scratch", move.new, B, "gone", "Released")
    assert "patch pv scratch" in move.findings("explain pod/app", released, waiting, POD)[0]["fix"]
    assert "scratch" not in str(move.findings("explain pod/app", move.scratch, waiting, POD))
    waiting["spec"]["volumeName"] = "scratch"
    (finding,) = move.findings("explain pod/app", move.scratch, waiting, POD)
    assert "bind no claim to it" in finding["fix"]


def test_size_of_a_journal(move):
    def audit(length):
        journal = move.journal("keep")
        journal["data"]["journal"] = journal["data"]["journal"].ljust(length)
        dump = list_of(*NODES, move.fenced, claim(), journal)
        report = run_capped(64, "audit", "-f-", "-ojson", stdin=dump, expect=1).json()
        (finding,) = report["findings"]
        return finding["fix"], " ".join(report["summary"]["unchecked"])

    fix, unchecked = audit(900 << 10)
    assert f"--to-zone {B} --apply" in fix and "limit" not in unchecked
    for length in ((900 << 10) + 1, 4 << 20):
        fix, unchecked = audit(length)
        assert "run the same command again" in fix and "limit of 900 KiB" in unchecked
