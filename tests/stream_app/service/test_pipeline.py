"""What a failure costs, and what a job waits for."""

import asyncio
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from stream_app.engine.grading.rescore_queue import RescoreQueue
from stream_app.processes.errors import JobError
from stream_app.service import loops, pipeline
from stream_app.service.jobs import lanes
from stream_app.service.jobs.lanes import Lane
from stream_app.service.publishing.claims import Claims
from tests.events import STAMP, rating
from tests.shops import shops
from tests.stepped import crash

DIED = JobError("died")


@pytest.mark.parametrize(
    "job",
    [
        "refresh",
        "retrain",
        "resegment",
        "measure",
        "rescore",
        "explain",
        "snapshot",
        "copy",
        "writes",
    ],
)
def test_an_error_in_any_job_is_reported_and_made_up_for(stepped, monkeypatch, caplog, job):
    stepped.produce([rating(u, "s", 3, text="fine") for u in range(30)])
    worker = stepped.start_worker(refresh=2, retrain=2, resegment=2)
    worker.work()
    crash(monkeypatch, job)
    stepped.produce([rating("new", "t", 3)])
    worker.consume()
    worker.publish_grades()
    if job != "rescore":  # There the next refresh makes up for it.
        worker.work(seconds=2)
    assert worker.context.counters.failures.total() > 0
    assert f"a planted crash of {job}" in caplog.text
    assert any("RuntimeError" in problem for problem in worker.pipeline.failures.problems())
    monkeypatch.undo()
    worker.work(seconds=5)
    assert stepped.counts() == {"s": 30, "t": 1}
    assert worker.pipeline.failures.problems() == []


@pytest.mark.parametrize("step", [(RescoreQueue, "add_refresh"), (Claims, "claimable")])
def test_an_error_before_the_first_claim_is_reported_and_made_up_for(stepped, monkeypatch, step):
    stepped.produce([rating("u", "s", 3)])
    worker = stepped.start_worker()
    monkeypatch.setattr(*step, Mock(side_effect=MemoryError))
    worker.work()
    assert worker.pipeline.failures.problems() == ["category default: publish: MemoryError"]
    monkeypatch.undo()
    worker.work(seconds=20)
    assert (stepped.counts(), worker.pipeline.failures.problems()) == ({"s": 1}, [])


def test_a_refresh_replaces_no_newer_result_when_rescoring_fails(stepped, monkeypatch):
    def rate(user):
        stepped.produce([rating(user, "s", 3)])
        worker.consume()

    stepped.produce([rating(u, "s", 3) for u in range(3)])
    worker = stepped.start_worker(refresh=2, top=0)
    worker.work()
    worker.executor.held.add(Lane("refresh", 0))
    rate("in the snapshot")
    worker.work()
    assert worker.executor.waiting
    rate("after it")
    worker.publish_grades()
    assert stepped.counts() == {"s": 5}
    worker.executor.release()
    worker.run_jobs()
    crash(monkeypatch, "rescore")
    worker.publish_grades()
    assert worker.pipeline.failures.problems() == ["category default: rescore: RuntimeError"]
    assert stepped.counts() == {"s": 5}


def test_a_small_category_waits_for_no_large_one(stepped):
    stepped.produce([rating("u", s, 3, category="large") for s in range(6_000)])
    worker = stepped.start_worker(top=0)
    worker.executor.held.add(Lane("claim", 1))
    worker.work(seconds=1)
    stepped.produce([rating("u", "s", 3)])
    worker.consume()
    worker.step()
    assert (stepped.counts(), stepped.counts("large")) == ({"s": 1}, {})
    worker.executor.release()
    worker.step()
    assert len(stepped.counts("large")) == 6_000


@pytest.fixture
def held_rescoring(stepped, monkeypatch):
    """A category is large from 10,000 ratings, and `start` holds its rescoring until `end`."""
    monkeypatch.setattr(lanes, "_SMALL", 10_000)
    entered, released, rescore = threading.Event(), threading.Event(), pipeline.rescore

    def slow(request):
        if not entered.is_set():
            entered.set()
            assert released.wait(60)
        return rescore(request)

    async def start(worker, size):
        monkeypatch.setattr(pipeline, "rescore", slow)
        turn = asyncio.create_task(worker.pipeline.publish_grades(size, can_receive=True))
        assert await asyncio.to_thread(entered.wait, 60)
        worker.turns.add(turn)

    async def end(worker):
        released.set()
        await worker.turns.pop()

    yield start, end
    released.set()


def test_a_small_category_is_published_while_a_large_one_is_rescored(stepped, held_rescoring):
    start, end = held_rescoring
    stepped.produce([rating(u, "s", 3, category="large") for u in range(11_000)])
    worker = stepped.start_worker(top=0)
    worker.work()
    stepped.produce([rating("new", "t", 3, category="large")])
    worker.consume()
    stepped.run(start(worker, "large"))
    stepped.produce([rating("u", "s", 3)])
    worker.consume()
    worker.step("small")
    assert (stepped.counts(), stepped.counts("large")) == ({"s": 1}, {"s": 11_000})
    stepped.redis.hset(meta := stepped.names.key("large", "meta"), "heartbeat", "0")
    stepped.clock.now += 31
    worker.step("small")
    assert stepped.redis.hget(meta, "heartbeat") == "0", "By now its grades are not current"
    stepped.run(end(worker))
    assert stepped.counts("large") == {"s": 11_000, "t": 1}


def test_one_loop_does_not_clear_an_error_of_redis_that_the_other_still_meets(stepped, monkeypatch):
    monkeypatch.setattr(loops, "_REDIS_RETRY_SECONDS", 0)
    stepped.redis.set(meta := stepped.names.key("default", "meta"), "not a hash")
    stepped.produce([rating("u", "s", 3)])
    worker = stepped.start_worker()
    worker.consume()
    health = SimpleNamespace(redis_error=None, kafka_is_silent=False)
    both = loops.Loops(worker.context, SimpleNamespace(pipelines=[worker.pipeline]), health)
    for size in ("small", "large"):
        stepped.run(both._try_publishing_grades(size))
        assert "WRONGTYPE" in health.redis_error
    stepped.redis.delete(meta)
    stepped.run(both._try_publishing_grades("small"))
    assert health.redis_error is None


def test_an_alert_that_was_under_way_leaves_the_list_with_its_service(stepped, held_rescoring):
    start, end = held_rescoring
    today = {"time": STAMP // 1000}
    honest = [rating(u, s, 2 + u % 2, time=1.7e9 + u * 9e4) for u in range(550) for s in range(20)]
    stepped.produce(honest)
    worker = stepped.start_worker(top=0, refresh=3600)
    worker.work(seconds=5)
    stepped.produce([rating(f"fake-{n}", 0, 5, **today) for n in range(200)])
    worker.consume()
    stepped.run(start(worker, "large"))
    stepped.produce([{"type": "remove_service", "service_id": 0}], "catalog")
    worker.consume()
    stepped.clock.now += 3
    worker.publish_grades("small")
    stepped.run(end(worker))
    assert stepped.read("alerts")
    worker.work(seconds=5)
    assert stepped.redis.llen(stepped.names.alerts) == 0


def test_a_category_that_grows_during_a_publication_gets_no_older_result(stepped, held_rescoring):
    start, end = held_rescoring
    stepped.produce([rating("first", "s", 3)])
    worker = stepped.start_worker(top=0)
    worker.work()
    stepped.produce([rating("second", "s", 3)])
    worker.consume()
    stepped.run(start(worker, "small"))
    stepped.produce([rating(u, "s", 3) for u in range(11_000)])
    worker.consume()
    assert worker.publish_grades("large"), "It must know that it has to come back"
    assert stepped.counts() == {"s": 1}
    stepped.run(end(worker))
    assert stepped.counts() == {"s": 2}
    worker.publish_grades("large")
    assert stepped.counts() == {"s": 11_002}


def test_a_refresh_that_hangs_holds_up_neither_rescoring_nor_other_categories(stepped):
    stepped.produce([rating(1, "s", 3, category=name) for name in "ab"])
    worker = stepped.start_worker()
    worker.work()
    worker.executor.held.add(Lane("refresh", 0))
    stepped.produce([rating(2, "s", 3, category="a")])
    worker.work(seconds=1)
    worker.executor.held.clear()
    stepped.produce([rating(3, "s", 3, category=name) for name in "ab"])
    worker.work(seconds=1)
    assert worker.executor.waiting == 1
    assert stepped.counts("a") == {"s": 3}
    assert '"ratings":2' in stepped.redis.hget(stepped.names.key("b", "meta"), "summary")


@pytest.fixture
def profiled(stepped):
    for kind, events in zip(stepped.log, shops(stars_tell_trouble=False, count=60), strict=True):
        stepped.produce(events, kind)
    worker = stepped.start_worker(top=0, retrain=1)
    worker.work()
    assert sources(stepped, lowest_tier=3) == {"profile"}
    return worker


def sources(stepped, lowest_tier=1):
    """No profile lifts a service below tier 3, so its source may stay `consensus`."""
    tiers = {service: why["tier"] for service, why in stepped.hash("explanations").items()}
    return {row["source"] for name, row in stepped.grades().items() if tiers[name] >= lowest_tier}


def test_a_retraining_that_loses_its_process_costs_no_grades(stepped, profiled):
    profiled.executor.faults = [None, DIED]
    stepped.produce([rating("new", "shop-1", 3)])
    profiled.work(seconds=1)
    assert profiled.pipeline.failures.problems() == ["category default: retrain: died"]
    assert '"ratings":1801' in stepped.redis.hget(stepped.names.key("default", "meta"), "summary")
    assert sources(stepped, lowest_tier=3) == {"profile"}
    profiled.work(seconds=2)
    assert profiled.pipeline.failures.problems() == []


def test_a_claim_tries_its_retraining_again_before_it_does_without(stepped, profiled):
    successor = stepped.start_worker(top=0)
    successor.executor.faults = [None, DIED]
    successor.work(seconds=1)
    assert successor.pipeline.failures.problems() == ["category default: refresh: died"]
    assert sources(stepped, lowest_tier=3) == {"profile"}
    successor.executor.faults = [None, DIED]
    successor.work(seconds=1)
    assert sources(stepped) == {"consensus"}
    successor.work()
    assert sources(stepped, lowest_tier=3) == {"profile"}
