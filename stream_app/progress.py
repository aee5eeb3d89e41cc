"""This module shows the progress of long work on standard error."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

# Most commands show no progress bar.
lazy from rich import markup
lazy from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn

_LOG_SECONDS = 3


@contextlib.contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount done."""
    display = _bar if sys.stderr.isatty() else _lines
    with display(label, total) as advance:
        yield advance


@contextlib.contextmanager
def _bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(markup.escape(label), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextlib.contextmanager
def _lines(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    amounts: list[int] = []
    finished = threading.Event()

    def report() -> None:
        pause = _LOG_SECONDS
        while not finished.wait(pause):
            pause = min(2 * pause, 60)
            share = f" {sum(amounts) / total:.0%}" if total else ""
            print(f"{label}...{share}", file=sys.stderr, flush=True)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield amounts.append
    finally:
        finished.set()
