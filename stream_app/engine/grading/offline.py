"""Grade a set of events at once, by the same path as the stream."""

from collections.abc import Collection

import polars as pl

from reputed.errors import ReputedError
from stream_app.codec.layouts import Layout
from stream_app.engine.grading.records import Grades
from stream_app.engine.grading.refresh import Refresh, refresh, request_refresh
from stream_app.engine.state.ledger import Ledger
from workers.grading.model import TooLargeError

_BATCH_ROWS = 500_000


def feed(ledger: Ledger, layout: Layout, events: pl.DataFrame) -> None:
    for batch in events.iter_slices(_BATCH_ROWS):
        ledger.apply(layout, batch)


def grade_all(ledger: Ledger, explain: bool = False) -> Grades:
    return refresh_all(ledger, explain).grades


def refresh_all(ledger: Ledger, explain: bool = False, refit: Collection[int] = ()) -> Refresh:
    """Refresh and retrain every category, and raise the first failure."""
    everything = ledger.categories
    result = refresh(*request_refresh(ledger, everything, {}, everything, refit, explain))
    for category, error in result.grades.failures.items():
        if not isinstance(error, TooLargeError):
            raise error
        name = ledger.category_names[category]
        raise ReputedError(f"Category {name!r} is too large: {error}. Use --method consensus.")
    for error in result.training.failures.values():
        raise error
    return result
