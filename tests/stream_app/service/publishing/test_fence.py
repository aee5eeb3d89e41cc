import asyncio

import numpy as np
from redis.asyncio import Redis
from stream_app.engine.grading.grader import Grader

from stream_app.codec.layouts import RATINGS
from stream_app.engine.state.ledger import Ledger
from stream_app.kafka.topics import Topology
from stream_app.service.publishing.fence import Command, Fence
from stream_app.service.publishing.publisher import Publisher
from stream_app.service.router import Router
from tests.events import frame, rating

TOPICS = {"ratings": "one"}


async def at_once(_):
    return True


def with_redis(deployment, scenario):
    async def run():
        url = deployment.settings.redis.get_secret_value()
        async with Redis.from_url(url, decode_responses=True) as redis:
            await scenario(redis)

    asyncio.run(run())


def test_a_thawed_writer_cannot_undo_a_newer_one(deployment):
    def put(claim, value):
        return [(claim, [Command("HSET", "grades", ["s", value])])]

    async def scenario(redis):
        fence = Fence(redis, deployment.settings, Topology(1, TOPICS))
        [old] = await fence.read(["default"])
        assert not await fence.write(put(old, 1), {"ratings": 1})
        [new] = await fence.read(["default"])
        assert not await fence.write(put(new, 2), {"ratings": 2})
        assert await fence.write(put(old, 3) + put(old, 4), {"ratings": 1}) == {"default"}

    with_redis(deployment, scenario)
    assert deployment.grades() == {"s": 2}


def test_a_new_owner_waits_for_the_offsets_in_redis_and_then_writes_everything(deployment):
    async def publish(redis, events, offset):
        ledger = Ledger(deployment.settings)
        ledger.apply(RATINGS, frame(events))
        refresh = Grader(ledger, deployment.settings).prepare_refresh(ledger.categories)()
        publisher = Publisher(
            redis, Router(deployment.settings, Topology(1, TOPICS), None, None), ledger, at_once
        )
        await publisher.take_over(refresh, {"ratings": offset}, np.ones(2, bool))
        await publisher.publish(refresh.graded, {"ratings": offset}, np.ones(2, bool))

    async def scenario(redis):
        await publish(redis, [rating(1, "a", 5), rating(2, "a", 5), rating(1, "b", 2)], 3)
        await publish(redis, [rating(1, "a", 5)], 1)
        assert deployment.counts() == {"a": 2, "b": 1}
        await publish(redis, [rating(1, "a", 5)], 5)
        assert deployment.counts() == {"a": 1}
        assert await redis.zrange(deployment.names.key("default", "top"), 0, -1) == ["a"]

    with_redis(deployment, scenario)


def test_a_service_that_goes_during_a_takeover_leaves_redis(deployment):
    async def scenario(redis):
        for retractions in ([], [rating(1, "b", retracted=True, reputed_offset=2)]):
            ledger = Ledger(deployment.settings)
            ledger.apply(RATINGS, frame([rating(1, "a", 5), rating(1, "b", 2)]))
            grader = Grader(ledger, deployment.settings)
            grader.adopt(refresh := grader.prepare_refresh(ledger.categories)())
            if retractions:
                ledger.apply(RATINGS, frame(retractions))
            intake = Router(deployment.settings, Topology(1, TOPICS), None, None)
            publisher, loading = Publisher(redis, intake, ledger, at_once), np.ones(2, bool)
            await publisher.take_over(refresh, {"ratings": 1}, loading)
            await publisher.publish(grader.prepare_rescore()(), {"ratings": 1}, loading)
            assert len(deployment.counts()) == 2 - len(retractions)

    with_redis(deployment, scenario)
