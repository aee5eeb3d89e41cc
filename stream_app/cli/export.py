import contextlib
import sys
from argparse import Namespace

import numpy as np

from reputed.errors import ReputedError
from stream_app.codec.encode import encode
from stream_app.codec.layouts import LAYOUTS
from stream_app.engine.latest import ERASED
from stream_app.settings import Settings
from stream_app.storage.checkpoints import FOLDER, Checkpoints
from stream_app.storage.store import open_store

_ROWS = 200_000


def run(arguments: Namespace, settings: Settings) -> None:
    store = open_store(settings)
    numbers = [int(name.removeprefix(FOLDER)) for name in store.names() if name.startswith(FOLDER)]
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
            for layout, table in checkpoints.load().tables.items():
                rows = np.flatnonzero(table["saved_in"] != ERASED)
                counts[layout.name] += len(rows)
                for start in range(0, len(rows), _ROWS):
                    lines = encode(layout, table.events(rows[start : start + _ROWS]))
                    files[layout.name].write(b"\n".join([*lines, b""]))
            damage += checkpoints.damage
            offsets = checkpoints.manifest.offsets
            print(f"Partition {number}: up to the offsets {offsets}", file=sys.stderr)
    for kind, path in paths.items():
        if counts[kind]:
            print(f"{path}: {counts[kind]:,} events")
        else:
            path.unlink()
    if damage:
        raise ReputedError(f"The export is not whole: {'; '.join(damage)}.")
