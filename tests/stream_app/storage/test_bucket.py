"""Checkpoints in a real S3 server, reached over a link that goes wrong."""

import http.client
import os
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pytest

from stream_app.codec.layouts import RATINGS
from stream_app.local.servers import LOOPBACK
from stream_app.settings import Settings
from stream_app.storage import bucket
from stream_app.storage.checkpoints import Checkpoints
from tests.events import frame, rating
from tests.stream_app.storage.test_checkpoints import TOPOLOGY, contents, save


@pytest.fixture
def faults(s3, monkeypatch):
    """By a part of a file's name, what happens to its next PUTs: "500" once it has landed,
    "refused" with a 403 once it has landed, "lost" before it lands, or "slow"."""
    faults, server = {}, urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc

    class Link(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            due = [some for name, some in faults.items() if name in self.path and some]
            fault = due[0].pop(0) if due and self.command == "PUT" else None
            time.sleep(2 * (fault in ("slow", "lost")))
            if fault == "lost":
                return
            connection = http.client.HTTPConnection(server)
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            if status := {"500": 500, "refused": 403}.get(fault):
                self.send_error(status)
                return
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

        do_GET = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer((LOOPBACK, 0), Link) as link:
        threading.Thread(target=link.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{link.server_port}")
        yield faults
        link.shutdown()


def test_a_bad_link_costs_no_checkpoint(s3, faults, monkeypatch):
    checkpoints = Checkpoints(Settings(state=s3), TOPOLOGY, 0)
    ledger, random = checkpoints.load(), np.random.default_rng(0)

    def checkpoint(offset):
        texts = (random.bytes(20_000).hex() for _ in range(20))
        events = [rating(f"{offset}-{u}", "s", 3, text=text) for u, text in enumerate(texts)]
        ledger.apply(RATINGS, frame(events))
        save(checkpoints, ledger, offset)
        assert not any(faults.values())
        reopened = Checkpoints(Settings(state=s3), TOPOLOGY, 0)
        assert contents(reopened.load()) == contents(ledger)
        assert reopened.manifest.offsets == {"ratings": offset}

    checkpoint(1)
    faults.update(parquet=["500"], manifest=["500"])
    checkpoint(2)
    faults.update(manifest=["refused"] * 3)
    with pytest.raises(OSError, match="Cannot use"):
        checkpoint(3)
    checkpoint(4)
    monkeypatch.setattr(bucket, "_SILENCE", timedelta(seconds=1))
    checkpoints.store = bucket.Bucket(str(checkpoints.store))
    faults.update(parquet=["slow"], manifest=["lost"])
    checkpoint(5)
    checkpoints.store.delete(checkpoints.manifest.parts[0].name)
    checkpoint(6)
