"""A stand-in for kube-proxy: spreads the connections to one address over loopback ports."""

import contextlib
import itertools
import select
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Sequence
from typing import Self


class ServiceProxy(socketserver.ThreadingTCPServer):
    """`backends` is asked for each new connection; an open one stays with its backend."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, address: tuple[str, int], backends: Callable[[], Sequence[int]]) -> None:
        super().__init__(address, socketserver.BaseRequestHandler)
        self._backends = backends
        self._turns = itertools.count()
        self._silent_until = self._reset_at = 0.0

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def cut(self, also_new_for: float = 0) -> None:
        """Open connections go silent for good, and never close; so do new ones for a while."""
        self._silent_until = time.monotonic() + also_new_for

    def reset(self) -> None:
        """Closes the connections that were cut."""
        self._reset_at = time.monotonic()

    def finish_request(self, client: socket.socket, _: object) -> None:
        opened = time.monotonic()
        if ports := self._backends():
            address = ("127.0.0.1", ports[next(self._turns) % len(ports)])
            with contextlib.suppress(OSError), socket.create_connection(address) as backend:
                _relay(client, backend, lambda: opened < self._silent_until)
                while opened < self._silent_until and self._reset_at < opened:
                    if select.select([client], [], [], 0.1)[0] and not client.recv(65536):
                        break


def _relay(client: socket.socket, backend: socket.socket, is_cut: Callable[[], bool]) -> None:
    peers = {client: backend, backend: client}
    for end in peers:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select(list(peers), [], [])[0]:
            if is_cut() or not (data := source.recv(65536)):
                return
            peers[source].sendall(data)
