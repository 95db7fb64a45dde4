"""What a hold does to other claims, on the real binder and scheduler. Every pod prefers zone A."""

import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bed import objects
from bed.holds import (
    BETA_CLASS,
    SELECTED_NODE,
    create_hidden,
    hold_annotations,
    is_bindable,
    is_hidden,
)
from bed.kube import ApiError
from bed.objects import annotations_of, pinned_zones
from bed.wait import wait_for
from bed.world import A, B, C, add_zonal_nodes, is_held
from fakes.ec2 import DENIED

PROVISIONER = "volume.kubernetes.io/storage-provisioner"
NUDGED = "pv-labeler/volume-released-at"
BINDER_PERIOD = 15
MANY = int(os.environ.get("PVL_HELD_VOLUMES", 150))


def placed_pods(cluster):
    pods = cluster.items("Pod")
    return {p["metadata"]["name"]: p["spec"]["nodeName"] for p in pods if "nodeName" in p["spec"]}


def create_pod(cluster, name):
    cluster.create(objects.pod(name, name, prefer_zone=A))


def test_a_mistyped_pv_keeps_at_most_one_claim_waiting(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()
    for mode in ("immediate", "wffc"):
        cluster.create(objects.storage_class(mode, wait=mode == "wffc"))
        typo = world.volume(mode, hidden=True, storageClassName=mode, capacity={"storage": "10Gi"})
        assert is_held(cluster.create(typo))
        for name in (f"{mode}-{index}" for index in range(3)):
            cluster.create(
                world.volume(name, C, storageClassName=mode, capacity={"storage": "20Gi"})
            )
            cluster.wait_phase("pv", name, "Available")
        for name in (f"{mode}-{index}" for index in range(3)):
            cluster.create(objects.claim(name, storageClassName=mode))
            create_pod(cluster, name)

    wait_for(lambda: len(placed_pods(cluster)) == 5, "all pods but one to be placed")
    assert set(placed_pods(cluster).values()) == {C}
    waiting = cluster.get("pv", "immediate")["spec"]["claimRef"]["name"]
    assert waiting not in placed_pods(cluster)

    world.reveal()
    assert cluster.wait_scheduled(waiting) == B
    assert not hold_annotations(cluster.wait("pv", "wffc", pinned_zones))
    cluster.create(objects.claim("late", storageClassName="wffc"))
    create_pod(cluster, "late")
    assert cluster.wait_scheduled("late") == B


def test_a_mistyped_pv_keeps_no_other_claim_from_its_provisioner(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()
    for mode in ("immediate", "wffc"):
        cluster.create(objects.storage_class(mode, "example.com/fresh", wait=mode == "wffc"))
        cluster.create(world.volume(mode, hidden=True, storageClassName=mode))
        cluster.wait_phase("pv", mode, "Available")
        for name in (f"{mode}-{index}" for index in range(3)):
            cluster.create(objects.claim(name, storageClassName=mode))
            create_pod(cluster, name)

    def handed_over():
        return sum(PROVISIONER in annotations_of(each) for each in cluster.items("pvc"))

    wait_for(lambda: handed_over() == 5, "all claims but one to reach the provisioner")
    assert not placed_pods(cluster)


def test_a_claim_with_a_chosen_node_cannot_take_a_held_pv_by_name(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.create(objects.storage_class("wffc", "example.com/fresh", wait=True))
    leader = world.install()
    for name in ("unhidden", "new"):
        cluster.create(objects.claim(name, storageClassName="wffc"))
        create_pod(cluster, name)
        cluster.wait("pvc", name, lambda each: SELECTED_NODE in annotations_of(each))

    def name_pv(name):
        refused = binder_refusals(cluster)
        cluster.patch("pvc", name, {"spec": {"volumeName": name}})
        wait_for(lambda: binder_refusals(cluster) > refused, "the binder to be refused")
        assert not is_bindable(cluster.get("pv", name))

    for name in ("unhidden", "new"):
        cluster.create(world.volume(name, hidden=True, storageClassName="wffc"))
        cluster.wait_phase("pv", name, "Available")
    name_pv("new")
    cluster.wait("pv", "unhidden", is_hidden)
    leader.stop()
    name_pv("unhidden")
    assert not placed_pods(cluster)
    assert not [each for each in cluster.items("pv") if "claimRef" in each["spec"]]


def test_hiding_takes_no_disk_from_a_claim_that_selects_it_or_during_an_outage(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()

    def select(name):
        selector = {"matchLabels": {"for": name}}
        cluster.create(objects.claim(name, storageClassName=name, selector=selector))
        create_pod(cluster, name)

    for name in ("early", "late", "unclaimed"):
        cluster.create(objects.storage_class(name, "example.com/fresh", wait=True))
        cluster.create(world.volume(name, hidden=True, storageClassName=name, labels={"for": name}))
        cluster.wait_phase("pv", name, "Available")
    select("early")
    for name in ("late", "unclaimed"):
        cluster.wait("pv", name, is_hidden)
    assert not is_hidden(cluster.get("pv", "early"))
    select("late")
    cluster.wait("pv", "late", lambda each: not is_hidden(each))
    world.ec2.fail(DENIED)
    assert is_held(cluster.wait("pv", "unclaimed", lambda each: not is_hidden(each)))
    assert SELECTED_NODE not in annotations_of(cluster.get("pvc", "early"))

    world.run("release", "--all")
    cluster.kubectl("annotate", "pvc", "late", f"{SELECTED_NODE}-")  # the manual's way back
    for name in ("early", "late"):
        assert cluster.wait_phase("pvc", name, "Bound")["spec"]["volumeName"] == name


def binder_refusals(cluster):
    """How many writes of PVs the API server has refused as invalid."""
    wanted = ('code="422"', 'resource="persistentvolumes"', 'verb="PUT"')
    return sum(
        float(line.rpartition(" ")[2])
        for line in cluster.http.request("GET", "/metrics").text.splitlines()
        if line.startswith("apiserver_request_total{") and all(each in line for each in wanted)
    )


@pytest.mark.long
def test_many_held_pvs_with_claims_leave_the_binder_its_requests(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.create(objects.storage_class("wffc", wait=True))
    world.install("--kube-api-qps=500")

    def create(index):
        class_name = ("immediate", "wffc")[index % 2]
        shape = ("unreserved", "reserved", "named")[index % 3]
        name = f"{shape}-{class_name}-{index}"
        own = {"for": name}  # or a claim that the binder sees before its PV could take another
        volume = world.volume(name, hidden=True, labels=own, storageClassName=class_name)
        claim = objects.claim(name, storageClassName=class_name, selector={"matchLabels": own})
        if shape == "reserved":
            volume["spec"]["claimRef"] = objects.claim_ref(claim)
        elif shape == "named":
            claim["spec"]["volumeName"] = name
        assert is_held(cluster.create(volume))
        cluster.create(claim)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(create, range(MANY)))

    def frozen():
        waiting = (each for each in cluster.items("pv") if each["status"]["phase"] != "Bound")
        names = (each["metadata"]["name"] for each in waiting if not is_hidden(each))
        # Those stay in sight of the claims that select them, which the binder leaves to their pods.
        return [name for name in names if not name.startswith("unreserved-wffc")]

    # The binder takes them one by one, at whatever pace the machine allows, but must never stall.
    while left := frozen():
        wait_for(lambda: len(frozen()) < len(left), f"one of {left} to be bound or hidden", 60, 3)
    # Only now, since at that rate that many claims can take minutes to bind.
    cluster.start_controllers(default_rate_limit=True)
    refused, started, slowest = binder_refusals(cluster), time.monotonic(), 0.0
    for name in (f"bystander-{index}" for index in itertools.count()):
        cluster.create(world.volume(name, storageClassName=name))
        cluster.wait_phase("pv", name, "Available")
        asked = time.monotonic()
        cluster.create(objects.claim(name, storageClassName=name))
        cluster.wait_phase("pvc", name, "Bound")
        slowest = max(slowest, time.monotonic() - asked)
        if time.monotonic() > started + BINDER_PERIOD + 2:
            break
    print(f"the slowest unrelated claim was bound in {slowest:.2f} s")
    # The reserved PVs were refused until the leader had checked their claims.
    assert binder_refusals(cluster) == refused > 0


def test_of_many_reserved_pvs_only_those_with_a_safe_claim_are_bound(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.create(objects.storage_class("wffc", "example.com/fresh", wait=True))
    world.install()

    def reserve(name, class_name="wffc"):
        reference = {"namespace": "default", "name": name}
        cluster.create(
            world.volume(name, hidden=True, storageClassName=class_name, claimRef=reference)
        )

    def claim(name):
        cluster.create(objects.claim(name, storageClassName="wffc"))

    claim("provisioning")
    create_pod(cluster, "provisioning")
    cluster.wait("pvc", "provisioning", lambda each: SELECTED_NODE in annotations_of(each))
    reserve("provisioning")
    reserve("other-class", "")
    claim("other-class")
    reserve("no-claim")
    safe = [f"safe-{index}" for index in range(24)]
    for name in safe:
        reserve(name)
    for name in safe:
        cluster.wait_phase("pv", name, "Available")
    for name in safe:
        claim(name)
        create_pod(cluster, name)

    for name in safe:
        cluster.wait_phase("pvc", name, "Bound")
    for name in ("provisioning", "other-class", "no-claim"):
        volume = cluster.get("pv", name)
        assert not is_bindable(volume) and "uid" not in volume["spec"]["claimRef"]
    assert not placed_pods(cluster)
    world.reveal()
    assert {cluster.wait_scheduled(name) for name in safe} == {B}


def test_a_scheduler_that_finds_a_held_pv_half_bound_places_no_pod(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.create(objects.storage_class("wffc", wait=True))
    world.install()
    reference = objects.claim_ref(cluster.create(objects.claim("db", storageClassName="wffc")))
    binder = cluster.processes["kube-controller-manager"]
    binder.signal(signal.SIGSTOP)
    try:
        cluster.create(world.volume("db", hidden=True, storageClassName="wffc", claimRef=reference))
        create_pod(cluster, "db")
        cluster.wait("Pod", "db", lambda pod: "is held until" in str(pod["status"]), timeout=20)
    finally:
        binder.signal(signal.SIGCONT)
    cluster.wait("Pod", "db", lambda pod: "no available volume zone" in str(pod["status"]))
    world.reveal()
    assert cluster.wait_scheduled("db") == B


def test_nothing_held_is_bound_while_a_node_has_no_topology_label(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    cluster.create(objects.storage_class("dynamic", "example.com/fresh"))
    leader = world.install()
    for name in ("dynamic", "static"):
        cluster.create(world.volume(name, hidden=True, storageClassName=name))
    for name in ("dynamic", "static"):
        cluster.wait("pv", name, is_bindable)
    create_hidden(world, "younger")  # so the others are old enough to be hidden
    cluster.add_node("bare")
    for name in ("dynamic", "static"):
        assert not is_hidden(cluster.wait("pv", name, lambda each: not is_bindable(each)))
    leader.stop()
    world.install()  # to which the node is not new
    cluster.wait("pv", "static", is_hidden)
    for name in ("dynamic", "static"):
        cluster.create(objects.claim(name, storageClassName=name))
        create_pod(cluster, name)
        assert "unbound" in cluster.wait_unschedulable(name)
    assert not is_bindable(cluster.create(world.volume("new", hidden=True)))

    world.reveal()
    assert [cluster.wait_scheduled(name) for name in ("dynamic", "static")] == [B, B]
    assert cluster.get("pvc", "dynamic")["spec"]["volumeName"] == "dynamic"


@pytest.mark.api_only
@pytest.mark.parametrize("by", ["controller", "command"])
def test_a_release_touches_no_claim_that_is_with_a_provisioner(world, by):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    replica = world.install()
    claims = {
        "a-scheduled": {SELECTED_NODE: A},
        "b-handed-over": {PROVISIONER: "example.com/fresh"},
        "c-restored": {SELECTED_NODE: A, PROVISIONER: "example.com/fresh"},
        "d-waiting": {},  # the last, by name and by release
    }
    for name, annotations in claims.items():
        claim = objects.claim(name, annotations=annotations)
        if name == "c-restored":
            claim["spec"]["volumeName"] = name
        cluster.create(claim)
        cluster.create(world.volume(name, hidden=True, claimRef=objects.claim_ref(claim)))
    before = cluster.items("pvc")[:2]
    if by == "command":
        replica.stop()
        world.run("release", "--all")
    else:
        for names in (list(claims)[:2], list(claims)[2:]):
            for name in names:
                source = cluster.get("pv", name)["spec"]["awsElasticBlockStore"]
                world.ec2.hidden.remove(source["volumeID"])
            for name in names:
                cluster.wait("pv", name, pinned_zones)
    for name in ("c-restored", "d-waiting"):
        cluster.wait("pvc", name, lambda each: NUDGED in annotations_of(each))
    assert cluster.items("pvc")[:2] == before


@pytest.mark.api_only
def test_only_the_binder_may_bind_and_only_the_claim_that_was_checked(world):
    cluster = world.cluster
    world.install("--controller=false", "--on-failure=hold")
    account = objects.resource(
        "v1", "ServiceAccount", "persistent-volume-binder", namespace="kube-system"
    )
    cluster.try_create(account)
    binder = cluster.client(
        cluster.service_account_token("persistent-volume-binder", "kube-system")
    )
    reference = {"namespace": "default", "name": "db"}

    def bind(client, name, version):
        volume = cluster.get("pv", name)
        volume["spec"]["claimRef"] = reference | {"uid": "1", "resourceVersion": version}
        client.replace(volume)

    for name, mark, claim_ref in (("free", "true", None), ("reserved", "7", reference)):
        cluster.create(world.volume(name, hidden=True, claimRef=claim_ref))
        with pytest.raises(ApiError, match="is held until"):
            bind(binder, name, "7")
        annotation = f"pv-labeler/bindable={mark}"
        cluster.kubectl("annotate", "--field-manager=pv-labeler", "pv", name, annotation)
        with pytest.raises(ApiError, match="is held until"):
            bind(cluster, name, "7")
    with pytest.raises(ApiError, match="is held until"):
        bind(binder, "reserved", "8")
    bind(binder, "reserved", "7")
    bind(binder, "free", "8")


def test_a_hidden_pv_is_explained_and_an_own_class_annotation_is_never_replaced(world):
    cluster = world.cluster
    add_zonal_nodes(cluster)
    world.install()
    own = {BETA_CLASS: "db"}
    cluster.create(world.volume("own", hidden=True, annotations=own, accessModes=["ReadOnlyMany"]))
    create_hidden(world, "db")
    assert annotations_of(cluster.get("pv", "own"))[BETA_CLASS] == "db"

    stored = cluster.get("pv", "db")
    manifest = objects.pv("db", {}) | {"spec": stored["spec"]}
    assert hold_annotations(cluster.replace(manifest)) == hold_annotations(stored)
    cluster.create(objects.claim("db", storageClassName="db"))
    create_pod(cluster, "db")
    cluster.wait_unschedulable("db")
    assert "PV db is held" in world.run("explain", "pod/db", expect=1).stdout

    world.reveal()
    assert cluster.wait_scheduled("db") == B
    assert annotations_of(cluster.wait("pv", "own", pinned_zones))[BETA_CLASS] == "db"
