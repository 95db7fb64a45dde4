"""Asking a provider about volumes, through `label` or a running webhook."""

import base64
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bed.objects import REGION, ZONE, Object, labels_of, list_of, pv
from bed.program import Environment, Serve, run

# The fakes and beds of AWS and OpenStack start every secret with this.
SECRET_MARK = "hush"
_CLASSES = ("ok", "not_found", "invalid", "denied", "throttled", "unavailable", "timeout", "config")


@dataclass(frozen=True)
class Labelled:
    zones: list[str | None]
    regions: list[str | None]
    stderr: str
    affinities: list[Object | None]


def provider_flags(provider: str, config: Path | None = None) -> list[str]:
    flags = [f"--cloud-provider={provider}", "--log-level=debug"]
    return [*flags, f"--cloud-config={config}"] if config else flags


def _manifest(sources: Sequence[Object]) -> Object:
    items = [pv(f"pv-{number}", source) for number, source in enumerate(sources)]
    return list_of(*items)


def label_sources(
    flags: Sequence[str], sources: Sequence[Object], env: Environment | None = None, expect: int = 0
) -> Labelled:
    """Labels one PV for each source. A secret in the output fails the test."""
    manifest = _manifest(sources)
    result = run("label", "-f", "-", "-o", "json", *flags, stdin=manifest, env=env, expect=expect)
    assert SECRET_MARK not in result.stdout + result.stderr
    items = result.json()["items"] if result.stdout else []
    labels = [labels_of(each) for each in items]
    return Labelled(
        [each.get(ZONE) for each in labels],
        [each.get(REGION) for each in labels],
        result.stderr,
        [each["spec"].get("nodeAffinity") for each in items],
    )


def assert_conforms(
    flags: Sequence[str], sources: Sequence[Object], env: Environment | None = None
) -> None:
    """Runs the conformance kit with these sample volumes."""
    command = ["providers", "test", "--cloud-qps=0", "-f", "-", *flags]
    result = run(*command, stdin=_manifest(sources), env=env, expect=0)
    assert SECRET_MARK not in result.stdout + result.stderr


def admit_source(replica: Serve, source: Object, timeout: str = "30s") -> str:
    """The patch that a new PV gets, as text; if it is refused, the reason."""
    response = replica.admit(pv(f"pv-{uuid.uuid4().hex}", source), timeout=timeout)
    assert SECRET_MARK not in json.dumps(response) + replica.log
    if not response["allowed"]:
        return response["status"]["message"]
    return base64.b64decode(response["patch"]).decode()


def lookup_classes(replica: Serve) -> set[str]:
    """How the replica's look-ups have ended so far."""
    return {each for each in _CLASSES if replica.metric("pv_labeler_lookups_total", result=each)}
