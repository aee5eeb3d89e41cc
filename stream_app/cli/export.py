"""`reputed export` writes the events in the checkpoints to JSON Lines files."""

import contextlib
import sys
from argparse import Namespace

import numpy as np

from reputed.errors import ReputedError
from stream_app.codec.encode import encode
from stream_app.codec.layouts import LAYOUTS
from stream_app.settings import Settings
from stream_app.storage.checkpoints import FOLDER, Checkpoints
from stream_app.storage.identity import read_scales
from stream_app.storage.manifest import SUFFIX
from stream_app.storage.store import open_store

_ROWS = 200_000


def run(arguments: Namespace, settings: Settings) -> None:
    store = open_store(settings)
    folders = [name for name in store.listing() if name.startswith(FOLDER)]
    numbers = [
        int(folder.removeprefix(FOLDER))
        for folder in folders
        if any(name.endswith(SUFFIX) for name in open_store(settings, folder).listing())
    ]
    if not numbers:
        raise ReputedError(f"There are no checkpoints in {store}. Check --state and --namespace.")
    arguments.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    counts = dict.fromkeys(LAYOUTS, 0)
    with contextlib.ExitStack() as stack:
        paths = {kind: arguments.directory / f"{kind}.jsonl" for kind in LAYOUTS}
        files = {kind: stack.enter_context(path.open("xb")) for kind, path in paths.items()}
        damage = []
        for number in sorted(numbers):
            checkpoints = Checkpoints(settings, None, number)
            ledger = checkpoints.load()
            for layout, table in ledger.tables.items():
                for start in range(0, len(table), _ROWS):
                    rows = np.arange(start, min(start + _ROWS, len(table)))
                    if len(events := ledger.events_to_keep(layout, rows)):
                        files[layout.name].write(b"\n".join([*encode(layout, events), b""]))
                        counts[layout.name] += len(events)
            damage += checkpoints.damage
            offsets = checkpoints.manifest.offsets
            print(f"Partition {number}: up to the offsets {offsets}", file=sys.stderr)
    for kind, path in paths.items():
        if counts[kind]:
            print(f"{path}: {counts[kind]:,} events")
        else:
            path.unlink()
    if scales := read_scales(settings):
        own = (f"{name!r} on {scale}" for name, scale in scales.scales.items())
        print(f"The scores are on the scale {scales.scale or settings.scale}", *own, sep="; ")
    if damage:
        raise ReputedError(f"The export is not whole: {'; '.join(damage)}.")
