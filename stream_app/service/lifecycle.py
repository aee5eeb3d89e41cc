"""Name the states of a category on a worker, and make every change between them."""

from collections.abc import Collection
from enum import Enum, IntEnum, auto

import numpy as np

from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints


class State(IntEnum):
    """A category is in one of these states. It may be written to Redis in the last three."""

    UNCLAIMED = auto()
    """Redis may show newer results than we could."""
    CLAIMABLE = auto()
    """We have caught up with Redis, and it waits for a refresh."""
    CLAIMING = auto()
    """The refresh with which we will claim it is under way."""
    FILLING = auto()
    """It is ours, but Redis still has some of what it had before."""
    LIVE = auto()
    """Redis has our results."""
    REFRESHING = auto()
    """It is live, and a refresh is running or being published."""


class Event(Enum):
    """These are the things that can happen to a category."""

    CAUGHT_UP = auto()
    REFRESH_STARTED = auto()
    CLAIMED = auto()
    REFRESH_ENDED = auto()
    """All of it has been published, or it has failed."""
    CLAIM_LOST = auto()


# In any state that is not listed for it, an event changes nothing.
_TRANSITIONS = {
    Event.CAUGHT_UP: {State.UNCLAIMED: State.CLAIMABLE},
    Event.REFRESH_STARTED: {State.CLAIMABLE: State.CLAIMING, State.LIVE: State.REFRESHING},
    Event.CLAIMED: {State.CLAIMING: State.FILLING},
    Event.REFRESH_ENDED: {
        State.CLAIMING: State.UNCLAIMED,
        State.FILLING: State.LIVE,
        State.REFRESHING: State.LIVE,
    },
    Event.CLAIM_LOST: {
        State.FILLING: State.CLAIMING,
        State.LIVE: State.UNCLAIMED,
        State.REFRESHING: State.CLAIMING,
    },
}
_NO_CATEGORY = 0


class Lifecycle:
    """This holds the state of each of a ledger's categories."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._categories = Columns(state=(np.int8, State.UNCLAIMED), in_redis=(np.bool_, False))
        # The ledger's first code stands for every category, and has no life of its own.
        self._states[0] = _NO_CATEGORY

    def apply(self, event: Event, categories: Collection[int]) -> None:
        codes = np.fromiter(categories, np.int64)
        before = self._states[codes]
        for state, following in _TRANSITIONS[event].items():
            self._states[codes[before == state]] = following

    def in_state(self, state: State) -> Flags:
        found: Flags = self._states == state
        return found

    @property
    def ours(self) -> Flags:
        """Which categories we may write to Redis."""
        return self._states >= State.FILLING

    @property
    def was_in_redis(self) -> Flags:
        """Which categories had results in Redis when they were last found claimable."""
        self._categories.grow_to(len(self._ledger.category_names))
        return self._categories["in_redis"]

    @property
    def is_live(self) -> Flags:
        return self._states >= State.LIVE

    @property
    def all_live(self) -> bool:
        """Whether Redis has our results, and only ours, for every category."""
        return bool(self.is_live[1:].all())

    @property
    def _states(self) -> Ints:
        self._categories.grow_to(len(self._ledger.category_names))
        return self._categories["state"]
