"""Every attack, ring and real change, on MovieLens 100K and on sparse simulated marketplaces.

python -m benchmarks.manipulation

The seeds are not those with which the constants were set.
"""

from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from workers.evaluation import scenarios
from workers.evaluation.accuracy import held_out
from workers.evaluation.attacks import FURTHER, STANDARD, pick_targets
from workers.evaluation.experiments import SCORE_SHIFT, SIZES, under_attack
from workers.evaluation.sample import Sample
from workers.grading.methods import grade

SEEDS = (11, 12, 13)
_ALL_SIZES = (0.1, 0.25, *SIZES, 2.0)


def of(sample: Sample, services: np.ndarray, field: str = "score", method: str = "consensus"):
    return getattr(grade(sample.ratings, method), field)[np.searchsorted(sample.services, services)]


def attack_table(samples: dict[str, list[Sample]]) -> None:
    """Each cell is the mean over the seeds: at 50%, at 100%, and at the worst of all sizes."""
    print("| Attack |", " | ".join(samples), "|")
    for name, attack in (STANDARD | FURTHER).items():
        cells = []
        for versions in samples.values():
            runs = [
                under_attack(sample, "consensus", {name: attack}, _ALL_SIZES, seed)
                for sample, seed in zip(versions, SEEDS, strict=True)
            ]
            shift = np.mean([[m.value for m in r if m.experiment == SCORE_SHIFT] for r in runs], 0)
            cells.append(f"{shift[2]:.2f} / {shift[3]:.2f} / {shift.max():.2f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def other_figures(sample: Sample, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    targets = pick_targets(sample, random)
    average = partial(grade, method="average")
    figures = {
        "honest services with any discounted": np.mean(grade(sample.ratings).discounted > 0),
        "held-out pairs": held_out(sample, grade, seed).pair_accuracy,
        "held-out pairs, average": held_out(sample, average, seed).pair_accuracy,
    }
    for name, upward in (("decline", False), ("improvement", True)):
        services = targets.services[targets.upward == upward]
        changed = scenarios.with_change(sample, services, sample.scale[upward], random)
        ours, plain = (
            np.mean(of(changed, services, method=m) - of(sample, services, method=m))
            for m in ("consensus", "average")
        )
        figures[name] = ours / plain
    rushed = scenarios.with_rush(sample, targets.services, random)
    figures["rush flagged"] = np.mean(of(rushed, targets.services, "discounted") > 0)
    for accounts, coverage in ((5, 1.0), (20, 1.0), (20, 0.5)):
        ringed, services = scenarios.with_ring(sample, accounts, random, coverage)
        flagged = np.mean(of(ringed, services, "discounted") > 0)
        figures[f"ring of {accounts}, each on {coverage:.0%}"] = flagged
    return figures


def main() -> None:
    samples = {
        "MovieLens": [datasets.movielens()] * len(SEEDS),
        "Sparse": [datasets.sparse(seed) for seed in SEEDS],
        "Sparse, verified": [datasets.sparse(seed, 0.8) for seed in SEEDS],
    }
    for name, versions in samples.items():
        runs = [other_figures(sample, seed) for sample, seed in zip(versions, SEEDS, strict=True)]
        print(name, {key: round(float(np.mean([r[key] for r in runs])), 4) for key in runs[0]})
    traders, labelled, honest = datasets.bitcoin_otc()
    for method in ("consensus", "average"):
        auc = roc_auc_score(honest, of(traders, labelled, method=method))
        print(f"Bitcoin OTC, {method}: AUC {auc:.4f}")
    print(f"Bitcoin OTC, any discounted: {np.mean(grade(traders.ratings).discounted > 0):.2%}")
    attack_table(samples)


if __name__ == "__main__":
    main()
