"""What users get: the build without sanitizers, and the image made from it."""

import functools
import json
import subprocess
from pathlib import Path

from bed import ROOT
from bed.kubelet import Image


def shell(*command: object, cwd: Path | None = None, umask: int = -1) -> str:
    """Runs a build tool, which must succeed, and returns its output."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, umask=umask, capture_output=True, text=True)
    assert done.returncode == 0, f"{words}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


@functools.cache
def release_build() -> Path:
    build = ROOT / "build"
    assert (build / "pv-labeler.1").exists(), "these tests need the plain build: run ./dev build"
    return build


def unpacked_image(folder: Path) -> Image:
    """Builds the OCI image as `./dev image` does, and unpacks it as a runtime would."""
    reference = shell(ROOT / "packaging" / "image.sh", release_build(), folder / "layout").strip()
    bundle = folder / "bundle"
    shell("umoci", "unpack", "--rootless", "--image", reference.removeprefix("oci:"), bundle)

    def blob(descriptor: dict[str, str]) -> dict:
        path = folder / "layout" / "blobs" / descriptor["digest"].replace(":", "/")
        return json.loads(path.read_text())

    (manifest,) = json.loads((folder / "layout" / "index.json").read_text())["manifests"]
    config = blob(blob(manifest)["config"])["config"]
    return Image(bundle / "rootfs", tuple(config["Entrypoint"]), int(config["User"].split(":")[0]))
