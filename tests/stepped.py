"""One partition's pipeline on a real Redis, with no broker. The test moves its clock."""

import asyncio
import json
import pickle
import uuid
from collections import defaultdict
from functools import cached_property

from redis.asyncio import Redis

from reputed.console import Console
from reputed.events import user_hash
from reputed.exchange import Reply, Request, collect
from reputed.names import INPUTS
from stream_app.codec.layouts import LAYOUTS, OFFSET, SENT
from stream_app.kafka.topics import Extent, Topology
from stream_app.service.clock import SIZES
from stream_app.service.context import Context
from stream_app.service.jobs.lanes import Lanes
from stream_app.service.pace import Pace
from stream_app.service.partition import Partition
from stream_app.service.pipeline import Pipeline
from stream_app.service.question_listener import QuestionListener
from tests.chaos.rigged_worker import JOBS
from tests.deployment import Deployment
from tests.events import STAMP, frame


class Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


def crash(monkeypatch, job):
    """The job raises until `monkeypatch.undo()`."""

    def planted(*_, **__):
        raise RuntimeError(f"a planted crash of {job}")

    monkeypatch.setattr(*JOBS[job], planted)


class SteppedDeployment(Deployment):
    """It keeps the log of input events, and what was sent to each output topic."""

    def __init__(self, servers, directory):
        super().__init__(servers, f"test-{uuid.uuid4().hex[:8]}", directory)
        self.clock = Clock()
        self.log = {kind: [] for kind in INPUTS}
        self.outputs = defaultdict(list)
        self.was_read = False
        self._loop = asyncio.Runner()
        self.run = self._loop.run
        self.connection = Redis.from_url(self.redis_url, decode_responses=True)

    def produce(self, events, kind="ratings"):
        log = self.log[kind]
        log += [{SENT: STAMP // 1000} | e | {OFFSET: len(log) + i} for i, e in enumerate(events)]

    def read(self, kind):
        return list(self.outputs[kind])

    def start_worker(self, **changes):
        return SteppedWorker(self, self.settings.model_copy(update=changes))

    def is_erased(self, user):
        return bool(self.redis.sismember(self.names.erased(0), user_hash(user)))

    def extents(self, _):
        return {(kind, 0): Extent(0, len(self.log[kind]), self.was_read) for kind in INPUTS}

    async def send(self, kind, _, messages):
        self.outputs[kind] += map(json.loads, messages)

    async def confirm(self):
        pass

    def close(self):
        self.run(self.connection.aclose())
        self._loop.close()
        super().close()


class SteppedConsole(Console):
    """Its questions go straight to one stepped worker."""

    def __init__(self, deployment, worker):
        super().__init__(deployment.redis_url, namespace=deployment.names.namespace)
        self._run = deployment.run
        self._listener = QuestionListener(worker.context, lambda: [worker.pipeline])

    def _answers(self, question, slices=None):
        async def ask():
            request = Request.of(question, 1, slices)
            return [reply.model_dump_json() async for reply in self._listener.replies(request)]

        return collect(map(Reply.model_validate_json, self._run(ask())).__next__)


class HeldExecutor:
    """It runs copies of the jobs in this process. Those in a `held` lane wait to be released."""

    def __init__(self):
        self.held = set()
        self.faults = []
        """For each of the next jobs, None or the error that it ends with."""
        self._waiting = []

    @property
    def waiting(self):
        return len(self._waiting)

    def release(self):
        self.held.clear()
        while self._waiting:
            self._waiting.pop().set_result(None)

    async def run(self, lane, job, *arguments):
        job, arguments = pickle.loads(pickle.dumps((job, arguments), 5))
        if lane in self.held:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        if self.faults and (error := self.faults.pop(0)):
            raise error
        return pickle.loads(pickle.dumps(job(*arguments), 5))


class SteppedWorker:
    def __init__(self, deployment, settings):
        self._deployment = deployment
        topology = Topology(1, dict.fromkeys(INPUTS, "id"))
        where = deployment.connection, deployment, deployment.extents
        self.context = Context(settings, topology, *where, deployment.clock)
        self.executor = HeldExecutor()
        self.partition = Partition(0, self.context)
        self.pipeline = Pipeline(
            self.partition, self.context, self.executor, Lanes(deployment.clock)
        )
        self.pipeline.horizon.set_from(deployment.extents([0]))
        self.errors = []
        """From lists and checkpoints, which a worker logs and tries again."""
        self.turns = set()
        """The tasks of publications that a test holds up."""
        self._pace = Pace(deployment.clock)

    @cached_property
    def console(self):
        return SteppedConsole(self._deployment, self)

    def consume(self, most=None):
        self._deployment.was_read = True
        for kind, log in self._deployment.log.items():
            start, layout = self.partition.offsets[kind], LAYOUTS[kind]
            if events := log[start:][:most]:
                batch = frame(events, layout, self.context.settings)
                self.partition.apply(layout, batch, start + len(events), STAMP)

    def run_jobs(self):
        async def run():
            self.pipeline.start_jobs(self._pace)
            while len(asyncio.all_tasks()) > 1 + self.executor.waiting + len(self.turns):
                await asyncio.sleep(0)

        self._deployment.run(run())

    def publish_grades(self, *sizes):
        turns = [self.pipeline.publish_grades(size, can_receive=True) for size in sizes or SIZES]
        return any(list(map(self._deployment.run, turns)))

    def publish_lists(self):
        self._try(self.pipeline.publish_lists(only_urgent=False))

    def checkpoint(self):
        self._try(self.partition.checkpoint(self._deployment.confirm))

    def step(self, *sizes, checkpoint=True):
        """Take a turn of each of a worker's loops, without moving the clock or reading events."""
        self.publish_grades(*sizes)
        self.run_jobs()
        while self.publish_grades(*sizes):
            pass
        self.run_jobs()
        if checkpoint:
            self.checkpoint()
        self.publish_lists()

    def work(self, seconds=3, **options):
        """Read all events, and take a step each second."""
        for _ in range(seconds):
            self.consume()
            self.step(**options)
            self._deployment.clock.now += 1

    def _try(self, coroutine):
        try:
            self._deployment.run(coroutine)
        except RuntimeError as error:
            self.errors.append(error)
