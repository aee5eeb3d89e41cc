"""Read the files that a command names into a ledger."""

from argparse import Namespace
from dataclasses import replace

from reputed.errors import ReputedError
from reputed.events import DEFAULT_CATEGORY
from stream_app.codec.layouts import CATALOG, RATINGS, TRANSACTIONS
from stream_app.engine.grading.offline import feed
from stream_app.engine.state.ledger import Ledger
from stream_app.files.as_of import AsOf
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_slices
from stream_app.progress import progress
from stream_app.settings import Settings


def read_ledger(arguments: Namespace, settings: Settings, until: int | None = None) -> Ledger:
    """Leave out the events after the time `until`, if there is one."""
    as_of = None if until is None else AsOf(until)
    ledger = Ledger(settings)
    options = FileOptions.of(arguments)
    # --columns and --rename are about the file of ratings.
    plain = replace(options, columns=(), rename={})
    files = [
        (arguments.file, RATINGS, options),
        (arguments.transactions, TRANSACTIONS, plain),
        (arguments.catalog, CATALOG, plain),
    ]
    for path, layout, how in files:
        if path:
            with progress(f"Reading {path}"):
                for events in read_slices(path, layout, how, settings):
                    feed(ledger, layout, as_of.filter(layout, events) if as_of else events)
    if as_of:
        as_of.report()
    ledger.is_final = True
    return ledger


def category_code(ledger: Ledger, name: str | None) -> int:
    """Return the code of the category named, else of the only one or the default."""
    names = ledger.category_names[1:]
    wanted = name or (names[0] if len(names) == 1 else DEFAULT_CATEGORY)
    if wanted not in names:
        some = ", ".join(map(repr, sorted(names)[:10]))
        raise ReputedError(f"There is no category {wanted!r}. Set --category to one of {some}.")
    return ledger.category_names.index(wanted)
