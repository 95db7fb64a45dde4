"""How much memory a replica takes."""

import statistics
import time
from collections.abc import Iterator

from bed import fleet, objects
from bed.kube import path_of
from bed.objects import Object, name_of
from bed.wait import wait_for
from bed.world import A, B
from bench import load
from bench.backfill import UNLIMITED, wait_for_pass
from bench.report import Row
from bench.rig import PeakMemory, Rig, cpu_seconds, ebs_pvs, memory_mib
from bench.runs import size

CHURN_BATCH = 40
_BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


def _measure(pvs: int, nodes: int, *flags: str) -> tuple[float, float, float]:
    """Peak MiB until the findings are counted; the seconds and CPU seconds of the backfill."""
    with Rig() as rig:
        ec2, ids = rig.ec2(pvs * 12 // 10)
        cluster = rig.cluster()
        load.create(cluster, map(fleet.node, range(nodes))).all_good()
        load.create(cluster, ebs_pvs(ids[:pvs])).all_good()
        began = time.monotonic()
        replica = rig.serve_aws(cluster, ec2, *flags, wait=False)
        with PeakMemory(replica) as peak:
            replica.wait_ready()
            wait_for_pass(replica, pvs)
            seconds, cpu = time.monotonic() - began, cpu_seconds(replica)
            audited = "pv_labeler_last_audit_timestamp_seconds"
            wait_for(lambda: replica.metric(audited), "the findings", timeout=600, interval=1)
        return peak.mib, seconds, cpu


def _row(pvs: int, nodes: int, most_mib: int, *flags: str) -> Row:
    peak, seconds, cpu = _measure(pvs, nodes, *flags)
    measured = f"{peak:.1f} MiB; the backfill took {seconds:.0f} s, and {cpu:.1f} s of our CPU"
    work = f"Peak memory (PSS of all processes), {pvs:,} PVs and {nodes:,} nodes"
    return Row(work, f"{most_mib} MiB", measured, peak <= most_mib)


def memory() -> list[Row]:
    return [_row(size(10_000, 200), size(500, 10), 30, UNLIMITED)]


def memory_large() -> list[Row]:
    """With default flags, so the queue stays full and listings expire during the backfill."""
    return [_row(size(100_000, 200), size(5000, 10), 80)]


def churn() -> list[Row]:
    """Each second: 40 PVs come and 40 go, two are held for a while, and two nodes are replaced."""
    seconds = size(600, 8)
    with Rig() as rig:
        ec2, ids = rig.ec2(size(2000, 100))
        cluster = rig.cluster("--disable-admission-plugins=StorageObjectInUseProtection")
        load.create(cluster, map(fleet.node, range(100))).all_good()
        load.create(cluster, ebs_pvs(ids)).all_good()
        replica = rig.serve_aws(cluster, ec2, "--resync=1m")
        rig.route(cluster, replica.webhook_port)
        began, resident, living = time.monotonic(), [], []
        for second in range(seconds):
            time.sleep(max(0, began + second - time.monotonic()))
            new_ids = ec2.add_volumes(CHURN_BATCH)
            ec2.hidden = set(new_ids[:2])
            ec2.requests.clear()
            pvs = list(ebs_pvs(new_ids, ["ours"], f"churn-{second}"))
            load.create(cluster, pvs, 10)
            living += pvs
            while len(living) > 200:
                gone = living.pop(0)
                if cluster.http.request("DELETE", path_of("pv", name_of(gone))).ok:
                    ec2.remove_volume(objects.disk_id(gone))
            for index in (2 * second, 2 * second + 1):
                cluster.delete("Node", fleet.node_name(index))
                cluster.create(fleet.node(index + 100))
            resident.append(memory_mib(replica, "Pss_Anon"))
        admitted = replica.metric("pv_labeler_admissions_total", operation="CREATE")
    assert admitted >= 0.99 * seconds * CHURN_BATCH
    quarters = [
        statistics.median(resident[seconds * n // 4 : seconds * (n + 1) // 4]) for n in range(4)
    ]
    return [
        Row(
            f"Heap and stacks while {seconds * CHURN_BATCH:,} PVs come and go",
            "flat: the last quarter within 5% of the second",
            f"{', '.join(f'{each:.1f}' for each in quarters)} MiB in the four quarters",
            quarters[3] <= quarters[1] * 1.05,
        )
    ]


def _stuck_pods(count: int) -> Iterator[Object]:
    """Each selects another zone than that of its PV."""
    for index in range(count):
        name = f"stuck-{index}"
        claim = objects.claim(name, annotations=_BOUND, volumeName=name, storageClassName="")
        pinned = {"nodeAffinity": objects.affinity({objects.ZONE: A})}
        yield objects.pv(name, objects.nfs(name), claimRef=objects.claim_ref(claim), **pinned)
        yield claim
        yield objects.pod(name, name, nodeSelector={objects.ZONE: B})


def _warning(pod: str, number: int) -> Object:
    return objects.resource(
        "v1",
        "Event",
        f"{pod}.{number}",
        namespace="default",
        involvedObject={"kind": "Pod", "namespace": "default", "name": pod},
        type="Warning",
        reason="FailedScheduling",
        message=f"0/{number} nodes are available: {number} node(s) had volume node affinity "
        "conflict. preemption: Preemption is not helpful for scheduling.",
    )


def warnings() -> list[Row]:
    pods, waves = size(5000, 30), 2
    with Rig() as rig:
        ec2, _ = rig.ec2(0)
        cluster = rig.cluster()
        load.create(cluster, map(fleet.node, range(size(500, 10)))).all_good()
        load.create(cluster, _stuck_pods(pods)).all_good()
        replica = rig.serve_aws(cluster, ec2, UNLIMITED)
        replica.wait_for_log(f"checked all {pods} PVs", 600)
        audited = "pv_labeler_last_audit_timestamp_seconds"
        wait_for(lambda: replica.metric(audited), "the findings", timeout=600, interval=1)
        resident = [memory_mib(replica, "Pss_Anon")]
        with PeakMemory(replica) as peak:
            for wave in range(1, waves + 1):
                load.create(cluster, (_warning(f"stuck-{n}", wave) for n in range(pods))).all_good()
                wait_for(
                    lambda due=wave * pods: replica.metric("pv_labeler_pod_warnings_total") >= due,
                    "the warnings to be handled or dropped",
                    timeout=900,
                    interval=1,
                )
                resident.append(memory_mib(replica, "Pss_Anon"))
    before, first, second = resident
    return [
        Row(
            f"Memory when {pods:,} pods get a warning at once, twice",
            "30 MiB; the second time adds at most 5%",
            f"peak {peak.mib:.1f} MiB; heap and stacks {before:.1f} before, "
            f"{first:.1f} and {second:.1f} after",
            peak.mib <= 30 and second <= first * 1.05,
        )
    ]
