"""Google's and Microsoft's own descriptions of their disk APIs. No SDK client is ever loaded."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from bed.tools import cached, conda_environment, debroot

AZURE_API_VERSION = "2022-07-02"
_GOOGLE_CLIENT = "google-api-python-client=2.193.0"
_SITE = "usr/lib/python3/dist-packages"

# Empty modules stand in for the packages' own __init__, which would import the clients.
_ROUND_TRIP = f"""
import importlib, json, sys, types
for name in ("azure.mgmt.compute", "azure.mgmt.compute.v{AZURE_API_VERSION.replace("-", "_")}"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [sys.argv[1] + "/" + name.replace(".", "/")]
model = getattr(importlib.import_module(name + ".models"), sys.argv[2])
json.dump(model.deserialize(json.load(sys.stdin)).serialize(keep_readonly=True), sys.stdout)
"""


def compute_discovery() -> Any:
    """The discovery document of Compute Engine v1."""

    def keep_document(folder: Path) -> None:
        prefix = conda_environment("google-api-python-client", "--no-deps", _GOOGLE_CLIENT)
        folder.mkdir()
        shutil.copy(next(prefix.rglob("compute.v1.json")), folder)
        shutil.rmtree(prefix)

    return json.loads((cached("schemas/gce", keep_document) / "compute.v1.json").read_text())


def discovery_mismatches(document: Any, schema: Any, value: Any, path: str = "") -> list[str]:
    """Where `value` has a member, type or enum value that the schema does not."""
    schema = document["schemas"][schema["$ref"]] if "$ref" in schema else schema
    if not isinstance(value, {"object": dict, "array": list, "string": str}[schema["type"]]):
        return [f"{path} is no {schema['type']}"]
    if isinstance(value, str):
        return [] if value in schema.get("enum", [value]) else [f"{path} cannot be {value}"]
    found = []
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        other = schema.get("additionalProperties") or schema.get("items")
        if member := schema.get("properties", {}).get(key, other):
            found += discovery_mismatches(document, member, item, f"{path}/{key}")
        else:
            found.append(f"{path}/{key} is unknown")
    return found


def azure_round_trip(model: str, value: Any) -> Any:
    """`value` read into that model of the Azure SDK and written again, without what it lacks."""
    members = ["core", "mgmt/compute/_serialization.py"]
    members.append(f"mgmt/compute/v{AZURE_API_VERSION.replace('-', '_')}/models")
    # The package unpacks to 600 MiB; the models need under 2 MiB of it.
    paths = [f"./{_SITE}/azure/{member}" for member in members]
    site = debroot("azure-models", "python3-azure", only=paths) / _SITE
    command = [sys.executable, "-B", "-c", _ROUND_TRIP, site, model]
    done = subprocess.run(
        command,
        input=json.dumps(value),
        env={"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
