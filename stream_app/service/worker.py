"""The worker: Faust agents that feed the partitions, and the timers around them."""

import asyncio
import contextlib
import logging
import tempfile
import time
from collections.abc import AsyncIterable, Callable, Coroutine
from pathlib import Path
from typing import Any

from redis.asyncio import Redis

from reputed.connections import REDIS_ERRORS, connect
from reputed.errors import ReputedError
from stream_app.codec.layouts import LAYOUTS, Layout
from stream_app.engine.warm_up import warm_up_advice
from stream_app.kafka.faust_driver import Fetch, FetchApp, Positions
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import Topology, offset_ranges
from stream_app.service.checkpoints import Checkpoints, OvertakenError
from stream_app.service.health import serve_health
from stream_app.service.intake import Intake
from stream_app.service.partition import Partition
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_PUBLISH_SECONDS = 0.08
_ADVISE_SECONDS, _BEHIND_ADVISE_SECONDS = 0.5, 2
# With more events than this waiting, catching up comes before fresh grades.
_BEHIND_EVENTS = 20_000
_BEHIND_REST_FACTOR = 4
_REDIS_SECONDS, _KAFKA_SECONDS = 30, 15
_STOP_SECONDS = 10


class Worker:
    def __init__(self, intake: Intake, redis: Redis, scratch: Path) -> None:
        self._intake, self._redis, self._settings = intake, redis, intake.settings
        self._partitions: dict[int, Partition] = {}
        self._assigned: set[int] | None = None
        self._reassigned, self._publish_now, self._refresh_now = (asyncio.Event() for _ in range(3))
        self._redis_error: str | None = None
        self._kafka_is_silent = False
        self._saving = asyncio.Lock()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._app = FetchApp(self._settings, self._positions, scratch)
        self._app.when_assigned(self._on_assigned)
        for layout in LAYOUTS.values():
            topic = self._app.fetches(self._settings.names.topic(layout.name))
            self._app.agent(topic, name=layout.name)(self._agent(layout))

    async def run(self, stop: asyncio.Event, on_ready: Callable[[], None]) -> None:
        """Work until `stop` is set, then checkpoint. The first error of any part ends it all."""
        jobs = [self._serve(), self._load(on_ready), self._publish(), self._refresh()]
        jobs += self._fit(), self._advise(), self._checkpoint()
        tasks = [asyncio.create_task(job) for job in (*jobs, stop.wait())]
        try:
            endings: list[asyncio.Future[Any]] = [*tasks, self._failure]
            done, _ = await asyncio.wait(endings, return_when="FIRST_COMPLETED")
            for task in done:
                task.result()
            await self._save_all()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait([asyncio.create_task(self._app.stop())], timeout=_STOP_SECONDS)

    def problems(self) -> list[str]:
        """Why grades are not flowing, if they are not."""
        problems = [f"Redis: {self._redis_error}"] if self._redis_error else []
        if self._kafka_is_silent:
            problems.append("Kafka is not answering")
        if self._assigned is None or self._assigned - self._partitions.keys():
            problems.append("starting")
        for partition in self._partitions.values():
            failures = partition.counsel.failures | partition.failures
            problems += [f"category {name}: {why}" for name, why in failures.items()]
        return problems

    def _agent(self, layout: Layout) -> Callable[[Any], Coroutine[Any, Any, None]]:
        async def apply_events(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                try:
                    await self._consume(layout, fetch)
                except Exception as error:  # Faust would log a traceback and carry on.
                    if not self._failure.done():
                        self._failure.set_exception(error)
                # Faust hands over queued fetches without ever letting the timers run.
                await asyncio.sleep(0)

        return apply_events

    async def _consume(self, layout: Layout, fetch: Fetch) -> None:
        if not (partition := self._partitions.get(fetch.partition)):
            return
        if fetch.start <= partition.offsets[layout.name]:
            await partition.consume(layout, fetch)
        else:
            # A rebalance dropped a fetch, or Kafka no longer has the events in between.
            await self._check_offsets({fetch.partition: partition})
            await self._app.seek()

    def _positions(self) -> Positions:
        return {
            (self._settings.names.topic(kind), number): offset
            for number, partition in list(self._partitions.items())
            for kind, offset in partition.offsets.items()
        }

    @property
    def _behind(self) -> bool:
        return sum(sum(p.lag.values()) for p in self._partitions.values()) > _BEHIND_EVENTS

    def _on_assigned(self, assigned: set[int]) -> None:
        self._assigned = assigned
        self._partitions = {n: p for n, p in self._partitions.items() if n in self._assigned}
        log.info("Assigned partitions %s", sorted(self._assigned))
        self._reassigned.set()

    async def _serve(self) -> None:
        await self._app.start()
        reported: Positions = {}
        while True:
            await self._app.check()
            silent = await self._app.silence() > _KAFKA_SECONDS
            if silent and not self._kafka_is_silent:
                log.error("Kafka at %s is not answering; retrying", self._settings.kafka)
            self._kafka_is_silent = silent
            if (positions := self._positions()) != reported and await self._app.report(positions):
                reported = positions
            await asyncio.sleep(1)

    async def _load(self, on_ready: Callable[[], None]) -> None:
        first = True
        while await self._reassigned.wait():
            self._reassigned.clear()
            missing = sorted((self._assigned or set()) - self._partitions.keys())
            loaded = {number: await self._open(number) for number in missing}
            if loaded:
                await self._check_offsets(loaded)
                self._partitions |= {n: p for n, p in loaded.items() if n in (self._assigned or ())}
                await self._app.seek()
            if first:
                on_ready()
                first = False

    async def _open(self, number: int) -> Partition:
        checkpoints = Checkpoints(self._settings, self._intake.topology, number)
        ledger = await asyncio.to_thread(checkpoints.load)
        return Partition(checkpoints, ledger, self._intake, self._redis)

    async def _check_offsets(self, partitions: dict[int, Partition]) -> None:
        wanted = {(k, n): at for n, p in partitions.items() for k, at in p.offsets.items()}
        kept = await asyncio.to_thread(offset_ranges, self._settings, list(partitions))
        for (kind, number), offset in wanted.items():
            offsets = kept[kind, number]
            if not offsets.start <= offset <= offsets.stop:
                raise ReputedError(
                    f"Partition {number} of {self._settings.names.topic(kind)} is needed from "
                    f"offset {offset}, but Kafka has only {offsets.start} to {offsets.stop}, and "
                    "grades from part of the data would be wrong. Point --state at the directory "
                    "with the newest checkpoints, or send the history to another --namespace."
                )

    async def _publish(self) -> None:
        while True:
            started = time.monotonic()
            self._publish_now.clear()
            try:
                for partition in list(self._partitions.values()):
                    await partition.publish(is_live=not self._kafka_is_silent)
                    if partition.has_results and not self._behind:
                        self._publish_now.set()
                    if partition.awaits_refresh:
                        self._refresh_now.set()
                self._redis_error = None
            except REDIS_ERRORS as error:
                if not self._redis_error:
                    log.error(
                        "Redis at %s failed; retrying: %s", self._settings.redis_address, error
                    )
                self._redis_error = str(error)
                await asyncio.sleep(1)
            ended = time.monotonic()
            await _wait(self._publish_now, _PUBLISH_SECONDS)
            while self._behind and not self._publish_now.is_set():
                if time.monotonic() - ended > _BEHIND_REST_FACTOR * (ended - started):
                    break
                await _wait(self._publish_now, _PUBLISH_SECONDS)

    async def _refresh(self) -> None:
        while True:
            self._refresh_now.clear()
            for partition in list(self._partitions.values()):
                if await partition.refresh(self._behind):
                    self._publish_now.set()
            await _wait(self._refresh_now, min(self._settings.refresh, 0.25))

    async def _fit(self) -> None:
        while True:
            for partition in list(self._partitions.values()):
                await partition.counsel.fit()
            await asyncio.sleep(_ADVISE_SECONDS)

    async def _advise(self) -> None:
        if self._settings.top:
            await asyncio.to_thread(warm_up_advice, self._settings)
        while True:
            started, behind, busy = time.monotonic(), self._behind, False
            # `_publish` reports a failing Redis, and claims again what was given up.
            with contextlib.suppress(*REDIS_ERRORS):
                for partition in list(self._partitions.values()):
                    busy |= await partition.advise(behind)
            took = time.monotonic() - started
            if behind:
                await asyncio.sleep(max(_BEHIND_ADVISE_SECONDS, _BEHIND_REST_FACTOR * took))
            else:
                await asyncio.sleep(max(0, _ADVISE_SECONDS - took) if busy else _ADVISE_SECONDS)

    async def _checkpoint(self) -> None:
        while True:
            await asyncio.sleep(self._settings.checkpoint)
            await self._save_all()

    async def _save_all(self) -> None:
        async with self._saving:
            for number, partition in list(self._partitions.items()):
                try:
                    await partition.checkpoint()
                except OvertakenError:
                    log.warning("Another worker checkpointed partition %d; reloading", number)
                    if self._partitions.get(number) is partition:
                        del self._partitions[number]
                    self._reassigned.set()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def run_worker(
    settings: Settings, topology: Topology, stop: asyncio.Event, on_ready: Callable[[], None]
) -> None:
    async with contextlib.AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reputed-")))
        redis = await stack.enter_async_context(
            connect(settings.redis.get_secret_value(), _REDIS_SECONDS, asynchronous=True)
        )
        forwards = await stack.enter_async_context(Outbox(settings, compress=True))
        outputs = await stack.enter_async_context(Outbox(settings, compress=False))
        worker = Worker(Intake(settings, topology, forwards, outputs), redis, scratch)
        await stack.enter_async_context(serve_health(settings.http_port, worker.problems))
        await worker.run(stop, on_ready)
