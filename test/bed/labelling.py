"""Runs the program against a fake of GCE or Azure, and checks that it prints no secret."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bed.objects import REGION, ZONE, Object, labels_of, list_of, pv
from bed.program import Result, Serve, run
from fakes.oauth import OauthCloud


class Labelling:
    """`config` and `env` may be changed between runs."""

    __slots__ = ("cloud", "config", "env", "folder")

    def __init__(self, cloud: OauthCloud, folder: Path) -> None:
        self.cloud, self.folder = cloud, folder
        self.config: str | bytes = cloud.config()
        self.env: dict[str, Any] = cloud.environment()

    def assert_no_secret(self, output: str) -> None:
        for secret in self.cloud.secrets:
            assert secret not in output and quote(secret, safe="") not in output

    def run(self, *args: object, **options: Any) -> Result:
        flags = self.cloud.flags(self.folder, self.config)
        result = run(*args, *flags, "--log-level=debug", env=self.env, **options)
        self.assert_no_secret(result.stdout + result.stderr)
        return result

    def label(self, *volumes: Object, expect: int | None = 0) -> Result:
        """Takes PVs, or just their sources."""
        items = [each if "spec" in each else pv(f"pv-{i}", each) for i, each in enumerate(volumes)]
        listed = list_of(*items)
        return self.run("label", "-f-", "-ojson", "--cloud-qps=0", stdin=listed, expect=expect)

    def check(self, expect: int) -> str:
        result = self.run("providers", "check", expect=expect)
        return result.stdout + result.stderr

    def serve(self, start: Callable[..., Serve]) -> Serve:
        """A webhook that refuses a PV for which it has no answer."""
        flags = self.cloud.flags(self.folder, self.config)
        return start(*flags, "--controller=false", "--on-failure=deny", env=self.env)

    def write_json(self, name: str, document: Any) -> Path:
        path = self.folder / name
        path.write_text(json.dumps(document, indent=2))
        return path


def zones_in(result: Result) -> list[str | None]:
    """The zone label of each PV that `label -o json` printed."""
    return [labels_of(each).get(ZONE) for each in result.json()["items"]]


def regions_in(result: Result) -> list[str | None]:
    return [labels_of(each).get(REGION) for each in result.json()["items"]]
