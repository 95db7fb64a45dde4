"""How fast PVs are created through the webhook."""

import functools
import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bed import objects
from bed.first_release import first_release
from bed.program import PROGRAM, admission_review
from bed.wait import wait_for
from bed.world import A, add_zonal_nodes
from bench import load
from bench.load import Samples
from bench.report import Row
from bench.rig import Rig, cpu_seconds, ebs_pvs
from bench.runs import Spread, interleaved, repeated, size
from fakes.ec2 import Ec2

PINNED = '"nodeSelectorTerms":['  # in the reply to a create; a held PV lacks it


class Run(NamedTuple):
    samples: Samples
    throttled: int  # cloud calls


def _create_through(way: str, ec2: Ec2, ids: Sequence[str], clients: int, seconds: int) -> Run:
    """On a new cluster. `way` is peer, constant, ours or first, for the first release."""
    with Rig() as rig:
        cluster = rig.peer(ec2) if way == "peer" else rig.cluster()
        add_zonal_nodes(cluster)
        route = "ours" if way == "first" else way
        if route == "ours":
            program = first_release(optimised=True).program if way == "first" else PROGRAM
            rig.route(cluster, rig.serve_aws(cluster, ec2, program=program).webhook_port)
        elif way == "constant":
            rig.route(cluster)
        ec2.requests.clear()
        ec2.refill()
        before = ec2.throttled
        pvs = ebs_pvs(ids, [route])
        samples = load.create(cluster, pvs, clients, seconds=seconds, expect=PINNED)
        assert samples.good, f"{way} pinned no PV"
        return Run(samples, ec2.throttled - before)


def _compare(
    ways: Sequence[str], volumes: int, count: int, clients: int, seconds: int
) -> dict[str, list[Run]]:
    with Rig() as rig:
        ec2, ids = rig.ec2(volumes)
        create = functools.partial(
            _create_through, ec2=ec2, ids=ids[:count], clients=clients, seconds=seconds
        )
        return interleaved({way: functools.partial(create, way) for way in ways})


def _rates(runs: Sequence[Run]) -> Spread:
    return Spread(each.samples.rate for each in runs)


def _p99_ms(runs: Sequence[Run]) -> Spread:
    return Spread(each.samples.latency_ms(0.99) for each in runs)


def _plotted(runs: dict[str, list[Run]]) -> dict[str, float]:
    names = {"peer": "Removed plugin", "ours": "pv-labeler", "constant": "Webhook with no cloud"}
    return {name: _rates(runs[way]).median for way, name in names.items()}


@functools.cache
def _bursts() -> dict[str, list[Run]]:
    first_release(optimised=True)  # built now, not between two runs
    ways = ("constant", "ours", "first", "peer")
    return _compare(ways, size(200_000, 2000), size(20_000, 200), 64, size(10, 1))


def burst() -> list[Row]:
    runs = _bursts()
    ours, peer, limit = (_rates(runs[way]) for way in ("ours", "peer", "constant"))
    p99, throttled = _p99_ms(runs["ours"]), sum(each.throttled for each in runs["ours"])
    return [
        Row(
            "64 clients create PVs",
            "0.9 of the limit",
            f"{ours / limit:.2f}: {ours.median:.0f} PV/s against {limit.median:.0f}",
            (ours / limit).median >= 0.9,
            _plotted(runs),
        ),
        Row(
            "The same, against the peer",
            "60 times; p99 under 1 s; no call throttled",
            f"{ours / peer:.0f} times its {peer.median:.1f} PV/s; p99 {p99.median:.0f} ms "
            f"(peer {_p99_ms(runs['peer']).median / 1000:.0f} s); {throttled} throttled",
            (ours / peer).median >= 60 and p99.median < 1000 and not throttled,
        ),
    ]


def containment() -> list[Row]:
    """The first release ran providers in its own process."""
    ours, first = (_rates(_bursts()[way]) for way in ("ours", "first"))
    return [
        Row(
            "The same, against the first release",
            "0.9, though providers run in processes of their own",
            f"{ours / first:.2f} of its {first.median:.0f} PV/s",
            (ours / first).median >= 0.9,
        )
    ]


def serial() -> list[Row]:
    runs = _compare(("constant", "ours", "peer"), 5000, size(1000, 20), 1, 6)
    ours, peer = _rates(runs["ours"]), _rates(runs["peer"])
    measured = f"{ours / peer:.1f} times: {ours.median:.0f} PV/s against {peer.median:.1f}"
    met = (ours / peer).median >= 3
    return [Row("1 client creates 1,000 PVs", "3 times the peer", measured, met, _plotted(runs))]


def cached() -> list[Row]:
    routes = ["ours", "constant"]
    with Rig() as rig:
        ec2, ids = rig.ec2(100)
        cluster = rig.cluster()
        add_zonal_nodes(cluster)
        rig.route(cluster, rig.serve_aws(cluster, ec2).webhook_port)
        load.create(cluster, ebs_pvs(ids * 3, routes, "warm"), expect="").all_good()
        first_zone = [each for each in ids if ec2.volumes[each] == A][:1]
        twins = (cluster.create(each, dry_run=True) for each in ebs_pvs(first_zone * 2, routes))
        ours_made, limit_made = (
            (each["spec"], each["metadata"]["annotations"], sorted(each["metadata"]["labels"]))
            for each in twins
        )
        assert ours_made == limit_made, f"the limit's patch is not ours: {ours_made}"
        prefixes = (f"round-{number}" for number in itertools.count())

        def run() -> Samples:
            pvs = ebs_pvs(ids * size(20, 1), routes, next(prefixes))
            return load.create(cluster, pvs, 1, expect=PINNED).all_good()

        runs = repeated(run)
    ours, constant = (
        Spread(each.lane(lane, 2).latency_ms(0.5) for each in runs) for lane in (0, 1)
    )
    measured = f"{ours / constant:.2f} times: {ours.median:.2f} ms against {constant.median:.2f}"
    met = (ours / constant).median <= 1.05
    return [Row("Median create latency, answer cached", "1.05 times the limit's", measured, met)]


def webhook() -> list[Row]:
    programs = {"ours": PROGRAM, "first": first_release(optimised=True).program}
    with Rig() as rig:
        ec2, ids = rig.ec2(1000)
        cluster = rig.cluster()
        add_zonal_nodes(cluster)
        # As the API server passes a PV on: with its defaults and managed fields.
        sample = cluster.create(objects.pv("sample", objects.ebs(ids[0])), dry_run=True)
        reviews = [
            ("POST", "?timeout=5s", admission_review(sample | {"spec": sample["spec"] | source}))
            for source in map(objects.ebs, ids)
        ]

        def run(program: Path) -> tuple[float, float]:
            """Reviews per CPU-second, and their p99."""
            replica = rig.serve_aws(cluster, ec2, program=program)
            target = (replica.webhook_url, rig.certificate.ca_file)
            load.send(*target, reviews, 16)
            before = cpu_seconds(replica)
            samples = load.send(*target, reviews * size(40, 2), 16, expect='"patch"').all_good()
            spent = cpu_seconds(replica) - before
            replica.stop()
            return samples.good / spent, samples.latency_ms(0.99)

        runs = interleaved({way: functools.partial(run, each) for way, each in programs.items()})
    (ours, p99), (first, _) = (map(Spread, zip(*each, strict=True)) for each in runs.values())
    return [
        Row(
            "The webhook alone, 16 connections",
            "10,000 reviews per CPU-second; p99 under 2 ms",
            f"{ours:,.0f}, or {ours / first:.2f} times the first release's; p99 {p99:.2f} ms",
            ours.median >= 10_000 and p99.median < 2,
        )
    ]


def start() -> list[Row]:
    times = []
    with Rig() as rig:
        ec2, _ = rig.ec2(0)
        flags = ["--cloud-provider=aws", f"--kubeconfig={rig.cluster().kubeconfig}"]
        for _ in range(size(11, 2)):
            began = time.monotonic()
            replica = rig.serve(*flags, env=ec2.environment())
            wait_for(lambda each=replica: each.status.answers("/readyz"), interval=0.002)
            times.append((time.monotonic() - began) * 1000)
            replica.stop()
    spread = Spread(times)
    return [
        Row(
            "Start to ready, empty cluster", "under 200 ms", f"{spread:.0f} ms", spread.median < 200
        )
    ]
