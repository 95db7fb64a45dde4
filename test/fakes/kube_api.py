"""An API server with fixed replies, for sizes that would take a real one minutes to fill."""

import json
from pathlib import Path
from typing import Any

from bed.certificates import Certificate
from fakes.server import FakeServer, Request, Response


def listing(items: list[Any]) -> Response:
    return Response(200, {"metadata": {"resourceVersion": "1"}, "items": items})


class KubeApi(FakeServer):
    """A GET is answered from `replies`, by path, or else with an empty list; a watch from
    `watches`, or else with nothing. A write is echoed."""

    def __init__(self, folder: Path, certificate: Certificate | None = None, **user: str) -> None:
        super().__init__(certificate)
        self.replies: dict[str, Response] = {}
        self.watches: dict[str, bytes] = {}
        trust = {"certificate-authority-data": certificate.ca_bundle} if certificate else {}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": self.url, **trust}}],
            "users": [{"name": "u", "user": user}],
        }
        kubeconfig = folder / "kubeconfig"
        kubeconfig.write_text(json.dumps(config))
        self.flag = f"--kubeconfig={kubeconfig}"

    def add(self, resource: str, *stored: Any) -> None:
        """Lets each be fetched by name, but not listed."""
        for each in stored:
            metadata = each["metadata"]
            scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
            self.replies[f"/api/v1{scope}/{resource}/{metadata['name']}"] = Response(200, each)

    def handle(self, request: Request) -> Response:
        if request.method != "GET":
            return Response(200, request.body)
        if "watch" in request.query:
            return Response(200, self.watches.get(request.path, b""))
        return self.replies.get(request.path, listing([]))
