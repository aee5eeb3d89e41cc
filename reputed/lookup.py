"""Read grades, explanations and recommendations from Redis, and choose for a group."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from pydantic import TypeAdapter

from reputed import plans
from reputed.choice import plan_choice
from reputed.connections import REDIS_ERRORS, connect
from reputed.errors import UnavailableError
from reputed.events import DEFAULT_CATEGORY
from reputed.merges import merged_into
from reputed.names import DEFAULT_NAMESPACE, DEFAULT_REDIS, Names, Rule, is_cluster, redis_address
from reputed.overall import overall
from reputed.plans import Id
from reputed.reads import NO_CATEGORY, Plan, Read, follow
from reputed.results import (
    Alert,
    Alike,
    Category,
    CategoryStatus,
    Choice,
    Explanation,
    Grade,
    GradeChange,
    Overall,
    Recommendation,
)

_ALIKE = TypeAdapter(list[Alike])
_HISTORY = TypeAdapter(list[GradeChange])


class _Client:
    """This base class holds the address and the key names that both kinds of lookup use."""

    def __init__(
        self, redis: str = DEFAULT_REDIS, *, namespace: str = DEFAULT_NAMESPACE, timeout: float = 1
    ) -> None:
        """It connects when first used. A lookup that Redis leaves unanswered for `timeout` seconds,
        twice, raises `UnavailableError`."""
        self._url = redis
        self._timeout = timeout
        self.names = Names(namespace)

    def _commands(self, category: Id, reads: list[Read]) -> list[tuple[Any, ...]]:
        return [
            (read.command, *read.before, self._key(category, read), *read.arguments)
            for read in reads
        ]

    def _overall(self, services: Iterable[Id]) -> Plan[dict[str, Overall | None]]:
        return overall(plans.ids(services), self.names, is_cluster(self._url))

    def _key(self, category: Id, read: Read) -> str:
        if read.category == NO_CATEGORY:
            return str(getattr(self.names, read.part))
        return self.names.key(read.category or str(category), read.part)

    def unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(
            f"Cannot use Redis at {redis_address(self._url)}: {str(error).rstrip('.')}."
        )


class Lookup(_Client):
    """A lookup reads published results from Redis. Threads may share one.

    >>> with Lookup("redis://127.0.0.1:6379") as lookup:
    ...     lookup.grades(["maple", "willow"], category="shops")
    """

    @cached_property
    def redis(self) -> Any:
        return connect(self._url, self._timeout)

    def grade(self, service: Id, category: Id = DEFAULT_CATEGORY) -> Grade | None:
        return self.run(category, plans.grade(service))

    def grades(
        self, services: Iterable[Id], category: Id = DEFAULT_CATEGORY
    ) -> dict[str, Grade | None]:
        """A page of services in one round trip, in the order asked. None means no grade."""
        return self.run(category, plans.grades(plans.ids(services)))

    def mixed_grades(self, pairs: Iterable[tuple[Id, Id]]) -> list[Grade | None]:
        """A page of (service, category) pairs in one round trip, in the order asked."""
        return self.run(NO_CATEGORY, plans.mixed_grades(pairs))

    def overall(self, services: Iterable[Id]) -> dict[str, Overall | None]:
        """Each service's categories and one grade for them all, in one round trip."""
        return self.run(NO_CATEGORY, self._overall(services))

    def merged_into(self, service: Id, category: Id = DEFAULT_CATEGORY) -> str | None:
        """The service that this one counts for, if it has been merged."""
        return self.run(category, merged_into(str(service)))

    def category_status(self, category: Id = DEFAULT_CATEGORY) -> CategoryStatus | None:
        """What its rules, previews and profile model do, as of its last refresh."""
        return self.run(category, plans.category_status())

    def top(
        self, count: int = 10, category: Id = DEFAULT_CATEGORY, offset: int = 0
    ) -> dict[str, Grade]:
        """The best services by `low`, best first."""
        return self.run(category, plans.top(count, offset))

    def explanation(self, service: Id, category: Id = DEFAULT_CATEGORY) -> Explanation | None:
        return self.run(category, plans.record("explanations", service, Explanation))

    def history(self, service: Id, category: Id = DEFAULT_CATEGORY) -> list[GradeChange]:
        return self.run(category, plans.entries("history", service, _HISTORY))

    def alike(self, service: Id, category: Id = DEFAULT_CATEGORY) -> list[Alike]:
        return self.run(category, plans.entries("alike", service, _ALIKE))

    def recommendations(self, user: Id, category: Id = DEFAULT_CATEGORY) -> list[Recommendation]:
        """The user's own list, or the category's for a user who has none."""
        return self.run(category, plans.recommendations(user))

    def segment(self, user: Id, category: Id = DEFAULT_CATEGORY) -> int | None:
        return self.run(category, plans.segment(user))

    def choose(
        self,
        members: Iterable[Id],
        candidates: Iterable[Id] | None = None,
        category: Id = DEFAULT_CATEGORY,
        rule: Rule = "ranked-pairs",
    ) -> Choice:
        """Order services for a group. By default: the hundred best, and any that members ranked."""
        return self.run(category, _choice(members, candidates, category, rule))

    def categories(self, count: int = 100, offset: int = 0) -> list[Category]:
        """List the categories, those with the most ratings first."""
        return self.run(NO_CATEGORY, plans.categories(count, offset))

    def alerts(self, count: int = 100) -> list[Alert]:
        """List the newest alerts first, out of the last thousand in all categories."""
        return self.run(NO_CATEGORY, plans.alerts(count))

    def run[T](self, category: Id, plan: Plan[T]) -> T:
        try:
            return follow(plan, lambda reads: self._ask(self._commands(category, reads)))
        except REDIS_ERRORS as error:
            raise self.unavailable(error) from error

    def _ask(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        if len(commands) == 1:
            return [self.redis.execute_command(*commands[0])]
        return list(_pipeline(self.redis, commands).execute())

    def close(self) -> None:
        if redis := vars(self).pop("redis", None):
            redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncLookup(_Client):
    """This client offers the methods of `Lookup` for asyncio."""

    @cached_property
    def redis(self) -> Any:
        return connect(self._url, self._timeout, asynchronous=True)

    async def grade(self, service: Id, category: Id = DEFAULT_CATEGORY) -> Grade | None:
        return await self.run(category, plans.grade(service))

    async def grades(
        self, services: Iterable[Id], category: Id = DEFAULT_CATEGORY
    ) -> dict[str, Grade | None]:
        return await self.run(category, plans.grades(plans.ids(services)))

    async def mixed_grades(self, pairs: Iterable[tuple[Id, Id]]) -> list[Grade | None]:
        return await self.run(NO_CATEGORY, plans.mixed_grades(pairs))

    async def overall(self, services: Iterable[Id]) -> dict[str, Overall | None]:
        return await self.run(NO_CATEGORY, self._overall(services))

    async def merged_into(self, service: Id, category: Id = DEFAULT_CATEGORY) -> str | None:
        return await self.run(category, merged_into(str(service)))

    async def category_status(self, category: Id = DEFAULT_CATEGORY) -> CategoryStatus | None:
        return await self.run(category, plans.category_status())

    async def top(
        self, count: int = 10, category: Id = DEFAULT_CATEGORY, offset: int = 0
    ) -> dict[str, Grade]:
        return await self.run(category, plans.top(count, offset))

    async def explanation(self, service: Id, category: Id = DEFAULT_CATEGORY) -> Explanation | None:
        return await self.run(category, plans.record("explanations", service, Explanation))

    async def history(self, service: Id, category: Id = DEFAULT_CATEGORY) -> list[GradeChange]:
        return await self.run(category, plans.entries("history", service, _HISTORY))

    async def alike(self, service: Id, category: Id = DEFAULT_CATEGORY) -> list[Alike]:
        return await self.run(category, plans.entries("alike", service, _ALIKE))

    async def recommendations(
        self, user: Id, category: Id = DEFAULT_CATEGORY
    ) -> list[Recommendation]:
        return await self.run(category, plans.recommendations(user))

    async def segment(self, user: Id, category: Id = DEFAULT_CATEGORY) -> int | None:
        return await self.run(category, plans.segment(user))

    async def choose(
        self,
        members: Iterable[Id],
        candidates: Iterable[Id] | None = None,
        category: Id = DEFAULT_CATEGORY,
        rule: Rule = "ranked-pairs",
    ) -> Choice:
        return await self.run(category, _choice(members, candidates, category, rule))

    async def categories(self, count: int = 100, offset: int = 0) -> list[Category]:
        return await self.run(NO_CATEGORY, plans.categories(count, offset))

    async def alerts(self, count: int = 100) -> list[Alert]:
        return await self.run(NO_CATEGORY, plans.alerts(count))

    async def run[T](self, category: Id, plan: Plan[T]) -> T:
        try:
            reads = next(plan)
            while True:
                reads = plan.send(await self._ask(self._commands(category, reads)))
        except StopIteration as finished:
            result: T = finished.value
            return result
        except REDIS_ERRORS as error:
            raise self.unavailable(error) from error

    async def _ask(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        if len(commands) == 1:
            return [await self.redis.execute_command(*commands[0])]
        return list(await _pipeline(self.redis, commands).execute())

    async def close(self) -> None:
        if redis := vars(self).pop("redis", None):
            await redis.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _pipeline(redis: Any, commands: list[tuple[Any, ...]]) -> Any:
    pipeline = redis.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline


def _choice(
    members: Iterable[Id], candidates: Iterable[Id] | None, category: Id, rule: Rule
) -> Plan[Choice]:
    slate = None if candidates is None else plans.ids(candidates)
    return plan_choice(str(category), plans.ids(members), slate, rule)
