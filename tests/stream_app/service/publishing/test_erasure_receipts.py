"""A receipt must never come while anything of the user is left."""

import pytest

from stream_app.service.jobs.lanes import Lane
from tests import hotels
from tests.deployment import all_text
from tests.events import rating
from tests.stepped import crash

USER = "secret-person"


@pytest.fixture
def worker(stepped):
    """The user's words are in an explanation and among the shared review examples."""
    stepped.produce(hotels.reviewed(USER))
    worker = stepped.start_worker(refresh=4, retrain=4, resegment=4)
    worker.work()
    assert stepped.keys_holding("secret") >= {"explanations", "recommendations", "members"}
    assert "secret words" in all_text(
        stepped.directory / "state" / stepped.names.namespace / "reviews"
    )
    stepped.produce([{"type": "erase_user", "user_id": USER}], "catalog")
    return worker


def has_traces(stepped):
    return bool(stepped.keys_holding("secret")) or "secret" in all_text(stepped.directory / "state")


def assert_completes(stepped, worker):
    for _ in range(10):
        worker.work(seconds=1)
        if stepped.is_erased(USER):
            assert not has_traces(stepped)
            return
    pytest.fail("There is no receipt.")


@pytest.mark.parametrize(
    "job",
    ["refresh", "retrain", "resegment", "measure", "writes", "checkpoint", "examples", "lists"],
)
def test_an_erasure_is_not_complete_while_a_job_fails(stepped, worker, monkeypatch, job):
    crash(monkeypatch, job)
    for number in range(4):
        stepped.produce([rating(f"later-{number}", "h4", 4)])
        worker.work(seconds=1)
    assert worker.errors or worker.pipeline.failures.problems()
    assert not stepped.is_erased(USER)
    monkeypatch.undo()
    assert_completes(stepped, worker)


def test_nor_before_a_checkpoint(stepped, worker):
    worker.work(seconds=6, checkpoint=False)
    assert not stepped.keys_holding("secret")
    assert not stepped.is_erased(USER)
    assert_completes(stepped, worker)


def test_nor_by_a_refresh_that_began_before_it(stepped, worker):
    erasure = stepped.log["catalog"].pop()
    worker.executor.held.add(Lane("refresh", 0))
    stepped.produce([rating("later", "h4", 4)])
    worker.work(seconds=3)
    assert worker.executor.waiting
    stepped.produce([erasure], "catalog")
    worker.work(seconds=2)
    worker.executor.release()
    assert_completes(stepped, worker)


def test_nor_while_redis_has_what_a_former_owner_wrote(stepped, worker):
    worker.consume()
    worker.checkpoint()
    successor = stepped.start_worker()
    successor.executor.held.add(Lane("claim", 0))
    successor.work()
    assert not stepped.is_erased(USER)
    successor.executor.release()
    assert_completes(stepped, successor)


def test_a_receipt_returns_to_an_emptied_redis(stepped, worker):
    assert_completes(stepped, worker)
    stepped.empty_redis()
    worker.work(seconds=6)
    assert stepped.is_erased(USER)
