"""The worker: Faust agents that feed the partitions, and the timers around them."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import AsyncIterable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from redis.asyncio import Redis

from reputed.connections import REDIS_ERRORS, connect
from reputed.errors import ReputedError, UnavailableError
from reputed.results import WorkerStatus
from stream_app.codec.layouts import LAYOUTS, Layout
from stream_app.engine.warm_up import warm_up_advice
from stream_app.kafka.faust_driver import Fetch, FetchApp, Positions
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import Topology, check_unchanged, scales_note
from stream_app.service.monitoring.health import Health
from stream_app.service.monitoring.http import serve_health
from stream_app.service.monitoring.worker_registry import REPORT_SECONDS, WorkerRegistry
from stream_app.service.partition_manager import PartitionManager
from stream_app.service.router import Router
from stream_app.settings import Settings
from stream_app.storage.identity import keep, read_identity
from stream_app.storage.store import open_store

log = logging.getLogger(__name__)

_PUBLISH_SECONDS, _IDLE_SECONDS = 0.08, 0.4
_ADVISE_SECONDS, _BEHIND_ADVISE_SECONDS = 0.5, 2
# From so many events waiting until so few, or with so many categories to claim,
# catching up comes before fresh grades.
_BEHIND_EVENTS, _CAUGHT_UP_EVENTS, _BEHIND_CLAIMS = 300_000, 20_000, 50
# After catching up, the grades get this long before the heavier jobs compete with them.
_CALM_SECONDS = 5
_BEHIND_REST_FACTOR = 8
# An erasure has a partition written anew. However many there are, that takes a fifth of the time.
_CHECKPOINT_REST_FACTOR = 4
_REDIS_SECONDS, _KAFKA_SECONDS = 10, 15
_STOP_SECONDS = 10


class Worker:
    """Runs the agents, and the loops that publish, refresh, checkpoint and report."""

    def __init__(
        self, intake: Router, redis: Redis, status: WorkerStatus, keep_identity: Callable[[], None]
    ) -> None:
        self._intake, self._redis, self._settings = intake, redis, intake.settings
        self.holdings = PartitionManager(intake, redis, lambda: self._app.seek(), keep_identity)
        self.vitals = Health(self.holdings, intake.meter, intake.dead_letters, status)
        self._loaded = asyncio.Event()
        self._most_lag, self._news = _BEHIND_EVENTS, asyncio.Event()
        self._publish_now, self._refresh_now = asyncio.Event(), asyncio.Event()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._app: FetchApp = FetchApp(self._settings, self.holdings.positions)
        self._app.when_assigned(self.holdings.assign)
        for layout in LAYOUTS.values():
            topic = self._app.fetches(self._settings.names.topic(layout.name))
            self._app.agent(topic, name=layout.name)(self._agent(layout))

    async def run(
        self, roster: WorkerRegistry, stop: asyncio.Event, on_ready: Callable[[], None]
    ) -> None:
        """Work until `stop` is set, then checkpoint. The first error of any part ends it all."""
        jobs = [self._serve(on_ready), self.holdings.keep_loaded(self._loaded.set)]
        jobs.append(self._report(roster))
        jobs += self._publish(), self._refresh(), self._fit(), self._advise()
        jobs += self._checkpoint(), self._watch_topics()
        tasks = [asyncio.create_task(job) for job in (*jobs, stop.wait())]
        try:
            endings: list[asyncio.Future[Any]] = [*tasks, self._failure]
            done, _ = await asyncio.wait(endings, return_when="FIRST_COMPLETED")
            for task in done:
                task.result()
            await self.holdings.save()
            if self.holdings.save_error:
                raise ReputedError(self.holdings.save_error)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=_STOP_SECONDS)

    def _agent(self, layout: Layout) -> Callable[[Any], Coroutine[Any, Any, None]]:
        async def apply_events(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                try:
                    await self.holdings.consume(layout, fetch)
                    self._news.set()
                except Exception as error:  # Faust would log a traceback and carry on.
                    if not self._failure.done():
                        self._failure.set_exception(error)
                # Faust hands over queued fetches without ever letting the timers run.
                await asyncio.sleep(0)

        return apply_events

    @property
    def _behind(self) -> bool:
        self._most_lag = _CAUGHT_UP_EVENTS if self.holdings.lag > self._most_lag else _BEHIND_EVENTS
        return self._most_lag == _CAUGHT_UP_EVENTS

    def _turn(self, job: str) -> bool:
        self.vitals.turns[job] = time.monotonic()
        return True

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        await self._app.start()
        reported: Positions = {}
        note, is_ready = scales_note(self._settings), False
        while self._turn("the consumer"):
            await self._app.check()
            silent = await self._app.silence() > _KAFKA_SECONDS
            if silent and not self.vitals.kafka_is_silent:
                log.error("Kafka at %s is not answering; retrying", self._settings.kafka)
            self.vitals.kafka_is_silent = silent
            self.holdings.note_ends(await self._app.ends())
            positions, is_loaded = self.holdings.positions(), self._loaded.is_set()
            if positions != reported and await self._app.report(positions, note):
                reported = positions
            # Only now do senders know our scales.
            if is_loaded and not is_ready:
                on_ready()
                is_ready = True
            await (asyncio.sleep(1) if is_ready else _wait(self._loaded, 1))

    async def _watch_topics(self) -> None:
        while True:
            await asyncio.sleep(_KAFKA_SECONDS)
            with contextlib.suppress(UnavailableError):
                await asyncio.to_thread(check_unchanged, self._settings, self._intake.topology)

    async def _report(self, roster: WorkerRegistry) -> None:
        while True:
            self._intake.dead_letters.tick()
            with contextlib.suppress(*REDIS_ERRORS):
                await roster.report(self.vitals.status())
            await asyncio.sleep(REPORT_SECONDS)

    async def _publish(self) -> None:
        while self._turn("publishing"):
            started, busy = time.monotonic(), False
            self._publish_now.clear()
            self._news.clear()
            for partition in self.holdings.partitions:
                partition.horizon.tick()
            try:
                if self.vitals.redis_error:
                    # A turn that has nothing to write would not show that Redis takes writes.
                    await self._redis.set(f"{self._settings.namespace}:probe", 1, ex=1)
                for partition in self.holdings.partitions:
                    busy |= await partition.publish(is_live=not self.vitals.kafka_is_silent)
                    if partition.has_results and not self._behind:
                        self._publish_now.set()
                    if partition.awaiting_refresh:
                        self._refresh_now.set()
                self.vitals.redis_error = None
            except REDIS_ERRORS as error:
                # redis-py quotes the command that failed, and so users' data.
                cause = str(error).rpartition("caused error: ")[2][:300]
                if not self.vitals.redis_error:
                    log.error(
                        "Redis at %s failed; retrying: %s", self._settings.redis_address, cause
                    )
                self.vitals.redis_error = cause
                await asyncio.sleep(1)
            ended = time.monotonic()
            await _wait(self._publish_now, _PUBLISH_SECONDS)
            if not (busy or self._publish_now.is_set()):
                await _wait(self._news, _IDLE_SECONDS)
            while self._behind and not self._publish_now.is_set():
                if time.monotonic() - ended > _BEHIND_REST_FACTOR * (ended - started):
                    break
                await _wait(self._publish_now, _PUBLISH_SECONDS)

    async def _refresh(self) -> None:
        calm_at = 0.0
        while self._turn("refreshing"):
            self._refresh_now.clear()
            for partition in (partitions := self.holdings.partitions):
                behind = (
                    self._behind or sum(p.awaiting_refresh for p in partitions) > _BEHIND_CLAIMS
                )
                if behind:
                    calm_at = time.monotonic() + _CALM_SECONDS
                if await partition.refresh(behind, time.monotonic() < calm_at):
                    self._publish_now.set()
                    self._news.set()
            await _wait(self._refresh_now, min(self._settings.refresh, 0.25))

    async def _fit(self) -> None:
        while True:
            for partition in self.holdings.partitions:
                await partition.counsel.fit()
            await asyncio.sleep(_ADVISE_SECONDS)

    async def _advise(self) -> None:
        if self._settings.top:
            await asyncio.to_thread(warm_up_advice, self._settings)
        while self._turn("listing"):
            started, behind, busy, failure = time.monotonic(), self._behind, False, None
            for partition in self.holdings.partitions:
                try:
                    busy |= await partition.advise(behind)
                except REDIS_ERRORS:  # `_publish` reports it, and claims again what was given up.
                    break
                except Exception as error:  # Grading goes on, and the turn is taken again.
                    if (failure := type(error).__name__) != self.vitals.list_error:
                        log.exception("Cannot make lists")
                    self._intake.meter.failures["lists"] += 1
            self.vitals.list_error, took = failure, time.monotonic() - started
            if behind:
                await asyncio.sleep(max(_BEHIND_ADVISE_SECONDS, _BEHIND_REST_FACTOR * took))
            else:
                await asyncio.sleep(max(0, _ADVISE_SECONDS - took) if busy else _ADVISE_SECONDS)

    async def _checkpoint(self) -> None:
        took = 0.0
        while True:
            await asyncio.sleep(max(self._settings.checkpoint, _CHECKPOINT_REST_FACTOR * took))
            self._turn("checkpointing")
            await self.holdings.save()
            took = min(time.monotonic() - self.vitals.turns.pop("checkpointing"), 60)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def run_worker(
    settings: Settings,
    topology: Topology,
    stop: asyncio.Event,
    on_ready: Callable[[], None],
    accepts_loss: bool,
) -> None:
    log.info("The state is in %s", open_store(settings))
    identity = read_identity(settings, topology)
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
        roster = WorkerRegistry(redis, settings.names)
        stack.push_async_callback(roster.leave)
        with contextlib.suppress(*REDIS_ERRORS):
            await roster.join(status)
        # Only now, so that a worker that is turned away changes no scale.
        (keep_identity := partial(keep, settings, topology, identity))()
        forwards = await stack.enter_async_context(Outbox(settings, compress=True))
        outputs = await stack.enter_async_context(Outbox(settings, compress=False))
        intake = Router(settings, replace(topology, partitions=identity.homes), forwards, outputs)
        worker = Worker(intake, redis, status, keep_identity)
        worker.holdings.accepts_loss = accepts_loss
        await stack.enter_async_context(serve_health(settings, worker.vitals))
        await worker.run(roster, stop, on_ready)
