"""Define the interface that both recommendation methods offer."""

from collections.abc import Collection
from typing import Literal, NamedTuple, Protocol, get_args

from workers.arrays import Floats, Ints
from workers.recommendations.histories import Histories, Users
from workers.recommendations.neighbours import Neighbours
from workers.recommendations.top_n import Ranking, Voters

Part = Literal["grey relation", "trust clouds", "interests", "segments"]
PARTS: tuple[Part, ...] = get_args(Part)
"""The paper's parts, which an experiment may leave out."""
Parts = Collection[Part]


class Assessment(NamedTuple):
    """An assessment holds what a method found for a batch of users, ready for ranking services."""

    neighbours: Neighbours
    segment: Ints
    emphasis: Floats
    """The weight of each of the users' ratings as an input to EASE."""


class Method(Protocol):
    """A method finds users' neighbours and segments, and says how to rank services from them."""

    @property
    def voters(self) -> Voters: ...

    @property
    def ranking(self) -> Ranking: ...

    @property
    def segment(self) -> Ints:
        """The segment of each user that the method was fitted on, or -1."""

    @property
    def segments(self) -> int: ...

    def assess(self, users: Users) -> Assessment: ...

    def expect(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        """Predict these users' scores of these services, before the neighbours adjust them."""
