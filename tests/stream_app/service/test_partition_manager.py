from types import SimpleNamespace

from stream_app.service.partition_manager import PartitionManager
from tests.events import rating


def test_waiting_for_kafka_does_not_count_towards_the_rest_after_a_checkpoint(stepped):
    def pass_time(seconds):
        stepped.clock.now += seconds

    async def outage():
        pass_time(50)

    stepped.produce([rating("u", "s", 3)])
    worker = stepped.start_worker()
    router = SimpleNamespace(confirm=outage)
    manager = PartitionManager(worker.context, router, worker.executor, lambda: pass_time(2), False)
    manager._by_number[0] = worker.pipeline
    worker.consume()
    started = stepped.clock.now
    assert stepped.run(manager.save()) == 2
    assert stepped.clock.now - started == 52
    assert stepped.manifests()
