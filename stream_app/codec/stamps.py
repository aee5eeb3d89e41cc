"""This module derives from a Kafka record when its event was sent, and its default time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from reputed.times import FIRST_MILLISECONDS, SECOND

# The year 2100. A later timestamp is in the wrong unit, and cannot date an event.
_LAST_ARRIVAL = 4_102_444_800 * SECOND
# Kafka's clients give a record up after two minutes.
_MOST_IN_FLIGHT = 120 * SECOND


@dataclass(frozen=True)
class Stamps:
    """This holds each record's offset and timestamps, which are in milliseconds or -1 if absent."""

    created: ArrayLike
    """The producer's timestamp. A backfill may put the event's own time there."""
    appended: ArrayLike
    """The broker's, or the producer's again on a topic where the broker sets none."""
    offsets: ArrayLike

    @classmethod
    def in_turn(cls, times: ArrayLike) -> Self:
        """Stamp messages that were sent one after another and have no broker's time."""
        return cls(times, times, np.arange(np.size(times)))

    def defaults(self) -> pl.DataFrame:
        """Return the columns of defaults that `admit` needs."""
        created, appended = (
            np.rint(np.clip(np.asarray(times, np.float64), 0, 2**42) * 1000).astype(np.int64)
            for times in (self.created, self.appended)
        )
        # The producer's clock knows the order of its events even across partitions.
        in_flight = appended - created
        sent = np.where((in_flight >= 0) & (in_flight <= _MOST_IN_FLIGHT), created, appended)
        is_history = (created >= FIRST_MILLISECONDS * 1000) & (created < sent)
        time = np.where(is_history, created, sent)
        arrival = np.where(appended > 0, np.minimum(appended, _LAST_ARRIVAL), _LAST_ARRIVAL)
        return pl.DataFrame(
            {
                "arrival": arrival,
                "default_time": time,
                "default_updated_at": time,
                "default_sent": sent,
                "default_offset": np.asarray(self.offsets, np.float64),
            }
        )
