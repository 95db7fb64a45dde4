"""Runs bench_load, and sums up what it saw."""

import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bed.control_plane import ControlPlane
from bed.kube import path_of
from bed.objects import Object
from bed.program import BUILD

TOOLS = BUILD / "test" / "bench"
Request = tuple[str, str, Any]


class Sample(NamedTuple):
    number: int
    status: int
    matched: int
    began_us: int
    ended_us: int


@dataclass
class Samples:
    each: list[Sample]

    @property
    def seconds(self) -> float:
        return (max(s.ended_us for s in self.each) - min(s.began_us for s in self.each)) / 1e6

    @property
    def good(self) -> int:
        return sum(200 <= s.status < 300 and s.matched for s in self.each)

    @property
    def rate(self) -> float:
        return self.good / self.seconds

    def latency_ms(self, quantile: float) -> float:
        times = sorted(s.ended_us - s.began_us for s in self.each)
        return times[int(quantile * (len(times) - 1))] / 1000

    def lane(self, index: int, lanes: int) -> "Samples":
        """Every `lanes`-th request, for kinds of request that were sent by turns."""
        return Samples([s for s in self.each if s.number % lanes == index])

    def all_good(self) -> "Samples":
        statuses = {s.status for s in self.each}
        assert self.good == len(self.each), f"{self.good} of {len(self.each)} good: {statuses}"
        return self


def send(
    url: str,
    ca_file: Path,
    requests: Iterable[Request],
    connections: int,
    seconds: int = 1200,
    expect: str = "",
    token: str = "none",
) -> Samples:
    with tempfile.TemporaryFile("w+") as lines:
        for method, path, body in requests:
            print(method, path, json.dumps(body, separators=(",", ":")), sep="\t", file=lines)
        lines.seek(0)
        command = [TOOLS / "bench_load", url, ca_file, token, connections, seconds, expect]
        output = subprocess.check_output(list(map(str, command)), stdin=lines, text=True)
    return Samples([Sample(*map(int, line.split())) for line in output.splitlines()])


def send_to(
    cluster: ControlPlane, requests: Iterable[Request], connections: int = 16, **options: Any
) -> Samples:
    return send(cluster.url, cluster.ca_file, requests, connections, token=cluster.token, **options)


def create(
    cluster: ControlPlane, items: Iterable[Object], connections: int = 16, **options: Any
) -> Samples:
    requests = (("POST", path_of(each["kind"]), each) for each in items)
    return send_to(cluster, requests, connections, **options)
