"""What the vSphere tests share: an inventory, configuration, and ways to ask about volumes."""

import base64
import re
import tempfile
from pathlib import Path
from typing import Any

from bed.cases import load_cases
from bed.objects import Object, csi, list_of, pv
from bed.program import Result, Serve, run
from bed.vcsim import Vcsim
from fakes.vcenter import Vcenter

DRIVER = "csi.vsphere.vmware.com"
LABELS = "[Labels]\nzone = k8s-zone\nregion = k8s-region\n"
NO_SUCH_DISK = "11111111-2222-3333-4444-555555555555"
# ds-a is in zone-a, ds-b in zone-b, ds-host in zone-c, ds-shared in a and b, ds-untagged in none.
INVENTORY = load_cases("vsphere")[0]["cloud_state"]
# With a region of its own, this host keeps its zone-c against its cluster's zone-b.
INVENTORY["tags"]["k8s-region"]["DC0_C1_H1"] = "region-1"
ON_DS_A = "[ds-a] k/d.vmdk"


def source(volume_id: str) -> Object:
    """A CSI source. Its handle may be a .vmdk's path, as the driver's are after migration."""
    return csi(DRIVER, volume_id)


def in_tree(path: str) -> Object:
    return {"vsphereVolume": {"volumePath": path}}


def section(server: Vcenter | Vcsim, name: str = "127.0.0.1", **settings: object | None) -> str:
    """A vCenter's INI section. Write a key's hyphens as underscores; None leaves it out."""
    defaults = {
        "server": None if name == "127.0.0.1" else "127.0.0.1",
        "port": server.port,
        "user": server.user,
        "password": server.password,
        "ca_file": server.certificate.ca_file,
    }
    lines = (
        f'{key.replace("_", "-")} = "{value}"\n'
        for key, value in (defaults | settings).items()
        if value is not None
    )
    return f'[VirtualCenter "{name}"]\n{"".join(lines)}'


def config_flags(folder: Path, config: str) -> list[str]:
    path = Path(tempfile.mkdtemp(dir=folder)) / "vsphere.conf"
    path.write_text(config)
    return ["--cloud-provider=vsphere", f"--cloud-config={path}"]


def pv_list(*volumes: str | Object) -> Object:
    """PVs named pv-0, pv-1 and so on, given by their ids or sources."""
    items = [
        pv(f"pv-{index}", source(each) if isinstance(each, str) else each)
        for index, each in enumerate(volumes)
    ]
    return list_of(*items)


def label(flags: list[str], *volumes: str | Object, **options: Any) -> Result:
    return run("label", "-f", "-", "-o", "json", *flags, stdin=pv_list(*volumes), **options)


def zones_named(result: Result) -> list[list[str]]:
    """The zones in each PV's messages: with no nodes to check, an in-tree PV gets nothing else."""
    lines = result.stderr.splitlines()
    said = (
        " ".join(line for line in lines if f" {each['metadata']['name']}: " in line)
        for each in result.json()["items"]
    )
    return [sorted(set(re.findall(r"\bzone-[a-z]\b", each))) for each in said]


def admit(replica: Serve, volume_id: str, timeout: str = "10s") -> str:
    """The zone that the webhook labels a new PV with, or else the message that refuses it."""
    response = replica.admit(pv("new", source(volume_id)), timeout=timeout)
    if not response["allowed"]:
        return response["status"]["message"]
    patch = base64.b64decode(response["patch"]).decode()
    return re.search(r'"(zone-[\w-]+)"', patch)[1]
