"""The quality of the grades on MovieLens 100K, and the time of `smst`.

python -m benchmarks.grading
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import spearmanr

from benchmarks import datasets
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


if __name__ == "__main__":
    smst_time()
    quality()
