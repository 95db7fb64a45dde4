"""The base of every fake: a loopback HTTP(S) server with a request log and scripted faults."""

import contextlib
import http.client
import json
import socket
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from bed.certificates import Certificate
from bed.http import Stream


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # the path and query as sent
    headers: Message
    body: bytes
    client_port: int  # tells connections apart
    arrived: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Response:
    """A `body` that is neither bytes nor text is sent as JSON; a Stream, as it comes."""

    status: int = 200
    body: Any = b""
    headers: Mapping[str, str] = field(default_factory=dict)


def api_error(status: int, code: str, message: str) -> Response:
    return Response(status, {"error": {"code": code, "message": message}})


@dataclass(frozen=True)
class Fault:
    """What goes wrong with one request."""

    status: int | None = None  # answer with this, `body` and `headers` instead
    body: Any = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    retry_after: int | str | None = None
    delay: float = 0  # seconds before the answer
    hang: bool = False  # no answer until `heal`; then the connection closes
    drop: bool = False  # close the connection without an answer
    cut_off: bool = False  # close it halfway through the body
    garbage: bool = False  # answer 200 with bytes in no format


@dataclass
class _Script:
    fault: Fault
    times: int | None
    when: Callable[[Request], object] | None


class FakeServer:
    """Override `handle`, and use as a context manager or through `start` and `stop`.

    `handle` runs on one thread per connection. An exception in it fails the test at `stop`.
    If it returns None, the connection closes without an answer.
    """

    def __init__(
        self, certificate: Certificate | None = None, require_client: bool = False
    ) -> None:
        self.certificate = certificate
        self.requests: list[Request] = []
        self._context = certificate.server_context(require_client) if certificate else None
        self._lock = threading.Lock()
        self._scripts: list[_Script] = []
        self._healed = threading.Event()
        self._connections: set[socket.socket] = set()
        self._errors: list[str] = []
        self._listener = _Listener(self)
        self._thread = threading.Thread(
            target=self._listener.serve_forever, args=(0.02,), daemon=True
        )
        self.port: int = self._listener.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"

    def handle(self, request: Request) -> Response | None:
        return Response(404)

    def fail(
        self,
        fault: Fault,
        times: int | None = None,
        when: Callable[[Request], object] | None = None,
    ) -> None:
        """Spoils the next `times` requests that `when` accepts; by default all, until `heal`."""
        with self._lock:
            self._scripts.append(_Script(fault, times, when))

    def heal(self) -> None:
        """Forgets every fault and ends the requests that hang."""
        with self._lock:
            self._scripts.clear()
            self._healed.set()
            self._healed = threading.Event()

    def start(self) -> Self:
        if not self._thread.is_alive():
            self._thread.start()
        return self

    def stop(self) -> None:
        if self._thread.is_alive():
            self._listener.shutdown()
        self._listener.server_close()
        self.heal()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        assert not self._errors, f"{type(self).__name__} failed:\n{self._errors[0]}"

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _record(self, request: Request) -> tuple[Fault, threading.Event]:
        with self._lock:
            self.requests.append(request)
            for script in self._scripts:
                if script.times != 0 and (not script.when or script.when(request)):
                    if script.times:
                        script.times -= 1
                    return script.fault, self._healed
            return Fault(), self._healed

    def _respond(self, request: Request, fault: Fault) -> Response | None:
        if fault.garbage:
            return Response(200, b"\x00\xff<{not a reply\xfe" * 8)
        if fault.status:
            wait = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
            return Response(fault.status, fault.body, {**fault.headers, **wait})
        try:
            return self.handle(request)
        except Exception:
            self._errors.append(traceback.format_exc())
            return Response(500, self._errors[-1])


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, fake: FakeServer) -> None:
        self.fake = fake
        super().__init__(("127.0.0.1", 0), _Handler)

    def finish_request(self, connection: socket.socket, client: tuple[str, int]) -> None:
        # A client may hang up or refuse our certificate; its test judges that.
        with contextlib.suppress(OSError):
            if self.fake._context:
                connection = self.fake._context.wrap_socket(connection, server_side=True)
            self.fake._connections.add(connection)
            try:
                _Handler(connection, client, self)
            finally:
                self.fake._connections.discard(connection)
                connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        fault, healed = self.server.fake._record(request)
        healed.wait(None if fault.hang else fault.delay)
        if fault.hang or fault.drop or not (response := self.server.fake._respond(request, fault)):
            self.close_connection = True
        elif isinstance(response.body, Stream):
            self._pass_on(response)
        else:
            self._send(response, fault.cut_off)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_CONNECT = _serve

    def _pass_on(self, response: Response) -> None:
        self.close_connection = True
        self.send_response_only(response.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with contextlib.suppress(http.client.HTTPException):
            for line in response.body:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
            self.wfile.write(b"0\r\n\r\n")

    def _send(self, response: Response, cut_off: bool) -> None:
        body, headers = response.body, dict(response.headers)
        if not isinstance(body, bytes | str):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, str):
            body = body.encode()
        headers.setdefault("Content-Length", str(len(body)))
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if cut_off:
            body = body[: len(body) // 2]
            self.close_connection = True
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Silent: `FakeServer.requests` is the log."""
