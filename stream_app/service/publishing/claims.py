"""Claim categories in Redis, and give them up.

A category is claimed once we have reached the offsets that Redis reflects, and then everything is
written from a full refresh. Later writes carry only changes. A write that is refused, or whose fate
is unknown, gives the claim up, and the same path then refills an emptied or rolled-back Redis.
"""

import contextlib
from collections.abc import Collection, Iterator

import numpy as np

from stream_app.engine.state.ledger import Ledger
from stream_app.service.clock import NEVER, Clock
from stream_app.service.lifecycle import Event, Lifecycle, State
from stream_app.service.publishing.fence import Claim, Fence
from stream_app.service.publishing.horizon import Horizon

_CHECK_SECONDS = 0.5
_CATEGORIES_PER_CHECK = 1_000


class Claims:
    """This holds one partition's claims, and finds out which further categories it may claim."""

    def __init__(
        self, ledger: Ledger, lifecycle: Lifecycle, fence: Fence, horizon: Horizon, clock: Clock
    ) -> None:
        self._ledger = ledger
        self._lifecycle = lifecycle
        self._fence = fence
        self._horizon = horizon
        self._clock = clock
        self.held: dict[int, Claim] = {}
        self.fresh: set[int] = set()
        """The claims for which nobody has yet looked at what Redis has of users and the catalog."""
        self.held_back_since: float | None = None
        """Since when Redis has been ahead of us in some category."""
        self._checked_at = -NEVER
        self._categories_checked = 0

    @property
    def check_at(self) -> float:
        """When `check` next has work."""
        if not self._lifecycle.in_state(State.UNCLAIMED).any():
            return NEVER
        has_new = len(self._ledger.categories) > self._categories_checked
        return -NEVER if has_new else self._checked_at + _CHECK_SECONDS

    async def check(self, offsets: dict[str, int]) -> None:
        """Mark the unclaimed categories in which we have caught up with Redis."""
        check_at = self.check_at
        if check_at == NEVER:
            self.held_back_since = None
        if check_at > self._clock():
            return
        self._checked_at = self._clock()
        self._categories_checked = len(self._ledger.categories)
        unclaimed = np.flatnonzero(self._lifecycle.in_state(State.UNCLAIMED))
        busiest = np.argsort(-self._ledger.dirty.changes[unclaimed])[:_CATEGORIES_PER_CHECK]
        found = await self.claimable(unclaimed[busiest].tolist(), offsets)
        self._lifecycle.was_in_redis[list(found)] = [bool(c.offsets) for c in found.values()]
        self._lifecycle.apply(Event.CAUGHT_UP, found)
        if len(found) == len(busiest):
            self.held_back_since = None
        elif self.held_back_since is None:
            self.held_back_since = self._checked_at

    async def claimable(self, categories: list[int], offsets: dict[str, int]) -> dict[int, Claim]:
        """Return those of the categories in which Redis is not ahead of `offsets`."""
        claims = await self._fence.read([self._ledger.category_names[c] for c in categories])
        all_in_redis = all(claim.offsets for claim in claims)
        may_fill = not all_in_redis and await self._horizon.is_reached(offsets)
        return {
            category: claim
            for category, claim in zip(categories, claims, strict=True)
            if (claim.offsets or may_fill)
            and all(offsets[kind] >= offset for kind, offset in claim.offsets.items())
        }

    def take(self, claims: dict[int, Claim]) -> None:
        """The next write to each of these installs our token."""
        self.held |= claims
        self.fresh.update(claims)
        self._lifecycle.apply(Event.CLAIMED, claims)

    def give_up(self, categories: Collection[int]) -> None:
        lost = [category for category in list(categories) if self.held.pop(category, None)]
        self.fresh.difference_update(lost)
        self._lifecycle.apply(Event.CLAIM_LOST, lost)

    @contextlib.contextmanager
    def given_up_on_error(self, categories: list[int]) -> Iterator[None]:
        """After an error, nobody knows what Redis has of them."""
        try:
            yield
        except BaseException:
            self.give_up(categories)
            raise
