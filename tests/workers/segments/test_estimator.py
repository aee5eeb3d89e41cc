import numpy as np
import pytest
import sklearn.cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from workers.segments import MeanShift


@parametrize_with_checks([MeanShift()])
def test_it_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(8))
def test_the_labels_are_scikit_learns(seed):
    points = make_blobs(150, 1 + seed, centers=5, cluster_std=2, random_state=seed)[0]
    # Whole numbers give repeated points, and modes that are equally crowded.
    points = points.round() if seed % 2 else points
    bandwidth = sklearn.cluster.estimate_bandwidth(points, quantile=0.1) + 0.01
    theirs = sklearn.cluster.MeanShift(bandwidth=bandwidth).fit(points)
    assert MeanShift(bandwidth).fit(points).labels_.tolist() == theirs.labels_.tolist()


def test_the_papers_form_finds_clear_clusters():
    points, truth = make_blobs(300, centers=20 * np.eye(3), random_state=0)
    assert adjusted_rand_score(truth, MeanShift(6, method="visits").fit(points).labels_) == 1
