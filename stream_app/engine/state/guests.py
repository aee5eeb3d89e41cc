"""Give each guest's rating a user of its own, who has no history and gets no recommendations."""

import numpy as np
import polars as pl

from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Flags

_PREFIX = "reputed:guest:"
_STAND_IN = _PREFIX + pl.col("rating_id")


def with_guests(ratings: pl.DataFrame) -> pl.DataFrame:
    if not ratings["user_id"].has_nulls():
        return ratings
    stand_in = pl.when(~pl.col("retracted")).then(_STAND_IN)
    return ratings.with_columns(pl.col("user_id").fill_null(stand_in))


def without_guests(ratings: pl.DataFrame) -> pl.DataFrame:
    return ratings.with_columns(pl.when(pl.col("user_id").ne_missing(_STAND_IN)).then("user_id"))


class Guests:
    """This knows which of a ledger's users stand for guests."""

    def __init__(self, users: Ids) -> None:
        self._users = users
        self._known = Columns(is_guest=(np.bool_, False))

    @property
    def flags(self) -> Flags:
        new = np.arange(len(self._known), len(self._users))
        if len(new):
            self._known.grow_to(len(self._users))
            self._known["is_guest"][new] = self._users.names(new).str.starts_with(_PREFIX)
        return self._known["is_guest"]
