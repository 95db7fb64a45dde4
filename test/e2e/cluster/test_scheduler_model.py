"""Holds `explain`'s verdicts against the real scheduler's, on generated PVs and nodes.

Each pod has a spread constraint that no node meets. That filter comes after the volume filters, so
the scheduler's refusal counts the nodes that each of those turned away, and those that passed.
"""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bed import objects
from bed.objects import BETA_REGION, BETA_ZONE, REGION, ZONE
from bed.program import run
from bed.wait import wait_for

SEED = 6
MIXES, POOLS, NODES_PER_POOL = 240, 6, 7
ZONES = ["us-east1-a", "us-east1-b", "us-east1-c"]
REGIONS = ["us-east1"] * 5 + ["us-west1"]
DRIVER_KEYS = {
    "ebs.csi.aws.com": "topology.ebs.csi.aws.com/zone",
    "pd.csi.storage.gke.io": "topology.gke.io/zone",
    "cinder.csi.openstack.org": "topology.cinder.csi.openstack.org/zone",
    "disk.csi.azure.com": "topology.disk.csi.azure.com/zone",
    "csi.vsphere.vmware.com": "topology.csi.vmware.com/zone",
}
AZURE_DISK = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d"
SOURCES = [
    *[objects.ebs("vol-1"), {"gcePersistentDisk": {"pdName": "d"}}] * 2,
    {"cinder": {"volumeID": "v"}},
    {"azureDisk": {"diskName": "d", "diskURI": AZURE_DISK, "kind": "Managed"}},
    {"vsphereVolume": {"volumePath": "[ds] d.vmdk"}},
    objects.csi("ebs.csi.aws.com", "vol-1"),
    objects.nfs("filer"),
]
VERDICTS = {
    "were unschedulable": "cordoned",
    "Pod's node affinity/selector": "pod-selector",
    "PersistentVolume's node affinity": "volume-affinity",
    "volume node affinity conflict": "volume-affinity",
    "no available volume zone": "volume-label",
    "topology spread constraints": "allowed",
}
UNMEETABLE = {"maxSkew": 1, "topologyKey": "absent", "whenUnsatisfiable": "DoNotSchedule"}


def add_node(cluster, rng, name, pool):
    zone, region = rng.choice(ZONES), rng.choice(REGIONS)
    ga, beta = {ZONE: zone, REGION: region}, {BETA_ZONE: zone, BETA_REGION: region}
    odd = ga | {BETA_ZONE: rng.choice(ZONES)}
    labels = rng.choice([ga, ga, ga, ga | beta, ga | beta, beta, {ZONE: zone}, odd, {}])
    labels |= {key: zone for key in DRIVER_KEYS.values() if rng.random() < 0.6}
    labels |= {"pool": str(pool), "rank": str(rng.randrange(4))}
    drivers = {driver: [] for driver in DRIVER_KEYS if rng.random() < 0.8}
    cluster.add_node(
        name,
        labels=labels,
        drivers=drivers if rng.random() < 0.7 else None,
        unschedulable=rng.random() < 0.1,
    )


def expression(rng):
    key = rng.choice([ZONE] * 4 + [BETA_ZONE, REGION, BETA_REGION] * 2 + [None, "rank"])
    if key == "rank":
        return {"key": key, "operator": rng.choice(["Gt", "Lt", "In"]), "values": ["2"]}
    operator = rng.choice(["In"] * 8 + ["NotIn", "Exists", "DoesNotExist"])
    built = {"key": key or rng.choice(list(DRIVER_KEYS.values())), "operator": operator}
    if key in (REGION, BETA_REGION):
        values = [rng.choice(REGIONS)]
    else:
        values = rng.sample(ZONES, rng.randint(1, 2))
    return built | {"values": values} if operator.endswith("In") else built


def term(rng):
    by_name = [{"key": "metadata.name", "operator": "In", "values": ["n0-0"]}]
    expressions = [expression(rng) for _ in range(rng.choice([0] + [1, 1, 2] * 4))]
    return {"matchExpressions": expressions, "matchFields": by_name if rng.random() < 0.08 else []}


def volume(rng, name):
    def zones():
        if rng.random() < 0.1:
            return rng.choice(["", f"{ZONES[0]}____{ZONES[1]}", f"{ZONES[0]}__us-west1-a"])
        return "__".join(rng.sample(ZONES, rng.randint(1, 2)))

    chances = {ZONE: 0.45, BETA_ZONE: 0.25, REGION: 0.3, BETA_REGION: 0.15}
    labels = {
        key: zones() if key.endswith("zone") else rng.choice(REGIONS)
        for key, chance in chances.items()
        if rng.random() < chance
    }
    terms = [term(rng) for _ in range(rng.choice([0, 0, 1, 1, 1, 2]))]
    pin = {"required": {"nodeSelectorTerms": terms}} if terms else None
    return objects.pv(name, rng.choice(SOURCES), labels, nodeAffinity=pin)


def create_all(cluster, kind, items, phase=None):
    def arrived():
        return all(each["status"].get("phase") == phase for each in cluster.items(kind))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(cluster.create, items))
    if phase:
        wait_for(arrived, f"each {kind} to be {phase}", timeout=180, interval=0.5)


def counts_of(message):
    if "could not translate" in message:
        return "untranslatable"
    reasons = re.findall(r"(\d+) node\(s\) ([^,.]+)", message.partition("preemption:")[0])
    return Counter(
        {
            verdict: int(count)
            for count, reason in reasons
            for words, verdict in VERDICTS.items()
            if words in reason
        }
    )


def scheduler_verdicts(cluster):
    """Empty until the scheduler has seen every pod's volumes."""
    verdicts = {
        pod["metadata"]["name"]: counts_of(condition["message"])
        for pod in cluster.items("Pod")
        for condition in pod["status"].get("conditions", [])
    }
    return verdicts if len(verdicts) == MIXES and all(verdicts.values()) else {}


def read_stream(text):
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        document, position = decoder.raw_decode(text, position)
        position += 1
        yield document


def test_the_model_agrees_with_the_scheduler(cluster):
    rng = random.Random(SEED)
    for pool in range(POOLS):
        for index in range(NODES_PER_POOL):
            add_node(cluster, rng, f"n{pool}-{index}", pool)
    mixes = {
        f"m{index}": [volume(rng, f"m{index}-{each}") for each in range(rng.choice([1, 1, 1, 2]))]
        for index in range(MIXES)
    }
    pods = [
        objects.pod(
            name,
            *(each["metadata"]["name"] for each in volumes),
            nodeSelector={"pool": str(rng.randrange(POOLS))},
            topologySpreadConstraints=[UNMEETABLE],
        )
        for name, volumes in mixes.items()
    ]
    volumes = sum(mixes.values(), [])
    names = [each["metadata"]["name"] for each in volumes]
    claims = [objects.claim(name, volumeName=name, storageClassName="") for name in names]
    create_all(cluster, "pv", volumes, "Available")  # else claims wait for the binder's resync
    create_all(cluster, "pvc", claims, "Bound")
    create_all(cluster, "Pod", pods)
    real = wait_for(lambda: scheduler_verdicts(cluster), "the scheduler", 180, interval=0.5)

    flags = ("-o", "json", "--kube-api-qps=0", f"--kubeconfig={cluster.kubeconfig}")
    output = run("explain", *(f"pod/{name}" for name in mixes), *flags, expect=1).stdout
    kinds_seen = Counter()
    for name, explained in zip(mixes, read_stream(output), strict=True):
        ours = Counter(node["verdict"] for node in explained["nodes"])
        kinds_seen.update(ours.keys())
        context = f"{name}: {mixes[name]}"
        assert real[name] == ("untranslatable" if ours["untranslatable"] else ours), context
        blamed = any(each["severity"] == "error" for each in explained["findings"])
        assert blamed == (not ours["allowed"]), context
    assert kinds_seen.keys() == {*VERDICTS.values(), "untranslatable"}
    assert 50 < kinds_seen["allowed"] < MIXES - 50
