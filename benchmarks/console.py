"""How long a moderator waits, with ten million ratings."""

import time

import numpy as np
import polars as pl

from benchmarks import workload
from benchmarks.ingest import backlog_of
from benchmarks.report import Row
from benchmarks.watching import Drain
from reputed import Console
from reputed.questions import Account, Cases, Ratings, Services

_RUNS = 9


def questions():
    frame = workload.ratings(10_000_000, 1_000_000, 20_000)
    largest, size = frame["service_id"].value_counts(sort=True).row(0)
    users = frame["user_id"].value_counts(sort=True)["user_id"][:_RUNS].to_list()
    planted = frame[:20_000].with_columns(
        user_id=pl.format("planted-{}", pl.int_range(pl.len())),
        service_id=pl.lit(largest),
        score=pl.lit(1, pl.Int64),
        time=pl.lit(frame["time"].max(), pl.Int64),
    )
    frame = pl.concat([frame, planted]).with_columns(text=pl.format("Review by {}", "user_id"))
    where = {"category": workload.CATEGORY, "service": largest}
    with backlog_of(frame) as (settings, directory), workload.worker(settings, directory):
        Drain(settings, frame).seconds()
        console = Console(settings.redis.get_secret_value())
        workload.wait_for(lambda: console.page(Cases(kind="attack", **where)).total, every=1)
        case = console.page(Cases(kind="attack", **where)).items[0]

        def row(work, ask, limit=None):
            seconds = []
            for user in users:
                started = time.perf_counter()
                ask(user)
                seconds.append(time.perf_counter() - started)
            result = f"Median {np.median(seconds):.2f} s, and {max(seconds):.2f} s at most"
            return Row(work, result, *((f"{limit} s", limit / max(seconds)) if limit else ()))

        work = f"Among ten million ratings: a page of a service's {size + len(planted):,}"
        yield row(work, lambda _: console.page(Ratings(**where, offset=size // 2)), 1)
        discounted = Ratings(**where, only="discounted")
        yield row("The same, only the discounted", lambda _: console.page(discounted), 1)
        yield row("The same, a page of an account", lambda u: console.page(Account(user=u)), 1)
        yield row("The same, a search", lambda _: console.page(Services(text="12")), 1)
        yield row("The same, public reviews", lambda _: console.public_reviews(**where), 1)
        yield row("The same, a case with its three verdicts", lambda _: console.evidence(case.id))
        yield row("The same, associates", lambda user: console.associates([user]))
