"""Keep only the events of a file that had happened by some time."""

import logging

import polars as pl

from reputed.errors import ReputedError
from reputed.times import UNKNOWN, from_microseconds
from stream_app.codec.layouts import CATALOG, SENT, Layout
from stream_app.files.reader import UNDATED_SHIFT

log = logging.getLogger(__name__)


class AsOf:
    """This filters slices of events, and afterwards says what it could not place in time."""

    def __init__(self, until: int) -> None:
        self._until = until
        self._dated = 0
        self._kept = 0
        self._undated = 0
        self._edited = 0

    def filter(self, layout: Layout, events: pl.DataFrame) -> pl.DataFrame:
        time, version = events["time"], events["updated_at"]
        # A row with no time gets a version only to order it, which says nothing of when it was.
        stand_in = events[SENT] - (0 if layout is CATALOG else UNDATED_SHIFT)
        is_undated = (time == UNKNOWN) & ((version == UNKNOWN) | (version == stand_in))
        is_kept = is_undated | (
            pl.select(pl.max_horizontal(time, version)).to_series() <= self._until
        )
        if layout is CATALOG:
            # No past day brings an erased user back.
            return events.filter(is_kept | events["key"].str.starts_with('{"type":"erase_user"'))
        self._undated += int(is_undated.sum())
        self._dated += int((~is_undated).sum())
        self._kept += int((is_kept & ~is_undated).sum())
        was_there = (time != UNKNOWN) & (time <= self._until) & ~events["retracted"]
        self._edited += int((was_there & ~is_kept).sum())
        return events.filter(is_kept)

    def report(self) -> None:
        if self._undated and not self._dated:
            raise ReputedError("--as-of needs the events' times, and none has one.")
        if not self._kept:
            when = f"{from_microseconds(self._until):%Y-%m-%d %H:%M:%S}"
            raise ReputedError(f"No rating or transaction is dated up to {when} UTC.")
        if self._undated:
            log.warning("%s events have no time, and were counted.", f"{self._undated:,}")
        if self._edited:
            message = "%s later edits were left out. Earlier versions count, if the file has them."
            log.warning(message, f"{self._edited:,}")
