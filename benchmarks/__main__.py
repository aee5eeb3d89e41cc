"""Time reputed beside its peers, and write the table and the plot of docs/benchmarks.md."""

import argparse

from benchmarks import commands, console, endurance, ingest, lookups, sizes
from benchmarks.report import publish

PARTS = {
    part.__name__: part
    for part in (
        *(ingest.backlogs, ingest.delay, ingest.second_worker),
        *(commands.send, commands.grade, commands.recommend, lookups.lookups),
        *(sizes.restart, sizes.small_beside_large, sizes.memory),
        *(sizes.fifty_million, sizes.lopsided, console.questions),
        *(endurance.mistakes, endurance.overload, endurance.soak),
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"By default all: {', '.join(PARTS)}.")
for part in [PARTS[name] for name in parser.parse_args().parts or PARTS]:
    rows = []
    for row in part():
        print(*row.cells(), sep=" | ", flush=True)
        rows.append(row)
    publish(rows)
