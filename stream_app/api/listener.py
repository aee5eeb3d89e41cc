"""This module opens the socket that the API listens on."""

import errno
import socket
from ipaddress import ip_address

from reputed.errors import ReputedError
from stream_app.settings import Settings

DEFAULT_PORT = 8000
API_READY = "API ready"


def listen(settings: Settings, or_any_port: bool = False) -> socket.socket:
    """With `or_any_port`, a default port that is taken gives way to a free one."""
    host = settings.http_host
    port = settings.http_port
    try:
        family, *_, address = socket.getaddrinfo(
            host, DEFAULT_PORT if port is None else port, type=socket.SOCK_STREAM
        )[0]
        if not (settings.has_keys or ip_address(address[0]).is_loopback):
            raise ReputedError(
                f"Anyone who can reach {host} could read and write everything. "
                "Set REPUTED_READ_KEYS, REPUTED_WRITE_KEYS or REPUTED_ADMIN_KEYS."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and or_any_port and port is None:
            return listen(settings.model_copy(update={"http_port": 0}))
        raise ReputedError(
            f"Cannot listen on {host!r}: {error.strerror}. Check --http-host and --http-port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
