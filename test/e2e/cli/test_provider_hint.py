"""Run without the provider that the PVs call for, a command names it."""

import pytest

from bed.objects import csi, ebs, list_of, pv
from bed.program import run

VOLUMES = [
    pv("a", ebs("vol-1")),
    pv("b", csi("ebs.csi.aws.com", "vol-2")),
    pv("c", csi("csi.hetzner.cloud", "1")),
    pv("d", csi("nfs.example.com", "share")),
]
DUMP = list_of(*VOLUMES)


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        (["audit"], "aws,hetzner"),
        (["label"], "aws,hetzner"),
        (["explain", "pv/c"], "hetzner"),
        (["audit", "--cloud-provider=aws"], "hetzner"),
    ],
)
def test_the_provider_is_named(command, wanted):
    result = run(*command, "-f-", stdin=DUMP)
    assert f"--cloud-provider={wanted}\n" in result.stdout + result.stderr


def test_none_is_named_for_a_driver_that_has_none():
    result = run("audit", "-f-", stdin=VOLUMES[-1])
    assert "nfs.example.com" in result.stdout and "--cloud-provider=" not in result.stdout


@pytest.mark.parametrize(
    ("operand", "words"),
    [
        ("vol-1=shop/data", "--cloud-provider=aws\n"),
        ("projects/p/zones/z/disks/d", "--cloud-provider=gce\n"),
        ("/SUBSCRIPTIONS/s/resourceGroups/g", "--cloud-provider=azure\n"),
        ("--tag=a=b", "--cloud-provider with one of aws, azure, digitalocean, gce, "),
    ],
)
def test_import_goes_by_the_ids(operand, words):
    assert words in run("import", operand, expect=2).stderr
