import contextlib
import uuid

import httpx
import pytest

from tests.deployment import Deployment, eventually
from tests.market import MARKUP, market


@pytest.fixture(scope="session")
def site(servers, tmp_path_factory):
    """A worker and an API with no keys, on a small marketplace that came in through the API."""
    namespace, folder = f"site-{uuid.uuid4().hex[:8]}", tmp_path_factory.mktemp("site")
    with contextlib.closing(Deployment(servers, namespace, folder)) as deployment:
        deployment.start_worker()
        with httpx.Client(base_url=deployment.start_api(), timeout=60) as client:
            for kind, events in market().items():
                assert client.post(f"/v1/{kind}", json=events).json() == {"accepted": len(events)}

            def details():
                found = client.get("/v1/service", params={"category": "shops", "service": MARKUP})
                return found.json().get("explanation", {}).get("reviews") and found.json()["trend"]

            eventually(lambda: bool(details() and client.get("/v1/alerts").json()))
            # The catalog is a topic of its own, so the name may come after the grades.
            named = {"category": "shops", "service": "shop-7"}
            eventually(lambda: bool(client.get("/v1/service", params=named).json().get("name")))
            yield client
