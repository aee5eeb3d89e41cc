"""Grades follow scores in Redis at every moment, also while a refresh is being published."""

import json
import random

import numpy as np
import polars as pl
import pytest

from reputed.results import Explanation, Grade
from tests.deployment import by_service, eventually
from tests.events import rating

SERVICES = 6000
RECORD = pl.Struct({"grade": pl.Int64, "score": pl.Float64, "provisional": pl.Boolean})


def ratings(services, lift):
    """Five ratings each, from users who rate once."""
    chance = np.random.default_rng(0)
    quality = chance.uniform(1.5, 3.5, len(services)) + lift
    scores = np.clip(chance.normal(quality[:, None], 0.3, (len(services), 5)), 1, 5).round(1)
    return [
        rating(f"{service}-{n}", service, score)
        for service, own in zip(services, scores.tolist(), strict=True)
        for n, score in enumerate(own)
    ]


@pytest.mark.parametrize("restart", [pytest.param(False, marks=pytest.mark.long), True])
def test_every_firm_grade_is_its_scores_tier_while_the_borders_move(deployment, restart):
    keys = [deployment.names.key("default", part) for part in ("meta", "grades")]
    seen = set()

    def check():
        pipeline = deployment.redis.pipeline(transaction=True)
        borders, stored = pipeline.hget(keys[0], "borders").hvals(keys[1]).execute()
        if not stored:
            return 0
        records = pl.Series(stored).str.json_decode(RECORD).struct.unnest()
        firm = records.filter(~pl.col("provisional"))
        tiers = 1 + np.searchsorted(json.loads(borders), firm["score"], "right")
        assert np.sum(firm["grade"].to_numpy() != tiers) == 0
        seen.add(borders)
        return len(records)

    def watch(services):
        for _ in range(20_000):
            if check() == services:
                return
        pytest.fail("The services never showed.")

    worker = deployment.start_worker(top=0)
    deployment.produce(ratings(range(SERVICES), 0))
    eventually(check, SERVICES)
    if restart:
        worker.stop()
    deployment.produce(ratings(range(SERVICES, 2 * SERVICES), 1.5))
    if restart:
        deployment.new_worker(top=0).start()
    watch(2 * SERVICES)
    for _ in range(40):
        check()
    assert len(seen) > 1


def test_the_magazines_through_kafka_in_any_order_equal_the_file(deployment, data, cli):
    path = data / "amazon-magazines" / "ratings.csv.gz"
    events = pl.read_csv(path, schema_overrides={"service_id": pl.String}).to_dicts()
    random.Random(0).shuffle(events)
    deployment.start_worker(top=0)
    deployment.produce(events)
    eventually(deployment.grades, by_service(cli("grade", path, "--format=json")[1]))

    in_file = json.loads(cli("grade", path, "--explain", "B000HWY0HA", "--format=json")[1])
    in_redis = deployment.hash("explanations")["B000HWY0HA"]
    assert Explanation(**in_redis) == Explanation(**in_file)
    assert (in_file["grade"], in_file["discounted"], in_file["steps"]["doubt"]) == (1, 0, 0)
    borders = deployment.redis.hget(deployment.names.key("default", "meta"), "borders")
    assert json.loads(borders) == in_file["borders"]


def test_records_that_were_stored_before_the_new_fields_still_open():
    record = {"grade": 3, "score": 4.0, "low": 3.5, "high": 4.5, "ratings": 9, "discounted": 0}
    old = Grade(**record, provisional=False, source="consensus", as_of=None)
    assert (old.stars, old.contested, old.capped_by) == (None, False, None)
    lists = dict.fromkeys(["distribution", "discounted_distribution", "findings"], ())
    assert Explanation(average=4, to_next_grade=0.1, discounted_ratings=[], **lists).summary is None
