"""Keep co-association counts up to date as ratings arrive, change and go.

The count of two services is how many users gave both the same score. It is explicit among each
category's tracked services. Each of those has a seat, and a row of counts against the seats below
its own, so a category takes room only for the services it has. Each user has a linked list of
their ratings of tracked services, so one rating costs at most one step per seat, however many
ratings its user has.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_app.engine.state.votes import VoteCounter, Votes
from stream_app.engine.tables.columns import Columns, group_rows
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags, Floats, Ints, group_starts, kernel

_NONE = -1
_NODE = np.dtype([("score", np.float64), ("service", np.int32), ("next", np.int32)])


@dataclass(frozen=True)
class TrackedCounts:
    """This is a copy of the counts among one category's tracked services."""

    services: Ints
    counts: Ints

    def in_order_of(self, services: Ints) -> tuple[Ints, Ints]:
        """Return the places of the tracked ones among `services`, and the counts in that order."""
        places = np.flatnonzero(np.isin(services, self.services))
        seats = np.searchsorted(self.services, services[places])
        return places, self.counts[np.ix_(seats, seats)]


class CoAssociation:
    """This holds the counts of every category, and chooses which services are tracked."""

    def __init__(self, seats: int) -> None:
        self.seats = seats
        self._categories = Columns(seated=(np.int32, 0))
        self._services = Columns(seat=(np.int32, _NONE), row=(np.int64, 0))
        self._users = Columns(head=(np.int32, _NONE))
        self._counts = Columns(count=(np.int32, 0))
        self._nodes = Columns(node=(_NODE, 0))
        self._nodes_used = 0
        self._free_node = _NONE

    def add_services(self, categories: Ints) -> None:
        """Given every service's category, seat the new ones while their category has room."""
        first_new = len(self._services)
        if first_new == len(categories):
            return
        self._services.grow_to(len(categories))
        self._categories.grow_to(int(categories[first_new:].max()) + 1)
        seats = self._services["seat"][first_new:]
        _take_seats(categories[first_new:], self._categories["seated"], self.seats, seats)
        lengths = np.maximum(seats, 0)
        ends = len(self._counts) + np.cumsum(lengths)
        self._services["row"][first_new:] = ends - lengths
        self._counts.grow_to(int(ends[-1]))

    def is_tracked(self, services: Ints) -> Flags:
        tracked: Flags = self._services["seat"][services] >= 0
        return tracked

    def recount(self, votes: Votes) -> None:
        users, services, scores = votes
        tracked = np.flatnonzero(self.is_tracked(services))
        if not len(tracked):
            return
        self._users.grow_to(int(users.max()) + 1)
        self._nodes.grow_to(self._nodes_used + len(tracked))
        # Taking each user's ratings together keeps their list in the processor's cache.
        tracked = tracked[np.argsort(users[tracked])]
        self._nodes_used, self._free_node = _update(
            (users[tracked], services[tracked], scores[tracked]),
            self._users["head"],
            self._nodes["node"],
            (self._services["seat"], self._services["row"], self._counts["count"]),
            self._nodes_used,
            self._free_node,
        )

    def track_most_rated(self, votes: VoteCounter, ids: Ids, among: Ints, sizes: Ints) -> None:
        """Choose the tracked services again `among` all those of some categories."""
        category = ids.category[among]
        crowded = among[np.bincount(category)[category] > self.seats]
        if not len(crowded):
            return
        keys = {
            "category": ids.category[crowded],
            "fewest": -sizes[crowded],
            "name": ids.names(crowded),
        }
        ranked = crowded[pl.DataFrame(keys).select(pl.arg_sort_by(*keys)).to_series().to_numpy()]
        category = ids.category[ranked]
        rank = np.arange(len(ranked)) - group_starts(category, int(category.max()) + 1)[category]
        wanted = rank < self.seats
        tracked = self.is_tracked(ranked)
        if (leaving := ranked[tracked & ~wanted]).size:
            self._swap(votes, leaving, entering=ranked[wanted & ~tracked])

    def _swap(self, votes: VoteCounter, leaving: Ints, entering: Ints) -> None:
        codes = np.arange(len(self._services))
        old = votes.for_services(np.isin(codes, leaving))
        self.recount(old._replace(scores=np.full(len(old.scores), np.nan)))
        for name in ("seat", "row"):
            self._services[name][entering] = self._services[name][leaving]
        self._services["seat"][leaving] = _NONE
        self.recount(votes.for_services(np.isin(codes, entering)))

    def snapshot(self, services: Ints, categories: Ints) -> dict[int, TrackedCounts]:
        """Copy the counts among these services by category, given the category of each."""
        tracked = group_rows(categories, self.is_tracked(services))
        return {
            category: TrackedCounts(services[rows], self.counts(services[rows]))
            for category, rows in tracked.items()
        }

    def counts(self, services: Ints) -> Ints:
        """Return the square matrix among tracked services of one category, with a zero diagonal."""
        seat = self._services["seat"][services]
        row = self._services["row"][services]
        above = seat[:, None] > seat[None, :]
        matrix = np.zeros(above.shape, np.int32)
        matrix[above] = self._counts["count"][(row[:, None] + seat[None, :])[above]]
        return matrix + matrix.T


@kernel
def _take_seats(categories: Ints, seated: Ints, limit: int, seats: Ints) -> None:
    for i, category in enumerate(categories):
        if seated[category] < limit:
            seats[i] = seated[category]
            seated[category] += 1


@kernel
def _count(
    nodes: NDArray[np.void],
    node: int,
    service: int,
    score: float,
    step: int,
    table: tuple[Ints, Ints, Ints],
) -> None:
    seat, row, counts = table
    while node != _NONE:
        other = nodes[node]["service"]
        if nodes[node]["score"] == score:
            if seat[other] > seat[service]:
                counts[row[other] + seat[service]] += step
            else:
                counts[row[service] + seat[other]] += step
        node = nodes[node]["next"]


@kernel
def _update(
    ratings: tuple[Ints, Ints, Floats],
    heads: Ints,
    nodes: NDArray[np.void],
    table: tuple[Ints, Ints, Ints],
    used: int,
    free: int,
) -> tuple[int, int]:
    users, services, scores = ratings
    for i in range(len(users)):
        user, service, score = users[i], services[i], scores[i]
        previous, node = _NONE, heads[user]
        while node != _NONE and nodes[node]["service"] != service:
            previous, node = node, nodes[node]["next"]
        if node != _NONE:
            if previous == _NONE:
                heads[user] = nodes[node]["next"]
            else:
                nodes[previous]["next"] = nodes[node]["next"]
            _count(nodes, heads[user], service, nodes[node]["score"], -1, table)
            nodes[node]["next"], free = free, node
        if not np.isnan(score):
            _count(nodes, heads[user], service, score, 1, table)
            if free == _NONE:
                node, used = used, used + 1
            else:
                node, free = free, nodes[free]["next"]
            nodes[node]["score"], nodes[node]["service"] = score, service
            nodes[node]["next"], heads[user] = heads[user], node
    return used, free
