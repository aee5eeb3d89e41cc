"""`reputed erase` sends a user's erasure and waits until every partition confirms it."""

import sys
import time
from argparse import Namespace

from reputed import plans
from reputed.errors import ReputedError
from reputed.events import EraseUser, user_hash
from reputed.lookup import Lookup
from reputed.reads import NO_CATEGORY
from stream_app.producing import open_producer
from stream_app.progress import progress
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    digest = user_hash(arguments.user)
    if not arguments.check:
        with open_producer(settings) as producer:
            producer.send(EraseUser(user_hash=digest))
        print("Kafka has the erasure.", file=sys.stderr)
    deadline = time.monotonic() + (0 if arguments.check else arguments.wait)
    with open_lookup(settings) as lookup, progress("Waiting for the workers"):
        while (hindrance := _hindrance(lookup, digest)) and time.monotonic() < deadline:
            time.sleep(0.2)
    if hindrance:
        raise ReputedError(f"The erasure is not confirmed: {hindrance}. Ask again with --check.")
    print("The erasure is complete: the user is gone from Redis, the models and every checkpoint.")


def _hindrance(lookup: Lookup, digest: str) -> str | None:
    """Say why the erasure cannot be confirmed yet, or return None if it is complete."""
    workers = lookup.run(NO_CATEGORY, plans.pipeline()).workers
    if not workers:
        return "no worker is running"
    waiting = [
        partition
        for partition in range(workers[0].homes)
        if not lookup.redis.sismember(lookup.names.erased(partition), digest)
    ]
    return f"partitions {waiting} have not completed it, or it was never sent" if waiting else None
