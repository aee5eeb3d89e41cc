import csv
import io
import json
import random

import httpx
import polars as pl
import pytest
from pydantic import SecretStr

from reputed import Console, Grade, UnavailableError
from reputed.questions import Account, Cases, Rulings, Services
from tests.deployment import eventually
from tests.events import rating

FORMULA = '=HYPERLINK("x"), é'
KEYS = {role: f"{role}-0123456789abcdef" for role in ("public", "read", "write", "admin")}


def test_lists_span_the_partitions_of_two_workers_and_each_route_needs_its_key(
    deployment, cli, tmp_path
):
    deployment.create_topics()
    console = Console(deployment.redis_url, namespace=deployment.names.namespace)
    with pytest.raises(UnavailableError, match="No worker is listening"):
        console.page(Cases())
    deployment.start_worker()
    deployment.start_worker()
    chance = random.Random(0)
    times = chance.sample(range(1_700_000_000, 1_700_001_000), 250)
    ratings = [
        rating("ann", f"s{n}", 3, category=f"c{n % 7}", time=t, text="fine")
        for n, t in enumerate(times)
    ]
    deployment.produce(ratings)
    order = {"transaction_id": 1, "user_id": "bob", "service_id": FORMULA, "outcome": "completed"}
    deployment.produce([order | {"category": "c0"}], "transactions")
    deployment.produce([{"type": "moderation", "user_id": "bob", "status": "trusted"}], "catalog")
    eventually(lambda: len(list(console.all_grades())), 251)

    expected = [event["service_id"] for event in sorted(ratings, key=lambda e: -e["time"])]
    eventually(lambda: len(console.status().workers), 2)
    assert [entry.service_id for entry in console.every(Account(user="ann"))] == expected
    assert [row.service_id for row in console.every(Services(sort="name"))] == sorted(
        [*expected, FORMULA]
    )
    eventually(lambda: console.page(Rulings()).total, 1)
    assert deployment.keys_holding("fine") == set()

    url = deployment.start_api(**{f"{role}_keys": (SecretStr(key),) for role, key in KEYS.items()})

    def get(path, role):
        query = "service=s0&category=c0" if "?" not in path else ""
        return httpx.get(
            f"{url}/v1/{path}{'?' * bool(query)}{query}",
            headers={"Authorization": f"Bearer {KEYS[role]}"},
        )

    document = httpx.get(f"{url}/openapi.json").json()["paths"]
    paths = [path.removeprefix("/v1/") for path, methods in document.items() if "get" in methods]
    allowed = {
        role: {path for path in paths if get(path, role).status_code != 403} for role in KEYS
    }
    assert allowed == {
        "public": {"key", "public/reviews"},
        "write": {"key"},
        "read": {*paths},
        "admin": {*paths},
    }
    assert [get("export/user?user=ann", role).status_code for role in KEYS] == [403, 403, 403, 200]
    assert get("public/reviews", "public").json()["reviews"][0]["text"] == "fine"
    verdict = {"type": "resolution", "alert_id": "a", "verdict": "attack"}
    sent = (
        httpx.post(f"{url}/v1/catalog", json=verdict, headers={"Authorization": f"Bearer {key}"})
        for key in KEYS.values()
    )
    assert [answer.status_code for answer in sent] == [403, 403, 403, 202]

    rows = list(
        csv.DictReader(
            io.StringIO(get("export/grades?format=csv", "read").content.decode("utf-8-sig"))
        )
    )
    assert (len(rows), rows[0]["service_id"], rows[0]["ratings"]) == (251, f"'{FORMULA}", "0")
    assert cli("export-grades", tmp_path / "all.parquet", *deployment.flags)[0] == 0
    saved = pl.read_parquet(tmp_path / "all.parquet")
    assert (saved.columns[3:], saved["service_id"][0]) == (list(Grade.model_fields), FORMULA)
    assert len(json.loads(cli("export-user", "ann", *deployment.flags)[1])["entries"]) == 250
