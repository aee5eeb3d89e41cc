"""Keep the order of each list that someone is paging through, so that no row slips or repeats."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

import polars as pl

_MOST_LISTS = 1_000
# At 16 bytes a row. The latest list is kept whatever its length.
_MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Listing:
    """A listing has a `rank` and a `handle` for each row, in order, and no data of any user."""

    rows: pl.DataFrame
    listed_at: float = field(default_factory=time.time)

    @classmethod
    def sorted(cls, rows: pl.DataFrame, descending: bool) -> Listing:
        """Equal ranks are in the order of any column `tie`."""
        by = ["rank", "tie" if "tie" in rows else "handle"]
        return cls(rows.sort(by, descending=[descending, False]).select("rank", "handle"))


class Listings:
    """This holds the lists that were used last."""

    def __init__(self) -> None:
        self._lists: OrderedDict[str, Listing] = OrderedDict()
        self._rows = 0

    def get(self, name: str) -> Listing | None:
        if name in self._lists:
            self._lists.move_to_end(name)
        return self._lists.get(name)

    def put(self, name: str, listing: Listing) -> None:
        self._lists[name] = listing
        self._rows += len(listing.rows)
        while len(self._lists) > 1 and (len(self._lists) > _MOST_LISTS or self._rows > _MOST_ROWS):
            self._rows -= len(self._lists.popitem(last=False)[1].rows)
