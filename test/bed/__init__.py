"""The test bed: the program under test, real servers to run it against, and builders of input."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "test" / "data"
