"""The quality of the grades on every real set of ratings, and the time of `smst`.

python -m benchmarks.grading
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import gmean

from benchmarks import datasets
from workers.evaluation.accuracy import held_out
from workers.evaluation.backtest import CUTS, Split, average
from workers.evaluation.sample import Sample
from workers.grading.methods import METHODS, grade
from workers.ratings import Ratings

PREDICTED = ("Magazines", "Bitcoin OTC", "MovieLens")
_RUNS = 20


def shares(sample: Sample) -> np.ndarray:
    """Of the services whose grade is their score's tier, in each grade."""
    scores = grade(sample.ratings)
    firm = scores.grade[~scores.provisional & ~scores.capped]
    return np.bincount(firm, minlength=6)[1:] / len(firm)


def held_out_ari(sample: Sample, method: str, runs: int = _RUNS) -> np.ndarray:
    grader = partial(grade, method=method)
    return np.array([held_out(sample, grader, seed).ari_star for seed in range(runs)])


def regraded(sample: Sample, runs: int = _RUNS) -> np.ndarray:
    """The share of the grades that a random 1% of the ratings changes, in each run."""
    after, changed = grade(sample.ratings).grade, []
    for seed in range(runs):
        before = sample[np.random.default_rng(seed).permutation(len(sample))[len(sample) // 100 :]]
        slots = np.searchsorted(sample.services, before.services)
        changed.append(np.mean(grade(before.ratings).grade != after[slots]))
    return np.array(changed)


def typical_when_shuffled(sample: Sample, seed: int) -> float:
    shuffled = replace(sample, score=np.random.default_rng(seed).permutation(sample.score))
    return np.mean(grade(shuffled.ratings).grade == 3)


def predictions(sample: Sample) -> np.ndarray:
    """For each cut, the R² on later ratings of our score and of a Bayesian average (k = 5)."""
    splits = (Split.at(sample, sample.day, cut) for cut in CUTS)
    return np.array(
        [
            [s.r_squared(grade(s.past.ratings).score), s.r_squared(average(s.past.ratings, 5))]
            for s in splits
        ]
    )


def tiers(samples: dict[str, Sample]) -> None:
    for name, sample in samples.items():
        ours, fifths = (held_out_ari(sample, method) for method in ("consensus", "average"))
        error = np.std(ours - fifths) / np.sqrt(_RUNS)
        changed = regraded(sample)
        cells = [
            ", ".join(f"{share:.0%}" for share in shares(sample)),
            f"{ours.mean():.3f} / {fifths.mean():.3f} ± {error:.3f}",
            f"{changed.mean():.1%} / {changed.max():.1%}",
            f"{np.mean([typical_when_shuffled(sample, seed) for seed in range(_RUNS)]):.1%}",
        ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def prediction(samples: dict[str, Sample]) -> None:
    fits = {name: predictions(samples[name]) for name in (*PREDICTED, "Olist")}
    for name, pairs in fits.items():
        print(f"| {name} |", " | ".join(f"{ours:.3f} / {rival:.3f}" for ours, rival in pairs), "|")
    ratios = np.concatenate([fits[name][:, 0] / fits[name][:, 1] for name in PREDICTED])
    print(f"Ratios without Olist: {ratios.round(2)}, geometric mean {gmean(ratios):.2f}")


def methods(films: Sample) -> None:
    for method in METHODS:
        splits = [held_out(films, partial(grade, method=method), seed) for seed in range(_RUNS)]
        ari, pairs = np.mean([(split.ari_star, split.pair_accuracy) for split in splits], axis=0)
        print(f"| `{method}` | {ari:.3f} | {pairs:.3f} |", flush=True)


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
    real = {name: load() for name, load in datasets.RATINGS.items()}
    smst_time()
    prediction(real)
    tiers(real)
    methods(real["MovieLens"])
