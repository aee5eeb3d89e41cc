"""List each service's categories in one Redis key, so that it can be looked up by its id alone.

The key spans all categories, so it cannot be written through the fence. It is safe without that
because entries are only ever added, and a reader skips those that have no record.
"""

import numpy as np

from reputed.overall import index_entry
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.service.context import Context
from workers.arrays import Ints

_ENTRIES_PER_WRITE = 5_000


class ServiceIndex:
    """This adds one partition's services to the index, and adds them again if Redis loses them."""

    def __init__(self, context: Context, ledger: Ledger, number: int) -> None:
        self._redis = context.redis
        self._key = context.settings.names.services
        self._ledger = ledger
        self._services = Columns(is_listed=(np.bool_, False))
        # No service's entry starts with a letter.
        self._mark = f"partition {number}"
        self._is_marked = False

    def forget(self, categories: list[int]) -> None:
        self._is_listed[np.isin(self._ledger.services.category, categories)] = False

    async def add(self, services: Ints) -> None:
        await self._write(services[~self._is_listed[services]])

    async def check(self) -> None:
        """The partition's mark is there only if the key has not been lost since we filled it."""
        if self._is_marked and await self._redis.zscore(self._key, self._mark) is not None:
            return
        self._is_marked = False
        await self._redis.zadd(self._key, {self._mark: 0})
        await self._write(np.flatnonzero(self._is_listed))
        self._is_marked = True

    async def _write(self, services: Ints) -> None:
        ledger = self._ledger
        for start in range(0, len(services), _ENTRIES_PER_WRITE):
            some = services[start : start + _ENTRIES_PER_WRITE]
            categories = ledger.category_ids.names(ledger.services.category[some]).to_list()
            names = ledger.services.names(some).to_list()
            entries = map(index_entry, names, categories, strict=True)
            await self._redis.zadd(self._key, dict.fromkeys(entries, 0))
            self._is_listed[some] = True

    @property
    def _is_listed(self) -> Ints:
        self._services.grow_to(len(self._ledger.services))
        return self._services["is_listed"]
