"""What audit says of a finding: whose it is and how bad; and what it leaves unchecked."""

import re

import pytest

from bed import objects
from bed.audits import (
    DELETE,
    NODES,
    audit,
    ebs_csi,
    found,
    on_host,
    placed,
    report,
    with_metadata,
)
from bed.program import run
from bed.stuck_pods import A, E
from fakes.server import Response

LONG_AGO = "2020-01-02T03:04:05Z"


def owned_pod(name, claim, kind, owner, phase="Running", **metadata):
    reference = {"kind": kind, "name": owner, "controller": True}
    pod = objects.pod(name, claim, namespace="shop") | {"status": {"phase": phase}}
    return with_metadata(pod, ownerReferences=[reference], **metadata)


def test_findings_name_their_claim_and_workload():
    def workload(kind, name, **spec):
        return objects.resource("apps/v1", kind, name, namespace="shop", spec=spec)

    claims = ["data-db-0", "files", "data-idle-12", "parked", "bare", "p-scratch", "data-idle-x"]
    users = [
        owned_pod("backup-1", "data-db-0", "Job", "backup", "Succeeded"),
        owned_pod("db-0", "data-db-0", "StatefulSet", "db"),
        owned_pod("w", "files", "ReplicaSet", "web-5d4", labels={"pod-template-hash": "5d4"}),
        workload("StatefulSet", "idle", volumeClaimTemplates=[{"metadata": {"name": "data"}}]),
        workload("Deployment", "off", template={"spec": objects.pod("", "parked")["spec"]}),
        objects.pod("alone", "bare", namespace="shop"),
        objects.pod("p", namespace="shop", volumes=[{"name": "scratch", "ephemeral": {}}]),
        objects.pod("namesake", "data-idle-x", namespace="other"),
    ]
    volumes = [placed(each, objects.nfs("f"), E, f"shop/{each}") for each in claims]
    findings = report([*volumes, *users])["findings"]
    assert {each["claim"]: each.get("workload") for each in findings} == {
        "shop/data-db-0": "statefulset/db",
        "shop/files": "deployment/web",
        "shop/data-idle-12": "statefulset/idle",
        "shop/parked": "deployment/off",
        "shop/bare": "pod/alone",
        "shop/p-scratch": "pod/p",
        "shop/data-idle-x": None,
    }
    assert re.search(r"shop/files +deployment/web", audit([*volumes, *users]).stdout)


def test_what_may_not_be_listed_is_named_and_the_rest_is_checked(fake_api):
    items = {"persistentvolumes": [placed("far", objects.nfs("f"), E, "shop/c")], "nodes": NODES}
    for resource, listed in items.items():
        fake_api.replies[f"/api/v1/{resource}"] = Response(200, {"items": listed})
    for resource in ("pods", "persistentvolumeclaims"):
        fake_api.replies[f"/api/v1/{resource}"] = Response(403, {"message": "forbidden"})
    result = run("audit", "-ojson", fake_api.flag, expect=1).json()
    assert [each["claim"] for each in result["findings"]] == ["shop/c"]
    assert [each.split(":")[0] for each in result["summary"]["unchecked"]] == [
        "claims",
        "workloads",
    ]


def test_a_namespace_narrows_the_findings_but_sees_the_others_disks(ec2):
    shared = ebs_csi(ec2.add_volume(A))
    items = [
        placed("theirs", ebs_csi(ec2.new_id()), A, "bank/c"),
        placed("free", ebs_csi(ec2.new_id())),
        placed("twin", shared, A, "bank/twin", **DELETE),
        placed("ours", shared, A, "shop/c"),
        objects.claim("lost", "bank", volumeName="x") | {"status": {"phase": "Lost"}},
    ]
    assert found(items, "-n", "shop", ec2=ec2) == {("ours", "duplicate-disk", "error")}
    summary = report(items, "-n", "shpo", ec2=ec2, expect=0)["summary"]
    assert summary["pvs"] == 0
    assert "the namespace shpo: no PV has a claim there" in summary["unchecked"]
    assert "namespace's name" in audit(items, "-n", "", expect=2).stderr


@pytest.mark.parametrize(
    ("volume", "statuses"),
    [
        (placed("error", objects.nfs("f"), E), [1, 1, 1, 1]),
        (objects.pv("warning", objects.ebs("vol-1")), [1, 0, 1, 1]),
        (placed("info", objects.nfs("f"), A, "shop/c", "Released"), [0, 0, 0, 1]),
        (placed("clean", objects.nfs("f")), [0, 0, 0, 0]),
    ],
    ids=["error", "warning", "info", "clean"],
)
def test_fail_on(volume, statuses):
    choices = [[], *([f"--fail-on={each}"] for each in ("error", "warning", "info"))]
    assert [audit([volume], *each, expect=None).returncode for each in choices] == statuses


def test_a_released_pv_is_waste_wherever_it_is(ec2):
    failed = placed("failed", ebs_csi(ec2.add_volume(A)), A, "shop/f", "Failed", **DELETE)
    failed["status"]["message"] = "VolumeInUse"
    items = [
        placed("far", ebs_csi(ec2.add_volume(E)), E, "shop/c", "Released"),
        placed("gone", ebs_csi(ec2.new_id()), A, "shop/g", "Released"),
        failed,
    ]
    result = report(items, ec2=ec2, expect=0)
    assert {(each["code"], each["severity"]) for each in result["findings"]} == {
        ("released", "info")
    }
    endings = [each["message"].partition("its disk ")[2] for each in result["findings"]]
    assert endings == ["could not be deleted: VolumeInUse", "is kept, with 1Gi", "was not found"]
    assert [result["summary"][each] for each in ("errors", "warnings", "info")] == [0, 0, 3]


def test_deletions_that_hang_and_lost_claims_are_found():
    def deleted(stored, when=LONG_AGO, **more):
        return with_metadata(stored, deletionTimestamp=when, finalizers=["x.io/keep"], **more)

    def share(name, *args):
        return placed(name, objects.nfs("f"), A, *args)

    lost = objects.claim("lost", "shop", volumeName="vanished") | {"status": {"phase": "Lost"}}
    items = [
        deleted(share("bound", "shop/a"), "2999-01-01T00:00:00Z"),
        deleted(share("overdue", "shop/b", "Released")),
        deleted(share("leaving", "shop/c", "Released"), "2999-01-01T00:00:00Z"),
        deleted(share("ignored", "shop/d"), labels={"pv-labeler/ignore": "true"}),
        share("used", "shop/e"),
        deleted(objects.claim("e", "shop", volumeName="used")),
        lost,
    ]
    assert found(items) == {
        ("bound", "terminating", "warning"),
        ("overdue", "terminating", "warning"),
        ("used", "terminating", "warning"),
        ("vanished", "lost-claim", "error"),
    }
    summary = report([*items, lost])["summary"]
    assert (summary["errors"], summary["ignored"]) == (1, 2)


def test_a_local_pv_whose_node_is_gone():
    assert found([on_host("a1"), on_host("a9")]) == {("a9", "node-gone", "error")}


def test_a_thousand_unlabelled_pvs_do_not_bury_one_missing_disk(ec2):
    items = [
        objects.pv(f"p{n}", ebs_csi(each)) for n, each in enumerate(ec2.add_volumes(1000, [A]))
    ]
    items.append(placed("the-one", ebs_csi(ec2.new_id())))
    lines = audit(items, ec2=ec2).stdout.splitlines()
    assert len(lines) < 40 and lines[1].split()[:3] == ["error", "the-one", "missing-disk"]
    assert sum("(997 more)" in line for line in lines) == 2
    assert len(report(items, ec2=ec2)["findings"]) == 2001


def test_file_systems_that_may_be_in_one_zone_are_listed_as_unchecked(ec2):
    drivers = ["efs.csi.aws.com", "fsx.csi.aws.com"]
    items = [objects.pv(each[:3], objects.csi(each, "fs-01")) for each in drivers]
    unchecked = report(items, ec2=ec2, expect=0)["summary"]["unchecked"]
    assert unchecked[-1].endswith(", ".join(f"csi:{each}" for each in drivers))
