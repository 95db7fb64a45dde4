"""How soon holds end once the cloud is back."""

import threading
import time

from bed.objects import HELD
from bed.wait import wait_for
from bed.world import add_zonal_nodes
from bench import load
from bench.report import Row
from bench.rig import Rig, ebs_pvs
from fakes.ec2 import FAILING, THROTTLED
from fakes.server import Fault

PVS = 100
OUTAGE_SECONDS = 20  # long enough for every back-off to reach its longest


def _seconds_to_release(fault: Fault | None) -> float:
    """With no `fault`, the disks are reported missing."""
    with Rig() as rig:
        ec2, ids = rig.ec2(PVS)
        cluster = rig.cluster()
        add_zonal_nodes(cluster)
        rig.route(cluster, rig.serve_aws(cluster, ec2).webhook_port)
        # Unlike `heal`, this leaves the requests that already hang hanging.
        recovered = threading.Event()
        if fault:
            ec2.fail(fault, when=lambda _: not recovered.is_set())
        else:
            ec2.hidden = set(ids)
        load.create(cluster, ebs_pvs(ids, ["ours"]), PVS, expect=HELD).all_good()
        time.sleep(OUTAGE_SECONDS)
        recovered.set()
        ec2.hidden = set()
        began = time.monotonic()
        wait_for(lambda: not cluster.items("pv", labelSelector=HELD), "the releases", interval=0.1)
        return time.monotonic() - began


def release() -> list[Row]:
    faults = {
        "missing": None,
        "failing": FAILING,
        "throttled": THROTTLED,
        "hanging": Fault(hang=True),
    }
    waits = {name: _seconds_to_release(fault) for name, fault in faults.items()}
    measured = "; ".join(f"{name} {seconds:.1f} s" for name, seconds in waits.items())
    work = f"The last of {PVS} held PVs is released, after an outage"
    return [Row(work, "within 15 s", measured, max(waits.values()) <= 15)]
