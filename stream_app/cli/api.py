"""`reputed api` serves the HTTP API and the dashboard."""

import contextlib
import logging
import socket
from argparse import Namespace

import uvicorn

from stream_app.api.app import create_app
from stream_app.api.listener import API_READY, listen, url_of
from stream_app.codec.decode import decode
from stream_app.codec.layouts import RATINGS
from stream_app.codec.stamps import Stamps
from stream_app.logs import start_logging
from stream_app.settings import Settings

log = logging.getLogger(__name__)


def run(arguments: Namespace, settings: Settings) -> None:
    start_logging(settings)
    listener = socket.socket(fileno=arguments.socket) if arguments.socket else listen(settings)
    # This compiles the scanner, or loads it, before a request has to wait for that.
    rating = b'{"user_id": "u", "service_id": "s", "score": 1}'
    decode(RATINGS, [rating], Stamps.in_turn([1]), settings)
    app = create_app(settings, lambda: log.info("%s at %s", API_READY, url_of(listener)))
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=10,
        # httptools takes headers of any size.
        http="h11",
        h11_max_incomplete_event_size=1024 * 1024,
    )
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
