"""The Lease and Events, as the real API server stores them."""

import signal

import pytest

from bed import objects
from bed.wait import wait_for

pytestmark = [pytest.mark.api_only, pytest.mark.tsan, pytest.mark.xdist_group("kube")]

QUICK = (
    "--leader-elect-lease-duration=3s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=200ms",
)


def held_by(cluster, replica):
    def holds(lease):
        return lease["spec"].get("holderIdentity") == replica.name

    return cluster.wait("Lease", "pv-labeler", holds)


def test_a_frozen_leader_is_replaced_and_steps_down(cluster, serve):
    first = serve("--kubeconfig", cluster.kubeconfig, *QUICK)
    before = held_by(cluster, first)["spec"]
    cluster.patch("Lease", "pv-labeler", {"metadata": {"labels": {"team": "storage"}}})
    first.signal(signal.SIGSTOP)
    try:
        second = serve("--kubeconfig", cluster.kubeconfig, *QUICK)
        taken = held_by(cluster, second)
    finally:
        first.signal(signal.SIGCONT)
    assert taken["spec"]["leaseTransitions"] == before["leaseTransitions"] + 1
    assert taken["spec"]["acquireTime"] > before["renewTime"]
    assert taken["metadata"]["labels"] == {"team": "storage"}
    first.wait_for_log(f"{first.name} stopped leading")

    second.kill()
    held_by(cluster, first)


def test_sigterm_hands_over_without_waiting_for_expiry(cluster, serve):
    flags = ("--leader-elect-lease-duration=1h", "--leader-elect-retry-period=200ms")
    first = serve("--kubeconfig", cluster.kubeconfig, *flags)
    held_by(cluster, first)
    second = serve("--kubeconfig", cluster.kubeconfig, *flags)
    second.wait_for_log(f"the leader is {first.name}")
    assert first.stop() == 0
    held_by(cluster, second)
    messages = {event["message"] for event in cluster.events("Lease", "pv-labeler")}
    assert {f"{first.name} became leader", f"{first.name} stopped leading"} <= messages


def test_a_repeated_event_is_counted(cluster, serve):
    replica = serve("--kubeconfig", cluster.kubeconfig, *QUICK)
    held_by(cluster, replica)
    usurper = {"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 1}}
    uid = cluster.patch("Lease", "pv-labeler", usurper)["metadata"]["uid"]

    def repeated():
        events = cluster.events("Lease", "pv-labeler", "LeaderElection")
        return [each for each in events if each["count"] > 1 and "became" in each["message"]]

    (event,) = wait_for(repeated, "a counted Event")
    assert event["involvedObject"]["uid"] == uid
    assert (event["type"], event["source"]) == ("Normal", {"component": "pv-labeler"})


def test_a_backfill_does_not_flood_the_cluster_with_events(cluster, serve):
    cluster.add_node("one", "rack-a", "east")
    pinned = objects.affinity({objects.ZONE: "rack-a"})
    for number in range(160):
        cluster.create(objects.pv(f"pv-{number}", objects.nfs("filer"), nodeAffinity=pinned))
    replica = serve("--kubeconfig", cluster.kubeconfig, "--kube-api-qps=0", "--leader-elect=false")
    wait_for(lambda: not cluster.items("pv", labelSelector=f"!{objects.ZONE}"), "the backfill")
    wait_for(lambda: replica.metric("pv_labeler_events_total", outcome="sent") >= 100, "Events")
    assert replica.stop() == 0
    assert len(cluster.items("Event", fieldSelector="reason=Labelled")) < 160
