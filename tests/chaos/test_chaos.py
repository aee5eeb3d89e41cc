import time

import pytest

from tests.chaos import faults
from tests.chaos.harness import Harness


@pytest.fixture
def harness(deployment, stoppable_servers):
    with Harness(deployment, [stoppable_servers.kafka], stoppable_servers.redis, seed=1) as harness:
        yield harness


def start(harness, workers):
    harness.scale(workers)
    for worker in harness.workers:
        worker.wait_until_ready()
    harness.traffic.start()
    harness.seconds_until_fresh()


def test_nothing_is_lost_with_no_faults_and_then_with_many(harness):
    start(harness, 1)
    time.sleep(2)
    harness.judge()
    assert not harness.exits
    start(harness, 2)
    for name in (
        *("kill_with_forwards_in_flight", "empty_redis", "crash-refresh", "fill_redis", "freeze"),
        *("fill_disk", "restart_redis", "damage_checkpoint", "lose_a_broker"),
        *("lose_state_files", "poison", "crash-writes", "kill-job-refresh", "kill_job_processes"),
    ):
        assert faults.FAULTS[name](harness) is not False
    harness.judge()


@pytest.mark.long
def test_the_harness_notices_a_broken_fence(harness):
    (harness.rig / "no-fence").touch()
    start(harness, 2)
    assert faults.trip(harness, "freeze-before-publish")
    harness.seconds_until_fresh()
    with pytest.raises(AssertionError, match="back in time"):
        harness.judge(patience=20), time.sleep(2), harness.judge(patience=0)


@pytest.mark.long
def test_the_harness_notices_a_checkpoint_that_does_not_wait_for_its_forwards(harness):
    (harness.rig / "no-confirm").touch()
    start(harness, 1)
    assert faults.kill_with_forwards_in_flight(harness)
    harness.traffic.stop()
    harness.traffic.flush()
    harness.deployment.wait_until_drained()
    with pytest.raises(AssertionError, match="grades of"):
        harness.judge(patience=3)
    assert min(harness.ticks.values()) < harness.traffic.ticks
