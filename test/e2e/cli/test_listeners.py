"""The webhook's and the metrics' ports: certificate files, client certificates, unruly clients."""

import contextlib
import http.client
import resource
import socket
import ssl

import pytest

from bed import objects
from bed.certificates import Authority
from bed.http import HttpClient
from bed.program import admission_review, run
from bed.wait import wait_for

pytestmark = pytest.mark.tsan

VOLUME = objects.pv("pv", objects.nfs("filer"))
ALONE = "--controller=false"


def admits(replica, context):
    """On a new connection."""
    try:
        client = HttpClient(replica.webhook_url, context)
        return client.request("POST", "/admit", admission_review(VOLUME)).ok
    except (OSError, http.client.HTTPException):
        return False


def presenting(trusted, own):
    context = trusted.client_context()
    context.load_cert_chain(own.cert_file, own.key_file)
    return context


def test_certificate_files_are_followed_through_a_swapped_link(serve, tmp_path):
    old, new = (Authority(tmp_path).issue() for _ in range(2))
    mount = tmp_path / "data"
    mount.symlink_to(old.cert_file.parent)
    files = (f"--tls-cert-file={mount}/tls.crt", f"--tls-private-key-file={mount}/tls.key")
    replica = serve(ALONE, *files, tls=False, certificate=old)
    assert replica.admit(VOLUME)["allowed"]

    old.cert_file.write_bytes(new.cert_file.read_bytes())
    replica.wait_for_log("tls.key is not the key of")
    assert admits(replica, old.client_context())

    (tmp_path / "link").symlink_to(new.cert_file.parent)
    (tmp_path / "link").replace(mount)
    wait_for(lambda: admits(replica, new.client_context()), "the new certificate")
    assert not admits(replica, old.client_context())
    assert replica.admit(VOLUME)["allowed"]  # on the connection from before


def test_certificate_files_as_people_save_them(serve, authority):
    issued = authority.issue()
    for path in (issued.cert_file, issued.key_file):
        path.write_text(path.read_text() + "\n# the end", encoding="utf-8-sig", newline="\r\n")
    assert serve(ALONE, certificate=issued).admit(VOLUME)["allowed"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "holds no PEM certificate"), ("#" * (8 << 20), "larger than the limit of 1 MiB")],
    ids=["empty", "oversized"],
)
def test_a_bad_certificate_file_stops_the_start(tmp_path, certificate, content, cause):
    (tmp_path / "bad.crt").write_text(content)
    files = (
        f"--tls-cert-file={tmp_path}/bad.crt",
        f"--tls-private-key-file={certificate.key_file}",
    )
    addresses = ("--webhook-address=127.0.0.1:0", "--metrics-address=")
    message = run("serve", ALONE, *files, *addresses, expect=2).stderr
    assert "bad.crt" in message and cause in message


def test_client_certificates_are_checked_against_a_file_that_can_change(
    serve, tmp_path, certificate
):
    first, second = (Authority(tmp_path).issue() for _ in range(2))
    replica = serve(ALONE, f"--tls-client-ca-file={first.ca_file}")
    assert admits(replica, presenting(certificate, first))
    assert not admits(replica, presenting(certificate, second))
    assert not admits(replica, certificate.client_context())

    first.ca_file.write_bytes(second.ca_file.read_bytes())
    wait_for(lambda: admits(replica, presenting(certificate, second)), "the new authority")
    assert not admits(replica, presenting(certificate, first))


@pytest.fixture
def dial():
    """Opens connections that stay open until the end of the test."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as sockets:

        def connect(port, first_bytes=b"", context=None):
            client = socket.create_connection(("127.0.0.1", port), timeout=60)
            if context:
                client = context.wrap_socket(client, server_hostname="127.0.0.1")
            sockets.enter_context(client)
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                client.sendall(first_bytes)

        yield connect


def dropped(replica, limit):
    return replica.metric("pv_labeler_connections_dropped_total", limit=limit)


def test_idle_and_slow_clients_on_both_ports_do_not_starve_admission(serve, dial, certificate):
    replica = serve(ALONE)
    assert replica.admit(VOLUME)["allowed"]
    for number in range(1200):
        dial(replica.webhook_port, b"\x16\x03\x01" * (number % 2))  # the start of a handshake
        dial(replica.metrics_port, b"GET /metrics HT" * (number % 2))
        if number % 200 == 0:
            assert admits(replica, certificate.client_context())
    assert replica.admit(VOLUME)["allowed"]
    assert admits(replica, certificate.client_context())
    assert replica.status.answers("/healthz")
    assert dropped(replica, "connections") >= 2 * (1200 - 512)


def test_unfinished_uploads_are_dropped_to_bound_memory(serve, dial, certificate):
    replica = serve(ALONE)
    unfinished = b"POST /admit HTTP/1.1\r\nContent-Length: 7000000\r\n\r\n" + b" " * 6_000_000
    for _ in range(12):
        dial(replica.webhook_port, unfinished, certificate.client_context())
    wait_for(lambda: dropped(replica, "bytes") >= 12 - 5, "all but 32 MiB to be dropped")
    assert admits(replica, certificate.client_context())


def test_running_out_of_descriptors_passes(serve, dial, certificate):
    replica = serve(ALONE)
    resource.prlimit(replica.pid, resource.RLIMIT_NOFILE, (64, 4096))
    for _ in range(100):
        dial(replica.webhook_port)
    replica.wait_for_log("cannot accept connections")
    resource.prlimit(replica.pid, resource.RLIMIT_NOFILE, (4096, 4096))
    assert admits(replica, certificate.client_context())
