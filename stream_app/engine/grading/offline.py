"""Grade a set of events at once, by the same path as the stream."""

from collections.abc import Collection

import polars as pl

from reputed.errors import ReputedError
from stream_app.codec.layouts import Layout
from stream_app.engine.grading.grader import Grader, Refresh
from stream_app.engine.grading.records import Grades
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from workers.grading.model import TooLargeError

_BATCH_ROWS = 500_000


def feed(ledger: Ledger, layout: Layout, events: pl.DataFrame) -> None:
    for batch in events.iter_slices(_BATCH_ROWS):
        ledger.apply(layout, batch)


def grade_all(ledger: Ledger, settings: Settings, explain: bool = False) -> Grades:
    return refresh_all(ledger, settings, explain).graded


def refresh_all(
    ledger: Ledger, settings: Settings, explain: bool = False, keep: Collection[int] = ()
) -> Refresh:
    refresh = Grader(ledger, settings, explain).prepare_refresh(ledger.categories, keep=keep)()
    for category, error in refresh.failures.items():
        if not isinstance(error, TooLargeError):
            raise error
        name = ledger.category_names[category]
        raise ReputedError(f"Category {name!r} is too large: {error}. Use --method consensus.")
    for error in refresh.training.failures.values():
        raise error
    return refresh
