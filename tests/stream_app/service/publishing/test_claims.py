"""When a worker may write a category to Redis, and what it writes then."""

from stream_app.service.clock import NEVER
from stream_app.service.jobs.lanes import Lane
from stream_app.service.lifecycle import State
from tests.events import rating


def state(worker):
    [found] = (state for state in State if worker.pipeline.lifecycle.in_state(state)[1])
    return found


def successor(stepped):
    """It reads from the first offset."""
    return stepped.start_worker(state=str(stepped.directory / "elsewhere"))


def test_a_category_passes_through_each_state(stepped):
    stepped.produce([rating("u", s, 3) for s in range(2_000)])
    worker = stepped.start_worker(top=0)
    worker.consume()
    seen = [state(worker)]
    for step in (worker.publish_grades, worker.run_jobs, *[worker.publish_grades] * 2):
        step()
        seen.append(state(worker))
    assert seen == [State.UNCLAIMED, State.CLAIMABLE, State.CLAIMING, State.FILLING, State.LIVE]
    assert len(stepped.counts()) == 2_000

    stepped.produce([rating("v", 0, 3)])
    worker.consume()
    stepped.clock.now += 1
    worker.run_jobs()
    assert state(worker) == State.REFRESHING
    worker.step()
    assert state(worker) == State.LIVE


def test_a_new_owner_waits_for_the_offsets_in_redis_and_then_writes_everything(stepped):
    stepped.produce([rating(1, "a", 5), rating(2, "a", 5), rating(1, "b", 2)])
    stepped.start_worker().work()
    stepped.produce([rating(2, "a", retracted=True), rating(1, "b", retracted=True)])
    worker = successor(stepped)
    worker.consume(most=2)
    worker.step()
    assert (state(worker), stepped.counts()) == (State.UNCLAIMED, {"a": 2, "b": 1})
    assert worker.pipeline.claims.held_back_since == stepped.clock.now
    assert worker.pipeline.publish_at == stepped.clock.now + 0.5

    worker.work()
    assert stepped.counts() == {"a": 1}
    assert stepped.redis.zrange(stepped.names.key("default", "top"), 0, -1) == ["a"]
    assert worker.pipeline.claims.held_back_since is None
    assert worker.pipeline.claims.check_at == NEVER


def test_a_service_that_goes_during_a_takeover_leaves_redis_and_one_that_comes_stays(stepped):
    stepped.produce([rating(1, "a", 5), rating(1, "b", 2)])
    first = stepped.start_worker()
    first.work()
    worker = successor(stepped)
    worker.consume()
    worker.publish_grades()
    worker.run_jobs()
    stepped.produce([rating(1, "c", 4)])
    first.work()
    stepped.produce([rating(1, "b", retracted=True)])
    worker.consume()
    worker.publish_grades()
    assert stepped.counts() == {"a": 1, "c": 1}


def test_an_emptied_redis_is_filled_only_with_all_that_anyone_could_have_shown(stepped):
    stepped.produce([rating(user, "a", 5) for user in range(5)])
    stepped.start_worker().work()
    stepped.empty_redis()
    worker = successor(stepped)
    worker.consume(most=4)
    worker.step()
    assert stepped.counts() == {}
    worker.work()
    assert stepped.counts() == {"a": 5}


def test_a_first_run_publishes_as_it_reads(stepped):
    stepped.produce([rating(user, "a", 5) for user in range(5)])
    worker = stepped.start_worker()
    worker.consume(most=2)
    worker.step()
    assert stepped.counts() == {"a": 2}


def test_an_idle_worker_notices_an_emptied_redis_by_its_heartbeat(stepped):
    stepped.produce([rating(1, "a", 5)])
    worker = stepped.start_worker(refresh=3600)
    worker.work()
    stepped.empty_redis()
    assert 0 <= worker.pipeline.publish_at - stepped.clock.now <= 3
    stepped.clock.now = worker.pipeline.publish_at
    worker.step()
    assert stepped.counts() == {"a": 1}


def test_a_thawed_worker_loses_its_claim_and_fills_nothing_until_it_has_caught_up(stepped):
    stepped.produce([rating(1, "a", 5)])
    frozen = stepped.start_worker()
    frozen.work()
    stepped.produce([rating(2, "a", 5), rating(3, "a", 5)])
    frozen.consume(most=1)
    successor(stepped).work(seconds=8)
    frozen.step()
    assert (state(frozen), stepped.counts()) == (State.UNCLAIMED, {"a": 3})
    stepped.empty_redis()
    stepped.clock.now += 1
    frozen.step()
    assert stepped.counts() == {}


def test_a_claim_that_is_lost_during_a_refresh_is_taken_again_with_it(stepped):
    stepped.produce([rating(1, "a", 5)])
    worker = stepped.start_worker()
    worker.work()
    worker.executor.held.add(Lane("refresh", 0))
    stepped.produce([rating(2, "a", 5)])
    worker.work(seconds=1)
    stepped.empty_redis()
    stepped.produce([rating(3, "a", 5)])
    worker.work(seconds=1)
    assert (state(worker), stepped.counts()) == (State.CLAIMING, {})
    worker.executor.release()
    worker.step()
    assert (state(worker), stepped.counts()) == (State.LIVE, {"a": 3})
