"""Limits on files, flags and PVs: taken at the limit, and refused far past it in little memory."""

import json
import os

import pytest

from bed import objects
from bed.program import run
from bed.release import run_capped

MIB = 1 << 20
CAP_MIB = 96


def pv_with(source=None, **spec):
    return json.dumps(objects.pv("pv", source or objects.nfs("filer"), **spec))


def pinned(*terms):
    return pv_with(nodeAffinity=objects.affinity(*terms))


def words(count):
    return [f"w{number}" for number in range(count)]


def copies_by_alias(count):
    """Each copy weighs 1,000 bytes of text and 48 of its own."""
    return f"kind: Other\napiVersion: v1\na: &a {'x' * 1000}\nb: [{'*a,' * count}]\n"


# What is counted: the manifest for a count, the limit, a count far past it, the refusal.
MANIFESTS = {
    "terms": (lambda n: pinned(*[{"a": "b"}] * n), 256, 20_000, "the limit is 256"),
    "expressions": (lambda n: pinned(dict.fromkeys(words(n), "b")), 256, 20_000, "limit is 256"),
    "values": (lambda n: pinned({"a": words(n)}), 10_000, 200_000, "the limit of 10000"),
    "id": (lambda n: pv_with(objects.csi("d", "x" * n)), 4096, 4 * MIB, "limit of 4096 bytes"),
    "depth": (
        lambda n: f"kind: Other\napiVersion: v1\na: {'[' * (n - 1)}{']' * (n - 1)}\n",
        100,
        2 * MIB,
        "limit of 100 levels",
    ),
    "aliases": (copies_by_alias, 15_000, 1_000_000, "too many values or aliases"),
    "directives": (
        lambda n: "".join(f"%TAG !{each}! t\n" for each in words(n)) + "---\n" + pv_with(),
        1000,
        200_000,
        "limit of 1000 %TAG",
    ),
}


@pytest.mark.parametrize(("make", "most", "far", "refusal"), MANIFESTS.values(), ids=MANIFESTS)
def test_manifest(make, most, far, refusal):
    command = ("label", "-f-")
    run(*command, stdin=make(most), expect=0)
    run_capped(CAP_MIB, *command, stdin=make(most), expect=0)
    result = run_capped(CAP_MIB, *command, stdin=make(far))
    assert result.returncode > 0 and refusal in result.stderr


def test_the_cap_bites():
    with pytest.raises(AssertionError, match="out of memory"):
        run_capped(16, "label", "-f-", stdin=" " * 16 * MIB)


def test_a_manifest_without_end_is_refused():
    result = run_capped(1100, "audit", "-f/dev/zero", expect=2)
    assert "larger than the limit of 1024 MiB" in result.stderr


@pytest.mark.parametrize(
    ("flag", "most", "refusal"),
    [("--cloud-burst", 1_000_000, "from 0 to 1000000"), ("--workers", 256, "takes 1 to 256")],
)
def test_number_in_a_flag(fake_api, flag, most, refusal):
    command = ("serve", "--once", fake_api.flag)
    run(*command, f"{flag}={most}", expect=0)
    for number in (most + 1, most * 1000):
        assert refusal in run_capped(CAP_MIB, *command, f"{flag}={number}", expect=2).stderr


def test_tls_validity(fake_api, serve):
    flags = (fake_api.flag, "--tls-secret=tls", "--tls-dns-name=localhost")
    century, longer = (f"--tls-validity={years * 365 * 24}h" for years in (100, 250))
    replica = serve(*flags, century, tls=False, wait=False)
    replica.wait_until(lambda: any("/secrets" in each.path for each in fake_api.requests), "it ran")
    replica = serve(*flags, longer, tls=False, wait=False)
    assert replica.wait() == 2 and "between 5s and 100 years" in replica.log


def test_size_of_a_tls_file(serve, authority):
    issued = authority.issue()
    issued.cert_file.write_text(issued.cert_file.read_text().ljust(MIB, "#"))
    replica = serve("--controller=false", certificate=issued)
    os.truncate(issued.cert_file, 8 << 30)
    replica.wait_for_log("larger than the limit of 1 MiB")
    assert replica.admit(json.loads(pv_with()))["allowed"]
