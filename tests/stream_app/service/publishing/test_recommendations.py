import asyncio
import json

from reputed import AsyncLookup, Lookup
from tests import hotels
from tests.deployment import eventually
from tests.events import rating


def test_live_lists_and_choices_equal_the_files_and_follow_new_events(deployment, cli, tmp_path):
    ratings, catalog = hotels.events()
    files = hotels.files(tmp_path, ratings, catalog)
    worker = deployment.start_worker(resegment=0.5)
    deployment.produce(ratings)
    deployment.produce(catalog, "catalog")
    expected = {}
    for row in json.loads(cli("recommend", *files, "--all")[1]):
        entry = {name: row[name] for name in ("service_id", "score", "reason", "predicted")}
        expected.setdefault(row["user_id"], []).append(entry)
    eventually(lambda: deployment.hash("recommendations"), expected)

    where = {"redis": deployment.redis_url, "namespace": deployment.names.namespace}
    lookup, group = Lookup(**where), ["ann", "bob", "u1", "u2"]
    from_files = json.loads(cli("choose", *files, "--members", ",".join(group))[1])
    eventually(lambda: lookup.choose(group).model_dump(), from_files)
    assert len(lookup.recommendations("stranger")) == 10
    assert lookup.segment("u1") != lookup.segment("u2")

    async def both():
        async with AsyncLookup(**where) as client:
            return await client.choose(group), await client.top(3)

    assert asyncio.run(both()) == (lookup.choose(group), lookup.top(3))

    # With no fit due, these can only show through the fast path.
    worker.stop()
    deployment.start_worker(resegment=3600)
    rated, removed = (entry["service_id"] for entry in expected["u1"][:2])
    deployment.produce([rating("u1", rated, 4)])
    eventually(lambda: rated in [e.service_id for e in lookup.recommendations("u1")], False)
    deployment.produce([{"type": "remove_service", "service_id": removed}], "catalog")
    # A member's own scores are not shown to anyone.
    eventually(lambda: deployment.keys_holding(f'"{removed}"'), {"members"})
