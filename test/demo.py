"""`./dev demo`: the problem and the cure, on a real control plane with an emulated EC2."""

import contextlib
import difflib
import signal
import sys
import tempfile
from pathlib import Path

from bed import ROOT, objects
from bed.control_plane import ControlPlane
from bed.moto import Moto
from bed.program import Serve, run
from bed.tools import MissingToolError, tool

SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "moto")
REGION = Moto.region
DISK_ZONE, OTHER_ZONE = f"{REGION}b", f"{REGION}a"


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def label_examples() -> None:
    heading("Labelling manifests needs no cluster.")
    manifest = "examples/volumes.yaml"
    args = f"label --cloud-provider static --cloud-config examples/inventory.yaml -f {manifest}"
    print(f"$ build/bin/pv-labeler {args}")
    labelled = run(*args.split(), cwd=ROOT, expect=0).stdout
    for line in difflib.ndiff((ROOT / manifest).read_text().splitlines(), labelled.splitlines()):
        print(line)


def start_pod(cluster: ControlPlane, moto: Moto, name: str) -> str:
    """Makes a disk, a PV for it and a pod that uses it, and returns the pod's zone."""
    disk = moto.create_volume(DISK_ZONE)
    print(f"The disk {disk} is in {DISK_ZONE}. Its pod would rather run in {OTHER_ZONE}.")
    cluster.create_bound(objects.pv(name, objects.csi("ebs.csi.aws.com", disk)), name)
    cluster.create(objects.pod(name, name, prefer_zone=OTHER_ZONE))
    node = cluster.get("Node", cluster.wait_scheduled(name))
    zone = objects.labels_of(node)[objects.ZONE]

    show = f"get pv {name} --label-columns {objects.ZONE}"
    header, row = cluster.kubectl(*show.split()).stdout.splitlines()
    print(f"$ kubectl {show}")
    for line in (header, row):
        print(f"{line[: header.index('CAPACITY')]}...   {line[header.index('ZONE') :]}")
    verdict = "beside its disk" if zone == DISK_ZONE else "where its disk can never attach"
    print(f"The scheduler put the pod in {zone}, {verdict}.")
    return zone


def compare_schedules(folder: Path) -> bool:
    with contextlib.ExitStack() as running:
        cluster = running.enter_context(ControlPlane(folder))
        moto = running.enter_context(Moto(folder))
        cluster.start_controllers()
        for letter in "abc":
            cluster.add_node(f"node-{letter}", REGION + letter, REGION)

        heading("Without pv-labeler:")
        before = start_pod(cluster, moto, "before")

        heading("With pv-labeler serve --cloud-provider aws:")
        flags = ("--cloud-provider=aws", f"--kubeconfig={cluster.kubeconfig}")
        serve = running.enter_context(Serve(folder, *flags, env=moto.environment()))
        serve.wait_ready()
        cluster.register_webhook(serve)
        after = start_pod(cluster, moto, "after")
        return (before, after) == (OTHER_ZONE, DISK_ZONE)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    label_examples()
    heading("Starting etcd, Kubernetes and moto, an EC2 emulator, on loopback.")
    try:
        for server in SERVERS:
            tool(server)
    except MissingToolError:
        print("For the rest of the demo, install micromamba, mamba or conda, or put these on PATH:")
        print(" ".join(SERVERS).replace("moto", "moto_server"))
        return 0
    with tempfile.TemporaryDirectory(prefix="pv-labeler-demo-") as folder:
        return 0 if compare_schedules(Path(folder)) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
