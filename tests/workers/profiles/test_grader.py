import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import datasets
from benchmarks.profiles import LABELS_PER_CLASS, literal_dst, macro_f1
from workers.profiles import ProfileGrader
from workers.profiles.grader import METHODS


@parametrize_with_checks(
    [ProfileGrader(), ProfileGrader("dst", cs=(2,), gammas=(0.5,))],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 means unlabelled"},
)
def test_it_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("read", "floors"), [(datasets.qws, (76, 81, 84, 88)), (datasets.red_wine, (37, 39, 42, 44))]
)
def test_few_labels_give_good_grades(data, read, floors):
    x, y = read()
    for per_class, floor in zip(LABELS_PER_CLASS, floors, strict=True):
        assert macro_f1(ProfileGrader, x, y, per_class) >= floor


@pytest.mark.parametrize("seed", range(6))
def test_dst_agrees_with_the_literal_steps(seed):
    x, y = make_classification(120, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=seed)
    y[18 + seed : 80] = -1
    ours = ProfileGrader("dst").fit(x[:80], y[:80]).predict(x)
    assert ours.tolist() == literal_dst(x[:80], y[:80], x).tolist()


X = np.column_stack([np.arange(12.0), np.ones(12), np.full(12, np.nan)])


@pytest.mark.parametrize("pca", [None, 0.95])
@pytest.mark.parametrize("method", METHODS)
class TestAwkwardInput:
    def test_one_class(self, method, pca):
        assert set(ProfileGrader(method, pca=pca).fit(X, [4, 4] + [-1] * 10).predict(X)) == {4}

    def test_a_grade_with_one_label_beside_constant_and_missing_columns(self, method, pca):
        grader = ProfileGrader(method, pca=pca).fit(X, [1, 1] + [-1] * 9 + [5])
        # Plain self-training trusts every guess, so the grade with two labels takes over here.
        # PCA drops the two empty columns, which narrows the kernel enough to prevent that.
        expected = [1, 1] if (method, pca) == ("self-training", None) else [1, 5]
        assert grader.predict(X[[0, -1]]).tolist() == expected

    def test_nothing_but_such_columns(self, method, pca):
        grader = ProfileGrader(method, pca=pca).fit(X[:, 1:], [1, 1, 5, 5] + [-1] * 8)
        assert len(set(grader.predict(X[:, 1:]))) == 1

    def test_no_labels(self, method, pca):
        with pytest.raises(ValueError, match="no labelled row"):
            ProfileGrader(method, pca=pca).fit(X, [-1] * 12)


def test_a_measure_far_beyond_any_seen_keeps_its_direction():
    rates = np.linspace(0, 0.02, 50)[:, None]
    assert ProfileGrader().fit(rates, 5 - np.arange(50) // 10).predict([[0.9]]) == [1]
