import contextlib
import itertools
import os
import random
import threading
import uuid

import httpx
import pytest
from pydantic import SecretStr

from reputed import Console
from tests.console import browsers
from tests.console.reader import AXE, Reader
from tests.deployment import Deployment, eventually
from tests.events import rating
from tests.market import market

KEYS = {role: f"{role}-0123456789abcdef" for role in ("public", "read", "write", "admin")}
FILMS = 1_682
_LONG = pytest.mark.long
_WAYS = [
    pytest.param(way, id=way, marks=() if way == "chromium-mouse" else _LONG)
    for way in (
        *map("-".join, itertools.product(("chromium", "firefox"), ("mouse", "keyboard", "phone"))),
        "chromium-proxy",
    )
]


def films():
    """One of them has orders and no ratings."""
    chance = random.Random(1)
    name = "The Rather Long and Élaborate Story of Number {} (1995)".format
    last = {"transaction_id": 0, "user_id": 0, "service_id": FILMS - 1, "outcome": "completed"}
    kinds = {
        "ratings": [rating(u, s, chance.randint(1, 5)) for s in range(FILMS - 1) for u in range(2)],
        "transactions": [last],
        "catalog": [{"type": "service", "service_id": s, "name": name(s)} for s in range(FILMS)],
    }
    return {kind: [e | {"category": "films"} for e in events] for kind, events in kinds.items()}


class Market:
    """A worker and an API with keys, while ratings keep coming."""

    def __init__(self, deployment):
        self.deployment = deployment
        deployment.start_worker(refresh=3, retrain=3, top=3)
        self.url = deployment.start_api(**{f"{r}_keys": (SecretStr(k),) for r, k in KEYS.items()})
        self.api = httpx.Client(
            base_url=f"{self.url}/v1", headers={"Authorization": f"Bearer {KEYS['admin']}"}
        )
        self.console = Console(deployment.redis_url, namespace=deployment.names.namespace)
        for events in (market(), films()):
            for kind, some in events.items():
                self.send(kind, some)
        eventually(lambda: [sum(c.grades) for c in self.console.categories()], [FILMS, 20])
        self.stopping = threading.Event()

    def send(self, kind, events):
        self.api.post(kind, json=events).raise_for_status()

    def traffic(self):
        chance = random.Random(2)
        while not self.stopping.wait(0.5):
            user = f"passer-{uuid.uuid4().hex[:8]}"
            some = [
                rating(user, chance.randrange(FILMS - 1), chance.randint(1, 5), category="films")
                for _ in range(20)
            ]
            some.append(rating(user, "shop-10", chance.randint(2, 4), category="shops"))
            with contextlib.suppress(httpx.HTTPError):
                self.send("ratings", some)


@pytest.fixture(scope="package")
def live(servers, tmp_path_factory):
    namespace, folder = f"live-{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("live")
    with contextlib.closing(Deployment(servers, namespace, folder)) as deployment:
        running = Market(deployment)
        traffic = threading.Thread(target=running.traffic)
        traffic.start()
        yield running
        running.stopping.set()
        traffic.join()


@pytest.fixture(scope="package", params=_WAYS)
def reader(request, live, program, tmp_path_factory):
    if not AXE.exists():
        outcome = pytest.fail if "REPUTED_DATA_REQUIRED" in os.environ else pytest.skip
        outcome("the accessibility check needs npm; see docs/development.md")
    name, way = request.param.split("-")
    folder = tmp_path_factory.mktemp("reader")
    with contextlib.ExitStack() as stack:
        url = f"{live.url}/"
        if way == "proxy":
            url = stack.enter_context(browsers.tls_proxy(program, live.url, folder))
        browser = stack.enter_context(getattr(browsers, name)(program, folder))
        size = {"width": 375 if way == "phone" else 1280, "height": 720}
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)
        yield Reader(browser, url, way == "keyboard", folder)
