"""What the two methods have in common."""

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
    neighbours: Neighbours
    segment: Ints
    emphasis: Floats
    """Of each rating, in EASE."""


class Method(Protocol):
    @property
    def voters(self) -> Voters: ...

    @property
    def ranking(self) -> Ranking: ...

    @property
    def segment(self) -> Ints:
        """Of each user that it learned from, or -1."""

    @property
    def segments(self) -> int: ...

    def assess(self, users: Users) -> Assessment: ...

    def expect(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        """The scores before the neighbours' lift."""
