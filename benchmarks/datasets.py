"""The public data sets, for benchmarks and tests. docs/development.md says where they come from."""

import os
from pathlib import Path

import numpy as np

from workers.evaluation.marketplace import Marketplace
from workers.evaluation.sample import Sample

DATA = Path(os.environ.get("REPUTED_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()


def _sample(path: Path, separator: str, scale: tuple[float, float]) -> Sample:
    user, service, score, time = np.loadtxt(path, delimiter=separator).T
    user, service, day = np.array([user, service, time // 86_400], np.int64)
    return Sample(user, service, score, day, np.zeros(len(user), bool), scale)


def movielens() -> Sample:
    return _sample(DATA / "movielens-100k" / "u.data", "\t", (1, 5))


def bitcoin_otc() -> tuple[Sample, np.ndarray, np.ndarray]:
    """The ratings, the labelled traders who have any, and whether each is honest."""
    sample = _sample(DATA / "bitcoin-otc" / "soc-sign-bitcoinotc.csv", ",", (-10, 10))
    trader, label = np.loadtxt(DATA / "bitcoin-otc" / "otc_gt.csv", delimiter=",").T
    rated = np.isin(trader, sample.services)
    return sample, trader[rated], label[rated] > 0


def sparse(seed: int = 0, verified_share: float = 0.0) -> Sample:
    return Marketplace(2000, seed, verified_share).ratings(60_000)
