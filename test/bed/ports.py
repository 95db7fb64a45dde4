"""Loopback ports that parallel test runs do not take from each other."""

import collections
import functools
import random
import socket

# Below the kernel's range for outgoing connections, so that a port stays free over a restart.
_RANGE = range(15000, 32000)
_random = random.SystemRandom()
# A port is claimed by holding an abstract socket named after it.
_claims: collections.deque[socket.socket] = collections.deque()
_CLAIMS_KEPT = 256


def free_port() -> int:
    while True:
        port = _random.choice(_RANGE)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0pv-labeler-test-port-{port}")
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _CLAIMS_KEPT:
            _claims.popleft().close()
        return port


@functools.cache
def _bound_socket() -> socket.socket:
    bound = socket.socket()
    bound.bind(("127.0.0.1", 0))
    return bound


def closed_port() -> int:
    """A port that refuses connections: this process owns it and never listens."""
    return _bound_socket().getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
