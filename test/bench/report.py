"""Results, as a table and a plot."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bed import ROOT

PAGE = ROOT / "docs" / "performance.md"
_RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.S)


@dataclass
class Row:
    work: str
    target: str
    measured: str
    met: bool
    pvs_per_second: dict[str, float] = field(default_factory=dict)  # for the plot


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores ({processor}), {memory:.0f} GiB, {system}"


def line(row: Row) -> str:
    return f"| {row.work} | {row.target} | {row.measured} | {'yes' if row.met else '**no**'} |"


def table(rows: Sequence[Row]) -> str:
    head = [f"Machine: {machine()}.", "", "| Work | Target | Measured | Met |", "|---|---|---|---|"]
    return "\n".join([*head, *map(line, rows), ""])


def draw(rows: Sequence[Row], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
    drawn = [row for row in rows if row.pvs_per_second]
    figure = Figure(figsize=(8, 1.7 * len(drawn)), layout="constrained")
    for axes, row in zip(figure.subplots(len(drawn), squeeze=False).flat, drawn, strict=True):
        names, rates = zip(*row.pvs_per_second.items(), strict=True)
        colours = ["#1f6feb" if name == "pv-labeler" else "#9aa4af" for name in names]
        axes.bar_label(axes.barh(names, rates, color=colours), fmt="%.0f PV/s", padding=4)
        axes.set_title(row.work, loc="left", fontsize=10)
        axes.set(xlim=(0, max(rates) * 1.15), xticks=[])
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def publish(rows: Sequence[Row]) -> None:
    PAGE.write_text(_RESULTS.sub(lambda _: table(rows), PAGE.read_text()))
    draw(rows, PAGE.with_suffix(".svg"))
