"""The cloud behind the CSI stand-ins. Each disk and snapshot is a file."""

import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bed.kube import KubeClient
from bed.objects import disk_id


@dataclass
class Quirks:
    """How the stand-ins treat the claims of one namespace. A test may change these at any time."""

    lag: float = 0  # seconds by which the provisioner's view of their PVs is behind
    zone: str = ""  # disks are made here, whichever zone is preferred
    lose_reply: bool = False  # to a PV's creation, which is repeated as soon as the PV is gone
    retry_after: float = float("inf")  # or after so many seconds
    silent: bool = False  # the Event ProvisioningSucceeded never comes
    hold_creation: bool = False  # the disk exists, but the call that made it does not return
    hold_snapshot: bool = False  # the snapshot is cut, but not ready
    hold_resize: bool = False
    creation_error: str = ""
    snapshot_error: str = ""


class Storage:
    def __init__(self, parent: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="disks-", dir=parent))
        self.disks: dict[str, Collection[str]] = {}  # the zones of each `objects.disk_id`
        self.sizes: dict[str, str] = {}  # of those that were provisioned
        self.snapshots: set[str] = set()
        self.quirks: dict[str, Quirks] = defaultdict(Quirks)  # by namespace
        self.new_id: Callable[[str], str] = lambda zone: f"vol-{secrets.token_hex(9)[1:]}"
        self._namespaces: dict[str, str] = {}  # for whose claim a disk or snapshot was made
        self._secrets: dict[str, str] = {}

    def file(self, disk_or_snapshot: str) -> Path:
        return self.folder / quote(disk_or_snapshot, safe="")

    def create(self, namespace: str, zone: str, size: str, snapshot: str, secret: str) -> str:
        """A disk made with a `secret` can be deleted only with it."""
        disk = self.new_id(zone)
        self.file(disk).write_bytes(self.file(snapshot).read_bytes() if snapshot else b"")
        self._namespaces[disk], self._secrets[disk] = namespace, secret
        self.disks[disk], self.sizes[disk] = [zone], size
        return disk

    def delete(self, disk: str, secret: str) -> bool:
        if disk in self.disks and self._secrets.get(disk, "") not in ("", secret):
            return False
        self.file(disk).unlink(missing_ok=True)  # first, as tests wait for `disks`
        self.disks.pop(disk, None)
        return True

    def take_snapshot(self, namespace: str, disk: str) -> str:
        snapshot = f"snap-{secrets.token_hex(8)}"
        self.file(disk).touch()  # one that a test only named is blank
        shutil.copyfile(self.file(disk), self.file(snapshot))
        self._namespaces[snapshot] = namespace
        self.snapshots.add(snapshot)
        return snapshot

    def delete_snapshot(self, snapshot: str) -> None:
        self.snapshots.discard(snapshot)
        self.file(snapshot).unlink(missing_ok=True)

    def made_for(self, namespace: str) -> set[str]:
        """The disks and snapshots that were made for its claims, and still exist."""
        existing = self.snapshots.union(self.disks)
        return {each for each in existing if self._namespaces.get(each) == namespace}

    def leaks(self, cluster: KubeClient, namespace: str) -> set[str]:
        """Those of `made_for` that no PV or VolumeSnapshot leads to."""
        made = self.made_for(namespace)
        for snapshot in cluster.items("VolumeSnapshot", namespace):
            name = snapshot.get("status", {}).get("boundVolumeSnapshotContentName")
            if content := name and cluster.find("VolumeSnapshotContent", name):
                made.discard(content.get("status", {}).get("snapshotHandle"))
        return made - {disk_id(each) for each in cluster.items("pv")}
