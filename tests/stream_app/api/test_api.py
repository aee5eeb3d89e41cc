import asyncio
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from pydantic import SecretStr

from stream_app.api.app import create_app
from tests.deployment import eventually
from tests.events import rating
from tests.market import MARKUP

SHOPS = {"category": "shops"}


def test_every_lookup(site):
    def get(path, **query):
        return site.get(f"/v1/{path}", params=SHOPS | query).raise_for_status().json()

    page = get("grades", service=[MARKUP, "shop-1", "none"])
    assert (page[MARKUP]["discounted"] >= 80, page["none"]) == (True, None)
    lows = [listing["low"] for listing in get("top", count=30)]
    assert (len(lows), lows) == (20, sorted(lows, reverse=True))
    assert [found["service_id"] for found in get("search", text="éLAN")] == ["shop-7"]
    assert [found["service_id"] for found in get("search", text="A/B?")] == [MARKUP]
    assert get("explanation", service=MARKUP)["findings"][0]["kind"] == "attack"
    assert get("alerts")[0]["service_id"] == MARKUP
    assert isinstance(get("history", service=MARKUP), list)
    eventually(lambda: len(get("recommendations", user="u1")), 10)
    eventually(lambda: [sum(c["grades"]) for c in get("categories")[:1]], [20])
    eventually(lambda: get("service", service=MARKUP)["trend"]["averages"][-1] > 3)
    assert get("service", service=MARKUP)["trend"]["scores"][-1] < 2.5
    assert get("status")["problems"] == []
    group = SHOPS | {"members": ["u1"], "candidates": ["shop-3", "shop-2"]}
    assert site.post("/v1/choice", json=group).json()["order"] == ["shop-2", "shop-3"]
    assert site.post("/v1/choice", json=group | {"members": ["nobody"]}).status_code == 404


def test_one_bad_event_refuses_its_batch_and_bodies_are_bounded(site):
    good = rating("u", "refused", 3, category="batch")
    answer = site.post("/v1/ratings", json=[good, good | {"score": 9}])
    assert (answer.status_code, answer.json()["refused"][0]["position"]) == (422, 1)
    edits = [good | {"service_id": "taken", "score": score} for score in (5, 1)]
    assert site.post("/v1/ratings", json=edits).status_code == 202
    query = {"category": "batch", "service": ["taken", "refused"]}
    eventually(
        lambda: list(map(bool, site.get("/v1/grades", params=query).json().values())), [True, False]
    )
    assert site.get("/v1/explanation?category=batch&service=taken").json()["average"] == 1
    json = {"content-type": "application/json"}
    assert site.post("/v1/ratings", json=[good] * 10_001).status_code == 413
    for path in ("/v1/ratings", "/v1/choice"):
        assert site.post(path, content=iter([b" " * 2**20] * 17), headers=json).status_code == 413
        assert site.post(path, content=b"[" * 10**6, headers=json).status_code in (400, 422)
    assert site.get("/v1/top?count=1001").status_code == 422


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://other.test"}, {"sec-fetch-site": "same-site"}, {"host": "rebound.test"}],
)
def test_another_origin_can_neither_read_nor_write(site, headers):
    assert site.get("/v1/alerts", headers=headers).status_code == 403
    assert site.post("/v1/ratings", json=rating(1, 2, 3), headers=headers).status_code == 403


def test_schemathesis_finds_no_server_error(site, tmp_path):
    command = [Path(sys.executable).with_name("st"), "run", f"{site.base_url}/openapi.json"]
    command += ["--checks=not_a_server_error,response_schema_conformance,status_code_conformance"]
    command += ["--seed=0", "--max-examples=15", "--phases=fuzzing", "--suppress-health-check=all"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-5000:]


def test_keys_are_separate_and_needed_beyond_loopback(deployment, cli):
    assert "REPUTED_ADMIN_KEYS" in cli("api", "--http-host=0.0.0.0")[0]
    keys = {role: f"{role}-0123456789abcdef" for role in ("read", "write", "admin")}
    deployment.create_topics()
    url = deployment.start_api(**{f"{role}_keys": (SecretStr(key),) for role, key in keys.items()})

    def statuses(key):
        with httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"}) as client:
            return [
                client.get("/v1/top").status_code,
                client.post("/v1/ratings", json=rating(1, 2, 3)).status_code,
                client.post("/v1/catalog", json={"type": "erase_user", "user_id": 1}).status_code,
            ]

    assert [statuses(key) for key in (*keys.values(), "wrong")] == [
        [200, 403, 403],
        [403, 202, 403],
        [200, 202, 202],
        [401, 401, 401],
    ]


def test_an_internal_error_is_counted(deployment):
    name = 'reputed_http_answers_total{status="500"}'
    app = create_app(deployment.settings, on_ready=lambda: None)
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)

    async def check():
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        async with app.router.lifespan_context(app), client:
            assert f"{name} 0.0" in (await client.get("/metrics")).text
            deployment.redis.hset(deployment.names.key("default", "grades"), "s", "not a record")
            assert (await client.get("/v1/grades?service=s")).status_code == 500
            assert f"{name} 1.0" in (await client.get("/metrics")).text

    asyncio.run(check())


def test_an_outage_is_reported_and_passes(deployment, stoppable_servers):
    deployment.create_topics()
    with httpx.Client(base_url=deployment.start_api(), timeout=10) as client:

        def statuses():
            sent = client.post("/v1/ratings", json=rating(1, 2, 3, time=time.time()))
            return sent.status_code, client.get("/v1/top").status_code

        assert statuses() == (202, 200)
        try:
            stoppable_servers.redis.stop()
            assert statuses() == (202, 503)
            stoppable_servers.kafka.stop(kill=True)
            assert statuses() == (503, 503)
            assert len(client.get("/ready").json()["problems"]) == 2
            assert client.get("/live").status_code == 200
        finally:
            for server in (stoppable_servers.redis, stoppable_servers.kafka):
                server.stop()
                server.start()
                server.wait_until_ready()
        eventually(statuses, (202, 200))
        assert client.get("/ready").status_code == 200
