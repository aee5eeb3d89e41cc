"""`reputed status` shows each worker's lag, and fails when results are stale or incomplete."""

import time
from argparse import Namespace

from reputed import plans
from reputed.errors import ReputedError
from reputed.reads import NO_CATEGORY
from stream_app.files.printable import printable
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    with open_lookup(settings) as lookup:
        pipeline = lookup.run(NO_CATEGORY, plans.pipeline())
        categories = lookup.redis.scard(settings.names.categories)
    if arguments.format == "json":
        print(pipeline.model_dump_json())
    else:
        print(f"Workers: {len(pipeline.workers)}. Categories: {categories:,}.")
        for worker in pipeline.workers:
            print(
                f"{printable(worker.host)}: partitions {worker.partitions}, lag {worker.lag:,} "
                f"events, heard {max(time.time() - worker.heartbeat, 0):.0f} s ago\n"
                f"  {worker.events:,} events and {worker.dead_letters:,} dead letters since start, "
                f"checkpoint {worker.checkpoint_age:.0f} s behind, {worker.memory / 1e6:,.0f} MB\n"
                f"  {worker.outdated:,} events lost to a newer stored version"
            )
            if worker.last_refusal:
                recent = f"{worker.recent_dead_letters:,} dead letters in the last five minutes"
                print(f"  {recent}. The last: {printable(worker.last_refusal)}")
    if pipeline.problems:
        problems = map(printable, pipeline.problems)
        raise ReputedError("\n  ".join(["Results are stale or incomplete.", *problems]))
