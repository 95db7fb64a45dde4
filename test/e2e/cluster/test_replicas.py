"""Every replica admits; one reconciles."""

import signal

import pytest

from bed.objects import pinned_zones
from bed.wait import wait_for
from bed.world import QUICK_LEASE
from fakes.server import Fault

pytestmark = [pytest.mark.api_only, pytest.mark.tsan]


def holder(cluster):
    return cluster.get("Lease", "pv-labeler")["spec"].get("holderIdentity")


def wait_leading(replica):
    wait_for(lambda: replica.metric("pv_labeler_leader") == 1, "it to lead")


def writes(replica):
    return replica.metric("pv_labeler_volume_writes_total")


def test_the_lease_passes_on_at_sigterm(world):
    first = world.start("--leader-elect-lease-duration=10m")
    wait_leading(first)
    second = world.start(*QUICK_LEASE)
    assert all(each.admit(world.volume("new")).get("patch") for each in (first, second))
    world.cluster.create(world.volume("one"))
    world.cluster.wait("pv", "one", pinned_zones)
    assert (holder(world.cluster), writes(second)) == (first.name, 0)

    assert first.stop() == 0
    world.cluster.create(world.volume("two"))
    world.cluster.wait("pv", "two", pinned_zones)
    assert holder(world.cluster) == second.name


def test_a_leader_that_was_frozen_writes_nothing_on_waking(world):
    first = world.start(*QUICK_LEASE)
    wait_leading(first)
    world.ec2.fail(Fault(delay=600))
    world.cluster.create(world.volume("contested"))
    wait_for(lambda: world.ec2.calls, "the look-up")
    first.signal(signal.SIGSTOP)
    try:
        world.ec2.heal()
        rival = world.serve(f"--kubeconfig={world.cluster.kubeconfig}", *QUICK_LEASE)
        wait_leading(rival)
    finally:
        first.signal(signal.SIGCONT)
    wait_for(lambda: first.metric("pv_labeler_leader") == 0, "it to step down")
    assert not pinned_zones(world.cluster.get("pv", "contested"))

    # The rival has no provider, so only the first can do this, once it leads again.
    rival.kill()
    world.cluster.wait("pv", "contested", pinned_zones)
