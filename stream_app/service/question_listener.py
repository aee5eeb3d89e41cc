"""Listen in Redis for moderators' questions, and reply for each partition that this worker has."""

import asyncio
import contextlib
import logging
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from pydantic import ValidationError
from redis.exceptions import NoPermissionError

from reputed.connections import REDIS_ERRORS
from reputed.errors import InvalidRequestError, ReputedError, UnavailableError, describe
from reputed.exchange import Reply, Request
from reputed.homes import home_partition
from reputed.questions import KINDS, Question
from stream_app.service.context import Context
from stream_app.service.pipeline import Pipeline

log = logging.getLogger(__name__)

_PING_SECONDS = 15
_RETRY_SECONDS = 1
_FORBIDDEN_SECONDS = 60
# Of each kind, so that a flood from public pages leaves the moderators their turn.
_MOST_WAITING = 100
# With more waiting than this, answering takes at most half of the time, and grading goes on.
_CROWD = 3
_READY_SECONDS = 0.1
_BUSY = "A worker has too many questions waiting. Ask again in a moment."


class QuestionListener:
    """This takes questions of one kind in turn, and those of different kinds side by side."""

    def __init__(self, context: Context, pipelines: Callable[[], list[Pipeline]]) -> None:
        self._context = context
        self._names = context.settings.names
        self._pipelines = pipelines
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[str] = Counter()

    async def listen(self) -> None:
        async with asyncio.TaskGroup() as replies:
            while True:
                try:
                    async for request in self._requests():
                        replies.create_task(self._reply(request))
                except NoPermissionError:
                    channels = f"&{self._names.namespace}:*"
                    log.warning("The console cannot work until Redis's ACL allows %s", channels)
                    await asyncio.sleep(_FORBIDDEN_SECONDS)
                except REDIS_ERRORS:  # The loop of the grades reports it.
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _requests(self) -> AsyncIterator[Request]:
        """This ends when the connection has gone silent."""
        async with self._context.redis.pubsub() as channel:
            await channel.subscribe(self._names.questions)
            was_silent = False
            while (message := await channel.get_message(timeout=_PING_SECONDS)) or not was_silent:
                was_silent = message is None
                if was_silent:
                    await channel.ping()
                elif message["type"] == "message":
                    with contextlib.suppress(ValidationError):
                        yield Request.model_validate_json(message["data"])

    async def _reply(self, request: Request) -> None:
        with contextlib.suppress(*REDIS_ERRORS):
            async with contextlib.aclosing(self.replies(request)) as replies:
                async for reply in replies:
                    channel = self._names.answers(request.id)
                    await self._context.redis.publish(channel, reply.model_dump_json())

    async def replies(self, request: Request) -> AsyncGenerator[Reply]:
        try:
            question = _question(request)
            homes = self._context.topology.partitions
            asked = (
                [home_partition(question.category, homes)] if question.category else range(homes)
            )
            pipelines = [p for p in self._pipelines() if p.partition.number in asked]
            if not pipelines:
                return
            async with self._turn(request, pipelines):
                for pipeline in pipelines:
                    answer = await pipeline.answerer.answer(question, request.slices)
                    yield Reply(
                        partition=pipeline.partition.number, awaited=len(asked), answer=answer
                    )
        except ReputedError as error:
            yield Reply(error=(type(error).__name__, str(error)))
        except Exception:  # No question may stop a worker.
            log.exception("Cannot answer a question of the kind %s", request.kind)
            yield Reply(error=("UnavailableError", "A worker failed to answer. Its log says why."))

    @contextlib.asynccontextmanager
    async def _turn(self, request: Request, pipelines: list[Pipeline]) -> AsyncIterator[None]:
        clock = self._context.clock
        # The asker must still be there to learn why there is no answer.
        deadline = clock() + request.seconds / 2
        while not all(pipeline.can_answer() for pipeline in pipelines):
            if clock() > deadline:
                raise UnavailableError(
                    "A worker is still catching up, so its answer would be partial."
                )
            await asyncio.sleep(_READY_SECONDS)
        if self._waiting[request.kind] >= _MOST_WAITING:
            raise UnavailableError(_BUSY)
        self._waiting[request.kind] += 1
        try:
            async with self._turns[request.kind]:
                if (started := clock()) > deadline:
                    raise UnavailableError(_BUSY)
                yield
                if self._waiting[request.kind] > _CROWD:
                    await asyncio.sleep(clock() - started)
        finally:
            self._waiting[request.kind] -= 1


def _question(request: Request) -> Question:
    if request.kind not in KINDS:
        raise InvalidRequestError(f"The workers know no question {request.kind!r}. Upgrade them.")
    try:
        return KINDS[request.kind].model_validate(request.question)
    except ValidationError as error:
        raise InvalidRequestError(describe(error)) from None
