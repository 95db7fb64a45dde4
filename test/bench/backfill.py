"""How the controller labels the PVs that already exist."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bed import objects, vsphere
from bed.control_plane import ControlPlane
from bed.kube import path_of
from bed.objects import REGION, ZONE, Object, name_of
from bed.program import Serve, run
from bed.vcsim import Vcsim
from bed.wait import wait_for
from bed.world import REGION_NAME, A
from bench import load
from bench.load import Samples
from bench.report import Row
from bench.rig import Rig, ebs_pvs
from bench.runs import Spread, interleaved, repeated, size
from fakes.azure import Azure
from fakes.ec2 import Ec2
from fakes.gce import Gce
from fakes.openstack import OpenStack
from fakes.server import FakeServer
from fakes.vcenter import Vcenter

UNLIMITED = "--kube-api-qps=0"


def _pvs() -> int:
    return size(10_000, 200)


def _volumes() -> int:
    return _pvs() * 12 // 10


def _written(replica: Serve) -> float:
    return replica.metric("pv_labeler_volume_writes_total", result="ok")


def wait_for_pass(replica: Serve, pvs: int) -> None:
    """Asks seldom until the end is near, since asking takes CPU from what is measured."""
    deadline = time.monotonic() + 60 + pvs / 20
    while (left := pvs - _written(replica)) > 0:
        assert time.monotonic() < deadline, f"the backfill has {left:.0f} PVs left"
        time.sleep(min(max(left / 3000, 0.02), 2))


def _await_loading(cluster: ControlPlane, pvs: int) -> None:
    """Until the API server has read a seed's PVs into its cache."""
    path = f"{path_of('pv')}?resourceVersion=0&labelSelector=none"
    wait_for(lambda: cluster.http.request("GET", path).ok, "the API server's cache")
    listed = cluster.call("GET", f"{path_of('pv')}?limit=1")
    assert listed["metadata"]["remainingItemCount"] == pvs - 1


def _bare_loop(seed: Path, ids: Sequence[str]) -> float:
    """PVs a second, with the patch that we would send."""
    with Rig() as rig:
        cluster = rig.cluster(seed=seed)
        _await_loading(cluster, len(ids))
        added = {"pv-labeler/added": f"{REGION},{ZONE}"}
        patch = {
            "metadata": {"labels": {REGION: REGION_NAME, ZONE: A}, "annotations": added},
            "spec": {"nodeAffinity": objects.affinity({REGION: REGION_NAME, ZONE: A})},
        }
        requests = (("PATCH", path_of("pv", name_of(each)), patch) for each in ebs_pvs(ids))
        return load.send_to(cluster, requests).all_good().rate


def _our_pass(seed: Path, ec2: Ec2, second_writes: list[float]) -> float:
    """PVs a second. The first call also adds the writes of a second pass to the list."""
    with Rig() as rig:
        cluster = rig.cluster(seed=seed)
        _await_loading(cluster, _pvs())
        began = time.monotonic()
        first = rig.serve_aws(cluster, ec2, UNLIMITED)
        wait_for_pass(first, _pvs())
        rate = _pvs() / (time.monotonic() - began)
        first.stop()
        if not second_writes:
            second = rig.serve_aws(cluster, ec2, UNLIMITED)
            second.wait_for_log(f"checked all {_pvs()} PVs")
            second_writes.append(second.metric("pv_labeler_volume_writes_total"))
        return rate


def backfill() -> list[Row]:
    again: list[float] = []
    with Rig() as rig:
        ec2, ids = rig.ec2(_volumes())
        seed = rig.seed(ebs_pvs(ids[: _pvs()]))
        ways = {
            "bare": lambda: _bare_loop(seed, ids[: _pvs()]),
            "ours": lambda: _our_pass(seed, ec2, again),
        }
        bare, ours = map(Spread, interleaved(ways).values())
    return [
        Row(
            f"Backfill of {_pvs():,} PVs",
            "0.9 of a bare PATCH loop; no write on a second pass",
            f"{ours / bare:.2f}: {ours.median:.0f} PV/s against {bare.median:.0f}; "
            f"{again[0]:.0f} writes",
            (ours / bare).median >= 0.9 and not again[0],
            {"pv-labeler": ours.median, "Bare PATCH loop": bare.median},
        )
    ]


def priority() -> list[Row]:
    old = size(12_000, 3000)
    with Rig() as rig:
        ec2, ids = rig.ec2(old + 6000)
        seed = rig.seed(ebs_pvs(ids[:old]))
        # Every third PV has the same volume, which tells the cloud's share from the backfill's.
        new_ids = ids[old:]
        new_ids[2::3] = [new_ids[0]] * len(new_ids[2::3])
        runs = repeated(lambda: _create_during_backfill(seed, old, ec2, new_ids))
    ours, nothing, cached = (
        Spread(each.lane(lane, 3).latency_ms(0.99) for each in runs) for lane in range(3)
    )
    measured = (
        f"{ours / nothing:.2f} times: {ours.median:.0f} ms against {nothing.median:.0f}; "
        f"with the answer cached, {cached / nothing:.2f}"
    )
    target = "p99 within twice a do-nothing webhook's"
    return [Row("Creating PVs during a backfill", target, measured, (ours / nothing).median <= 2)]


def _create_during_backfill(seed: Path, old: int, ec2: Ec2, ids: Sequence[str]) -> Samples:
    with Rig() as rig:
        cluster = rig.cluster(seed=seed)
        _await_loading(cluster, old)
        replica = rig.serve_aws(cluster, ec2, UNLIMITED)
        rig.route(cluster, replica.webhook_port)
        wait_for(lambda: _written(replica), "the backfill to begin", interval=0.05)
        pvs = ebs_pvs(ids, ["ours", "nothing", "ours"], "new")
        samples = load.create(cluster, pvs, 4, seconds=size(7, 1))
        assert _written(replica) < old, "the backfill did not last as long as the measurement"
        assert not replica.metric("pv_labeler_admissions_total", result="held")
        return samples.all_good()


@dataclass
class Cloud:
    server: FakeServer
    flags: list[str]
    sources: list[Object]
    env: Mapping[str, str] = field(default_factory=dict)
    site: Sequence[str] = ()  # the zone and region of a node, where one must carry them


def _aws(rig: Rig) -> Cloud:
    ec2, ids = rig.ec2(_volumes())
    return Cloud(ec2, ["--cloud-provider=aws"], list(map(objects.ebs, ids)), ec2.environment())


def _oauth_cloud(rig: Rig, kind: type[Gce] | type[Azure]) -> Cloud:
    fake = rig.enter_context(kind(latency=0.03))
    sources = [source for source, _ in fake.add_volumes(_volumes())]
    return Cloud(fake, fake.flags(rig.folder), sources, fake.environment())


def _openstack(rig: Rig) -> Cloud:
    fake = rig.enter_context(OpenStack(latency=0.03))
    (rig.folder / "cloud.conf").write_text(fake.config())
    flags = ["--cloud-provider=openstack", f"--cloud-config={rig.folder / 'cloud.conf'}"]
    sources = [{"cinder": {"volumeID": each}} for each in fake.add_volumes(_volumes(), ["az-1"])]
    return Cloud(fake, flags, sources, site=("az-1", fake.region))


def _vsphere(rig: Rig, cns: bool, volumes: int) -> Cloud:
    simulator = rig.enter_context(Vcsim(rig.folder))
    simulator.add(**vsphere.INVENTORY)
    if cns:
        ids = simulator.add(cns={"ds-host": volumes})["cns"]["ds-host"]
    else:
        files = [f"kubevols/{index}.vmdk" for index in range(volumes)]
        simulator.add(datastores={"big": ["DC0_C1_H1"]}, files=files)
        ids = [f"[big] {name}" for name in files]
    vcenter = rig.enter_context(Vcenter(simulator, rig.certificate))
    flags = vsphere.config_flags(rig.folder, vsphere.section(vcenter) + vsphere.LABELS)
    return Cloud(vcenter, flags, list(map(vsphere.source, ids)), site=("zone-c", "region-1"))


def _calls_in_backfill(make_cloud: Callable[[Rig], Cloud]) -> int:
    """Logins included."""
    with Rig() as rig:
        cloud, cluster = make_cloud(rig), rig.cluster()
        if cloud.site:
            cluster.add_node("node", *cloud.site)
        chosen = random.Random(1).sample(cloud.sources, _pvs())
        load.create(
            cluster, (objects.pv(f"pv-{n}", each) for n, each in enumerate(chosen))
        ).all_good()
        flags = [*cloud.flags, f"--kubeconfig={cluster.kubeconfig}", UNLIMITED]
        result = run("serve", "--once", *flags, env=cloud.env, expect=0, timeout=900)
        assert f"{_pvs()} PVs have their topology" in result.stderr
        return len(cloud.server.requests)


def calls() -> list[Row]:
    groups: dict[int, dict[str, Callable[[Rig], Cloud]]] = {
        100: {
            "AWS": _aws,
            "GCE": lambda rig: _oauth_cloud(rig, Gce),
            "Azure": lambda rig: _oauth_cloud(rig, Azure),
            "OpenStack": _openstack,
        },
        500: {
            "vSphere CNS": lambda rig: _vsphere(rig, True, _volumes()),
            "vSphere vmdk": lambda rig: _vsphere(rig, False, _volumes()),
        },
    }
    rows = []
    for most, clouds in groups.items():
        counts = {name: _calls_in_backfill(make) for name, make in clouds.items()}
        measured = "; ".join(f"{name} {count}" for name, count in counts.items())
        met = max(counts.values()) <= most
        work = f"Cloud calls in a backfill of {_pvs():,} PVs"
        rows.append(Row(work, f"at most {most}", measured, met))
    return rows


def vsphere_admission() -> list[Row]:
    per_pv = {}
    for name, cns in {"CNS": True, "vmdk": False}.items():
        with Rig() as rig:
            cloud = _vsphere(rig, cns, 101)
            replica = rig.serve(*cloud.flags, "--controller=false")
            replica.wait_ready()
            first, *others = (objects.pv("new", source) for source in cloud.sources)
            assert replica.admit(first)["patch"]
            warm = len(cloud.server.requests)
            assert all(replica.admit(each)["patch"] for each in others)
            per_pv[name] = (len(cloud.server.requests) - warm) / len(others)
    measured = "; ".join(f"{name} {count:.2f}" for name, count in per_pv.items())
    return [Row("vSphere admission, warm", "2 calls per PV", measured, max(per_pv.values()) <= 2)]
