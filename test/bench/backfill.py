"""How the controller labels the PVs that already exist."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bed import objects, vsphere
from bed.control_plane import ControlPlane
from bed.kube import path_of
from bed.objects import REGION, ZONE, Object
from bed.program import Serve, run
from bed.vcsim import Vcsim
from bed.wait import wait_for
from bed.world import REGION_NAME, A, add_zonal_nodes
from bench import load
from bench.load import Samples
from bench.report import Row
from bench.rig import Rig, ebs_pvs
from fakes.azure import Azure
from fakes.gce import Gce
from fakes.openstack import OpenStack
from fakes.server import FakeServer
from fakes.vcenter import Vcenter

PVS, VOLUMES = 10_000, 12_000
UNLIMITED = "--kube-api-qps=0"


def wait_for_pass(replica: Serve, pvs: int) -> None:
    def done() -> bool:
        return replica.metric("pv_labeler_volume_writes_total", result="ok") >= pvs

    wait_for(done, "the backfill", 1800, 0.1)


def _bare_loop() -> float:
    """PVs a second, with the patch that we would send."""
    with Rig() as rig:
        cluster = rig.cluster()
        pvs = list(ebs_pvs(rig.ec2(PVS)[1]))
        load.create(cluster, pvs).all_good()
        added = {"pv-labeler/added": f"{REGION},{ZONE}"}
        patch = {
            "metadata": {"labels": {REGION: REGION_NAME, ZONE: A}, "annotations": added},
            "spec": {"nodeAffinity": objects.affinity({REGION: REGION_NAME, ZONE: A})},
        }
        requests = (("PATCH", path_of("pv", each["metadata"]["name"]), patch) for each in pvs)
        return load.send_to(cluster, requests).all_good().rate


def backfill() -> list[Row]:
    bare = _bare_loop()
    with Rig() as rig:
        ec2, ids = rig.ec2(VOLUMES)
        cluster = rig.cluster()
        add_zonal_nodes(cluster)
        load.create(cluster, ebs_pvs(ids[:PVS])).all_good()
        began = time.monotonic()
        first = rig.serve_aws(cluster, ec2, UNLIMITED)
        wait_for_pass(first, PVS)
        ours = PVS / (time.monotonic() - began)
        first.stop()
        second = rig.serve_aws(cluster, ec2, UNLIMITED)
        second.wait_for_log(f"checked all {PVS} PVs")
        again = second.metric("pv_labeler_volume_writes_total")
    return [
        Row(
            "Backfill of 10,000 PVs",
            "0.8 of a bare PATCH loop; no write on a second pass",
            f"{ours:.0f} PV/s, {ours / bare:.2f} of its {bare:.0f}; {again:.0f} writes",
            ours >= 0.8 * bare and not again,
            {"pv-labeler": ours, "Bare PATCH loop": bare},
        )
    ]


def priority() -> list[Row]:
    with Rig() as rig:
        ec2, ids = rig.ec2(VOLUMES + 6000)
        cluster = rig.cluster()
        add_zonal_nodes(cluster)
        load.create(cluster, ebs_pvs(ids[:VOLUMES])).all_good()
        replica = rig.serve_aws(cluster, ec2, UNLIMITED)
        rig.route(cluster, replica.webhook_port)
        # Every third PV has the same volume, which tells the cloud's share from the backfill's.
        new_ids = ids[VOLUMES:]
        new_ids[2::3] = [new_ids[0]] * len(new_ids[2::3])
        samples = _create_during_backfill(cluster, replica, new_ids)
    ours, nothing, cached = (samples.lane(index, 3).latency_ms(0.99) for index in range(3))
    measured = (
        f"p99 {ours:.0f} ms, {ours / nothing:.2f} times its {nothing:.0f} ms; "
        f"with the answer cached, {cached / nothing:.2f} times"
    )
    target = "p99 within twice a do-nothing webhook's"
    return [Row("Creating PVs during a backfill", target, measured, ours <= 2 * nothing)]


def _create_during_backfill(cluster: ControlPlane, replica: Serve, ids: Sequence[str]) -> Samples:
    samples = load.create(cluster, ebs_pvs(ids, ["ours", "nothing", "ours"], "new"), 4, seconds=10)
    written = replica.metric("pv_labeler_volume_writes_total")
    assert 0 < written < VOLUMES, "the backfill did not last as long as the measurement"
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
    ec2, ids = rig.ec2(VOLUMES)
    return Cloud(ec2, ["--cloud-provider=aws"], list(map(objects.ebs, ids)), ec2.environment())


def _oauth_cloud(rig: Rig, kind: type[Gce] | type[Azure]) -> Cloud:
    fake = rig.enter_context(kind(latency=0.03))
    sources = [source for source, _ in fake.add_volumes(VOLUMES)]
    return Cloud(fake, fake.flags(rig.folder), sources, fake.environment())


def _openstack(rig: Rig) -> Cloud:
    fake = rig.enter_context(OpenStack(latency=0.03))
    (rig.folder / "cloud.conf").write_text(fake.config())
    flags = ["--cloud-provider=openstack", f"--cloud-config={rig.folder / 'cloud.conf'}"]
    sources = [{"cinder": {"volumeID": each}} for each in fake.add_volumes(VOLUMES, ["az-1"])]
    return Cloud(fake, flags, sources, site=("az-1", fake.region))


def _vsphere(rig: Rig, cns: bool, volumes: int = VOLUMES) -> Cloud:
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
        chosen = random.Random(1).sample(cloud.sources, PVS)
        load.create(
            cluster, (objects.pv(f"pv-{n}", each) for n, each in enumerate(chosen))
        ).all_good()
        flags = [*cloud.flags, f"--kubeconfig={cluster.kubeconfig}", UNLIMITED]
        result = run("serve", "--once", *flags, env=cloud.env, expect=0, timeout=900)
        assert f"{PVS} PVs have their topology" in result.stderr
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
            "vSphere CNS": lambda rig: _vsphere(rig, cns=True),
            "vSphere vmdk": lambda rig: _vsphere(rig, cns=False),
        },
    }
    rows = []
    for most, clouds in groups.items():
        counts = {name: _calls_in_backfill(make) for name, make in clouds.items()}
        measured = "; ".join(f"{name} {count}" for name, count in counts.items())
        met = max(counts.values()) <= most
        rows.append(Row("Cloud calls in that backfill", f"at most {most}", measured, met))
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
