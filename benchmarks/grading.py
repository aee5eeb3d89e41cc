"""The quality of the grades on MovieLens 100K, the time of `smst`, and very lopsided categories.

python -m benchmarks.grading
"""

import resource
import time
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.stats import spearmanr

from benchmarks import datasets, workload
from stream_app.codec.layouts import RATINGS
from stream_app.engine.ledger import Ledger
from stream_app.engine.offline import feed, grade_all
from stream_app.engine.warm_up import warm_up
from stream_app.settings import Settings
from workers.evaluation.accuracy import held_out
from workers.evaluation.agreement import ari_star
from workers.grading.methods import METHODS, grade
from workers.ratings import Ratings


def quality() -> None:
    films = datasets.movielens()
    for method in METHODS:
        given = grade(films.ratings, method).grade
        splits = [held_out(films, partial(grade, method=method), seed) for seed in range(5)]
        print(
            f"{method}: ARI* {ari_star(films.ratings, given):.4f}, held out "
            f"{np.mean([s.ari_star for s in splits]):.4f}, pairs "
            f"{np.mean([s.pair_accuracy for s in splits]):.4f}, sizes {np.bincount(given)[1:]}"
        )
    rounded = np.rint(grade(films.ratings, "average").score).astype(int)
    print(f"rounded average: ARI* {ari_star(films.ratings, rounded):.4f}")
    ours = grade(films.ratings)
    print(f"rank correlation of grade and score: {spearmanr(ours.grade, ours.score).statistic:.3f}")
    shared, changed = [], []
    for seed in range(1000, 1020):
        random = np.random.default_rng(seed)
        shuffled = grade(replace(films, score=random.permutation(films.score)).ratings).grade
        shared.append(np.bincount(shuffled).max() / len(shuffled))
        before = films[random.permutation(len(films))[1000:]]
        after = ours.grade[np.searchsorted(films.services, before.services)]
        changed.append(np.mean(grade(before.ratings).grade != after))
    print(f"scores shuffled, in one grade: at least {min(shared):.1%}")
    print(f"1% more ratings, grades changed: mean {np.mean(changed):.1%}, most {max(changed):.1%}")


def smst_time() -> None:
    table = np.random.default_rng(0).integers(1, 6, (500, 50))
    ratings = Ratings.of(*np.indices(table.shape).reshape(2, -1), table.ravel())
    times = []
    for _ in range(5):
        started = time.perf_counter()
        grade(ratings, "smst")
        times.append(time.perf_counter() - started)
    print(f"smst, 500 raters by 50 services: {np.median(times):.2f} s")


def lopsided() -> None:
    settings = Settings()
    warm_up(settings)
    ledger = Ledger(settings)
    ordinary = workload.ratings(2_050_000, 500_000, 200_000)
    one_user = ordinary[:50_000].with_columns(
        user_id=pl.lit("tireless"), service_id=pl.format("service-{}", pl.int_range(50_000))
    )
    steps = {"2,000,000 ratings": ordinary[50_000:], "50,000 more": ordinary[:50_000]}
    for name, ratings in (steps | {"50,000 from one user": one_user}).items():
        events, started = workload.as_events(ratings), time.perf_counter()
        feed(ledger, RATINGS, events)
        print(f"apply {name}: {time.perf_counter() - started:.2f} s")
    started = time.perf_counter()
    services = len(grade_all(ledger, settings, explain=True).records)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"refresh {services:,} services: {time.perf_counter() - started:.1f} s, peak {peak:.0f} MB"
    )


if __name__ == "__main__":
    lopsided()
    smst_time()
    quality()
