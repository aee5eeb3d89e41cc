"""Share categories between two publishing loops, so that small ones never wait for large ones."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from stream_app.service.clock import Clock, Size
from stream_app.service.jobs.lanes import rank_of
from stream_app.service.jobs.schedule import Plan
from workers.arrays import Flags, Ints

# Rescoring ten million ratings at once takes about a third of this on a slow machine.
_STUCK_SECONDS = 30


@dataclass(frozen=True)
class Turn:
    """In a turn, one loop alone publishes the grades of some categories."""

    size: Size
    codes: Ints
    has_left_out: bool
    """Whether the other loop still holds a category that has changed its size."""
    is_slowest: bool
    """Whether the partition has no larger categories, so that this loop times its events."""

    def covers(self, plan: Plan) -> bool:
        """Say whether this turn may publish the plan's results."""
        return plan.lane.size == self.size and bool(np.isin(plan.categories, self.codes).all())

    def among(self, categories: Flags) -> Flags:
        """Keep only the flags of this turn's categories."""
        kept = np.zeros_like(categories)
        kept[self.codes] = categories[self.codes]
        return kept


class Turns:
    """This gives each category to the loop for its size, and never to both loops at once."""

    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock
        self._categories = Columns(is_taken=(np.bool_, False), taken_at=(np.float64, 0))

    def stuck(self) -> Ints:
        """Return the categories whose turn has gone on so long that their grades are stale."""
        is_old = self._categories["taken_at"] < self._clock() - _STUCK_SECONDS
        return np.flatnonzero(self._categories["is_taken"] & is_old)

    @contextlib.contextmanager
    def take(self, size: Size, unpublished: Iterable[Plan]) -> Iterator[Turn]:
        """A category that grows or shrinks stays with its refresh until that is all published."""
        is_large = rank_of(self._ledger.totals.category_ratings) > 0
        for plan in unpublished:
            is_large[plan.categories] = plan.lane.size == "large"
        wanted = is_large == (size == "large")
        self._categories.grow_to(len(wanted))
        is_taken = self._categories["is_taken"]
        turn = Turn(
            size,
            codes=np.flatnonzero(wanted & ~is_taken),
            has_left_out=bool((wanted & is_taken).any()),
            is_slowest=is_large.any() == (size == "large"),
        )
        is_taken[turn.codes] = True
        self._categories["taken_at"][turn.codes] = self._clock()
        try:
            yield turn
        finally:
            self._categories["is_taken"][turn.codes] = False
