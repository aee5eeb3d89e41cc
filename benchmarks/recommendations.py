"""Recommendations beside ALS, EASE and popularity; a push attack; and Mean Shift's speed."""

import itertools
import time

import numpy as np
import polars as pl
import sklearn.cluster

from benchmarks import datasets
from benchmarks.lists import product_lists, pushed
from benchmarks.peers.environments import ask
from workers.evaluation.recommendations import SPLITS, compare_recommenders
from workers.recommendations.histories import Users
from workers.recommendations.validation import ndcg
from workers.segments import MeanShift

SEEDS = range(3)
ALS_GRID = list(itertools.product((16, 32, 64), (5, 20, 60), (1, 4)))


def als(own, settings):
    arrays = {"user": own.user, "service": own.service, "value": own.liking + 0.01}
    return ask("als", **arrays, shape=[own.users, own.services], settings=settings)


def best_unrated(own, scores):
    return np.argsort(-np.where(own.matrix().toarray(), -np.inf, scores), axis=1)[:, :10]


def ease(own, ridge):
    rated = own.matrix().toarray()
    inverse = np.linalg.inv(rated.T @ rated + ridge * np.eye(own.services))
    return best_unrated(own, rated @ (np.eye(own.services) - inverse / np.diag(inverse)))


def quality(own, catalog):
    """The peers take their best setting on each split's own answers. We get no such help."""
    rows, wins = [], []
    for (case, split), seed in itertools.product(SPLITS.items(), SEEDS):
        held = split(own, np.random.default_rng(seed))
        rest, answers = own.only(~held), own.only(held)
        entries = {
            "default": [product_lists(rest, catalog)],
            "default, no attributes": [product_lists(rest, [])],
            "paper": [product_lists(rest, catalog, recommender="paper")],
            "ALS": [np.array(result["lists"]) for result in als(rest, ALS_GRID)],
            "EASE": [ease(rest, ridge) for ridge in (100, 200, 400, 800)],
            "most popular": [best_unrated(rest, rest.raters)],
        }
        for name, candidates in entries.items():
            scores = [ndcg(lists, answers) for lists in candidates]
            rows.append({"case": case, "method": name, "value": max(scores)})
            wins += [ALS_GRID[np.argmax(scores)]] if name == "ALS" else []
    summary = pl.col("value").mean().round(4), pl.col("value").min().round(4).alias("least")
    print(pl.DataFrame(rows).group_by("case", "method", maintain_order=True).agg(*summary))
    return max(wins, key=wins.count)


def attack(own, catalog, setting):
    random = np.random.default_rng(0)
    targets = random.choice(np.flatnonzero((own.raters >= 5) & (own.raters < 100)), 10, False)
    for burst in (True, False):
        counts = []
        for target in targets:
            hit = pushed(own, target, burst, random)
            lists = product_lists(hit, catalog), np.array(als(hit, [setting])[0]["lists"])
            counts.append([int((each[: own.users] == target).sum()) for each in lists])
        print("burst" if burst else "drip", "ours, ALS:", np.sum(counts, axis=0), counts)


def mean_shift():
    random = np.random.default_rng(0)
    points = random.normal(size=(12, 8))[random.integers(12, size=10_000)]
    points += random.normal(scale=0.5, size=points.shape)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    bandwidth = sklearn.cluster.estimate_bandwidth(points, quantile=0.05, n_samples=1000)
    labels, seconds = [], []
    for kind in (MeanShift, sklearn.cluster.MeanShift):
        kind(bandwidth=bandwidth).fit(points[:50])
        started = time.perf_counter()
        labels.append(kind(bandwidth=bandwidth).fit(points).labels_)
        seconds.append(time.perf_counter() - started)
    print(f"Mean Shift: {seconds[0]:.2f} s, scikit-learn {seconds[1]:.1f} s;", end=" ")
    print(f"{seconds[1] / seconds[0]:.0f} times, the same labels: {np.array_equal(*labels)}")


if __name__ == "__main__":
    pl.Config.set_tbl_rows(50).set_fmt_str_lengths(60)
    histories, genres, events = datasets.movielens_films()
    attack(histories, events, quality(histories, events))
    users = Users.of(histories, genres.shape[1])
    measures = pl.DataFrame([m for s in SEEDS for m in compare_recommenders(users, genres, 4, s)])
    print(measures.group_by("experiment", "case", "method", maintain_order=True).mean())
    mean_shift()
