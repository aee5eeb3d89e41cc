"""Run a worker: the Faust agents that feed its partitions, and the loops around them."""

import asyncio
import contextlib
import logging
import socket
import sys
import time
from collections.abc import AsyncIterable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from reputed.connections import REDIS_ERRORS, connect
from reputed.errors import ReputedError, UnavailableError
from reputed.results import WorkerStatus
from stream_app.codec.layouts import LAYOUTS, Layout
from stream_app.kafka.faust_driver import Fetch, FetchApp, Positions
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import Topology, check_unchanged, extents, scales_note
from stream_app.service.clock import SIZES, Wakeup
from stream_app.service.context import Context
from stream_app.service.exiting import exit_soon
from stream_app.service.jobs.executor import Executor
from stream_app.service.loops import Loops
from stream_app.service.monitoring.health import Health
from stream_app.service.monitoring.http import serve_health
from stream_app.service.monitoring.worker_registry import REPORT_SECONDS, WorkerRegistry
from stream_app.service.partition_manager import PartitionManager
from stream_app.service.question_listener import QuestionListener
from stream_app.service.router import Router
from stream_app.settings import Settings
from stream_app.storage.identity import keep, read_identity
from stream_app.storage.store import open_store

log = logging.getLogger(__name__)

_REDIS_SECONDS = 10
_KAFKA_SECONDS = 15


class Worker:
    """A worker consumes its share of the partitions, until it is stopped or any part fails."""

    def __init__(
        self, context: Context, manager: PartitionManager, health: Health, registry: WorkerRegistry
    ) -> None:
        self._context = context
        self._settings = context.settings
        self._manager = manager
        self._health = health
        self._registry = registry
        self._loaded = Wakeup()
        self._agent_failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._app = FetchApp(self._settings, manager.positions)
        self._app.when_assigned(manager.assign)
        for layout in LAYOUTS.values():
            topic = self._app.fetches(self._settings.names.topic(layout.name))
            self._app.agent(topic, name=layout.name)(self._agent(layout))

    async def run(self, stop: asyncio.Event, on_ready: Callable[[], None]) -> None:
        """Work until `stop` is set, then checkpoint. The first error of any part ends it all."""
        loops = Loops(self._context, self._manager, self._health)
        parts = [
            self._watch_consumer(on_ready),
            self._manager.keep_loaded(self._app.seek, self._loaded.set),
            loops.start_jobs(),
            *map(loops.publish_grades, SIZES),
            loops.publish_lists(),
            loops.checkpoint(),
            QuestionListener(self._context, lambda: self._manager.pipelines).listen(),
            self._report(),
            self._watch_topics(),
            stop.wait(),
        ]
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            endings: list[asyncio.Future[Any]] = [*tasks, self._agent_failure]
            done, _ = await asyncio.wait(endings, return_when="FIRST_COMPLETED")
            for task in done:
                task.result()
            await self._manager.save()
            if self._manager.save_error:
                raise ReputedError(self._manager.save_error)
        finally:
            exit_soon(sys.exception())
            for task in tasks:
                task.cancel()
            for pipeline in self._manager.pipelines:
                pipeline.runs.cancel()
            await asyncio.wait([asyncio.create_task(self._app.stop())])

    def _agent(self, layout: Layout) -> Callable[[Any], Coroutine[Any, Any, None]]:
        async def apply_events(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                try:
                    await self._manager.consume(layout, fetch, self._app.seek)
                except Exception as error:  # Faust would log a traceback and carry on.
                    if not self._agent_failure.done():
                        self._agent_failure.set_exception(error)
                # Faust hands over queued fetches without ever letting the other tasks run.
                await asyncio.sleep(0)

        return apply_events

    async def _watch_consumer(self, on_ready: Callable[[], None]) -> None:
        await self._app.start()
        note = scales_note(self._settings)
        reported: Positions = {}
        is_ready = False
        while True:
            self._health.note_turn("the consumer")
            await self._check_consumer()
            is_loaded = self._loaded.is_set()
            positions = self._manager.positions()
            if positions != reported and await self._app.report(positions, note):
                reported = positions
            # Only now do senders know our scales.
            if is_loaded and not is_ready:
                on_ready()
                is_ready = True
            if is_ready:
                await asyncio.sleep(1)
            else:
                await self._loaded.wait_until(self._context.clock() + 1)

    async def _check_consumer(self) -> None:
        for pipeline in self._manager.pipelines:
            pipeline.horizon.tick()
        consumer = await self._app.inspect()
        is_silent = consumer.silence > _KAFKA_SECONDS
        if is_silent and not self._health.kafka_is_silent:
            log.error("Kafka at %s is not answering; retrying", self._settings.kafka)
        self._health.kafka_is_silent = is_silent
        self._manager.note_ends(consumer.ends)

    async def _watch_topics(self) -> None:
        while True:
            await asyncio.sleep(_KAFKA_SECONDS)
            with contextlib.suppress(UnavailableError):
                await asyncio.to_thread(check_unchanged, self._settings, self._context.topology)

    async def _report(self) -> None:
        while True:
            self._health.dead_letters.tick()
            with contextlib.suppress(*REDIS_ERRORS):
                await self._registry.report(self._health.status())
            await asyncio.sleep(REPORT_SECONDS)


async def run_worker(
    settings: Settings,
    topology: Topology,
    executor: Executor,
    stop: asyncio.Event,
    on_ready: Callable[[], None],
    accepts_loss: bool,
) -> None:
    log.info("The state is in %s", open_store(settings))
    identity = read_identity(settings, topology)
    keep_identity = partial(keep, settings, topology, identity)
    status = WorkerStatus(
        host=socket.gethostname(),
        started=time.time(),
        heartbeat=time.time(),
        state=identity.id,
        settings=settings.shared_fingerprint,
        homes=identity.homes,
    )
    async with contextlib.AsyncExitStack() as stack:
        redis = await stack.enter_async_context(
            connect(settings.redis.get_secret_value(), _REDIS_SECONDS, asynchronous=True)
        )
        registry = WorkerRegistry(redis, settings.names)
        stack.push_async_callback(registry.leave)
        with contextlib.suppress(*REDIS_ERRORS):
            await registry.join(status)
        # Only now, so that a worker that is turned away changes no scale.
        keep_identity()
        forwards = await stack.enter_async_context(Outbox(settings, compress=True))
        outputs = await stack.enter_async_context(Outbox(settings, compress=False))
        homes = replace(topology, partitions=identity.homes)
        context = Context(settings, homes, redis, outputs, partial(extents, settings))
        router = Router(context, forwards)
        manager = PartitionManager(context, router, executor, keep_identity, accepts_loss)
        health = Health(context, manager, router.dead_letters, executor, status)
        await stack.enter_async_context(serve_health(settings, health))
        await Worker(context, manager, health, registry).run(stop, on_ready)
