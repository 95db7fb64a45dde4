"""Replies from an API server that are very large."""

import json

import pytest

from bed.program import run
from fakes.server import FakeServer, Response

MIB = 1 << 20
EMPTY = b'{"metadata": {"resourceVersion": "1"}, "items": []}'


class Api(FakeServer):
    """Every list is empty. A request for nodes gets `nodes`, and a watch of them `event`."""

    nodes = Response(200, EMPTY)
    event = b""

    def handle(self, request):
        about_nodes = request.path == "/api/v1/nodes"
        if "watch" in request.query:
            return Response(200, self.event if about_nodes else b"")
        return self.nodes if about_nodes else Response(200, EMPTY)


@pytest.fixture
def api(tmp_path):
    with Api() as server:
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server.url}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        server.flag = f"--kubeconfig={tmp_path / 'config'}"
        yield server


@pytest.mark.parametrize(
    ("status", "mebibytes", "header_count", "cause"),
    [
        (200, 127, 120, ""),
        (200, 200, 0, "a page of /api/v1/nodes is larger than the limit of 128 MiB"),
        (500, 31, 0, "answered 500"),
        (500, 100, 0, "larger than the limit of 32 MiB"),
        (200, 0, 2000, "larger than the limit of 128 KiB for headers"),
    ],
)
def test_size_of_a_reply(api, status, mebibytes, header_count, cause):
    headers = {f"Header-{number}": "x" * 1024 for number in range(header_count)}
    api.nodes = Response(status, EMPTY.replace(b"[", b"[".ljust(mebibytes * MIB)), headers)
    assert cause in run("audit", api.flag, expect=2 if cause else 0).stderr


def test_size_of_a_watch_event(api, serve):
    bookmark = b'{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "2"}}}'
    api.event = bookmark.ljust(16 * MIB) + b"\n"
    replica = serve(api.flag, "--controller=false")

    def resumed():
        return any(each.query.get("resourceVersion") == "2" for each in api.requests)

    replica.wait_until(resumed, "a watch from the bookmark")
    api.event = bookmark.ljust(64 * MIB) + b"\n"
    replica.wait_for_log("a watch event is larger than the limit of 16 MiB")
    assert replica.status.answers("/healthz")
