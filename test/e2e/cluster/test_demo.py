"""`./dev demo` tells the story that the README quotes."""

import re
import subprocess
import sys

from bed import ROOT


def quoted_lines():
    """Of the README's first console block, without the lines that are only dots."""
    block = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    return [line for line in block.splitlines() if line != "..."]


def pattern_of(line):
    """Dots stand for any text, and a pod's age for any other."""
    pattern = re.escape(line).replace(re.escape("..."), ".*")
    return re.sub(r"\d+s$", r"\\w+", pattern)


def test_the_demo_prints_what_the_readme_quotes():
    demo = subprocess.run(
        [sys.executable, ROOT / "test/demo.py"], capture_output=True, text=True, timeout=600
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    quoted, printed = quoted_lines(), iter(demo.stdout.splitlines())
    assert len(quoted) > 10
    for line in quoted:
        found = any(re.fullmatch(pattern_of(line), each) for each in printed)
        assert found, (
            f"the demo does not print this, or not in this order:\n{line}\n\n{demo.stdout}"
        )
    assert demo.stdout.count("mounted the volume") == 2
