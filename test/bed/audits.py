"""Dumps of a small cluster, and what audit finds in them."""

from collections.abc import Sequence
from typing import Any

from bed import objects
from bed.objects import REGION, ZONE, Object, affinity, list_of
from bed.program import Environment, Result, run
from bed.stuck_pods import DRIVER, REGION_NAME, A, B
from fakes.ec2 import Ec2

HOST = "kubernetes.io/hostname"
NODES = [
    objects.node("a1", A, REGION_NAME, {"pool": "old", "age": "9"}),
    objects.node("a2", A, REGION_NAME, {"pool": "new", "age": "1"}),
    objects.node("b1", B, REGION_NAME, {"pool": "old", "age": "7", "spot": ""}),
]
DELETE = {"persistentVolumeReclaimPolicy": "Delete"}


def placed(
    name: str,
    source: Object,
    zone: str = A,
    claim: str | None = None,
    phase: str | None = None,
    **spec: Any,
) -> Object:
    """`claim` is "namespace/name"."""
    spec = {"nodeAffinity": affinity({ZONE: zone})} | spec
    volume = objects.pv(name, source, {ZONE: zone, REGION: REGION_NAME}, **spec)
    volume["metadata"]["uid"] = f"uid-{name}"
    if claim:
        volume["spec"]["claimRef"] = dict(zip(("namespace", "name"), claim.split("/"), strict=True))
    return volume | {"status": {"phase": phase or ("Bound" if claim else "Available")}}


def on_host(node: str, claim: str = "shop/c") -> Object:
    return placed(node, {"local": {"path": "/mnt"}}, A, claim, nodeAffinity=affinity({HOST: node}))


def with_metadata(stored: Object, **metadata: Any) -> Object:
    return stored | {"metadata": stored["metadata"] | metadata}


def ebs_csi(handle: str) -> Object:
    return objects.csi(DRIVER, handle)


def audit(
    items: Sequence[Object],
    *flags: str,
    ec2: Ec2 | None = None,
    env: Environment | None = None,
    expect: int | None = 1,
    nodes: Sequence[Object] = NODES,
) -> Result:
    if ec2:
        flags, env = (*flags, "--cloud-provider=aws"), ec2.environment() | (env or {})
    document = list_of(*nodes, *items)
    return run("audit", "-f-", *flags, stdin=document, env=env, expect=expect)


def report(items: Sequence[Object], *flags: str, **options: Any) -> Object:
    return audit(items, "-ojson", *flags, **options).json()


def found(items: Sequence[Object], *flags: str, **options: Any) -> set[tuple[str, str, str]]:
    findings = report(items, *flags, **options)["findings"]
    return {(each["pv"], each["code"], each["severity"]) for each in findings}


def with_code(code: str, items: Sequence[Object], *flags: str, **options: Any) -> dict[str, Object]:
    findings = report(items, *flags, **{"expect": None} | options)["findings"]
    return {each["pv"]: each for each in findings if each["code"] == code}
