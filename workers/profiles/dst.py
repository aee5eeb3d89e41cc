"""Train the profile paper's model: a one-against-one RBF SVM with distance self-training."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from workers.arrays import Floats, Ints

_FOLDS = 10
_CONFIDENT_SHARE = 0.1


def search_grid(x: Floats, grade: Ints, cs: Sequence[float], gammas: Sequence[float]) -> SVC:
    """The unfitted SVM that `GridSearchCV` would choose, from one kernel matrix per gamma.

    With a grade that has one label there is nothing to validate on, and the defaults stand.
    """
    folds = min(_FOLDS, int(np.bincount(grade).min()))
    if folds < 2:
        return SVC(gamma=1 / x.shape[1])
    distances = cdist(x, x, "sqeuclidean")
    accuracy = np.zeros((len(cs), len(gammas), folds))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for fold, (train, test) in enumerate(StratifiedKFold(folds).split(x, grade)):
            within = distances[np.ix_(train, train)]
            across = distances[np.ix_(test, train)]
            for j, gamma in enumerate(gammas):
                fitted = np.exp(-gamma * within)
                held_out = np.exp(-gamma * across)
                for i in np.argsort(cs):
                    svm = SVC(C=cs[i], kernel="precomputed").fit(fitted, grade[train])
                    accuracy[i, j, fold] = np.mean(svm.predict(held_out) == grade[test])
                    # Once no weight reaches C, a larger C gives the same SVM.
                    if np.abs(svm.dual_coef_).max() < cs[i]:
                        accuracy[np.greater(cs, cs[i]), j, fold] = accuracy[i, j, fold]
                        break
    best_c, best_gamma = divmod(int(accuracy.mean(axis=2).argmax()), len(gammas))
    return SVC(C=cs[best_c], gamma=gammas[best_gamma])


def self_train_by_distance(svm: SVC, x: Floats, grade: Ints) -> int:
    """Fit `svm`, and return the number of passes over the pool.

    A service joins the training set when the SVM's grade equals that of its nearest neighbour in
    the set. The paper loops until the pool is empty, which need never happen; this stops when a
    pass accepts nothing.
    """
    grade = grade.copy()
    passes = 0
    while True:
        trained = np.flatnonzero(grade >= 0)
        pool = np.flatnonzero(grade < 0)
        svm.fit(x[trained], grade[trained])
        if not len(pool):
            return passes
        passes += 1
        waiting = x[pool]
        guess = svm.predict(x[pool])
        nearest, distance = pairwise_distances_argmin_min(waiting, x[trained])
        neighbours_grade = grade[trained][nearest]
        for i, row in enumerate(pool):
            if guess[i] == neighbours_grade[i]:
                grade[row] = guess[i]
                to_new = cdist(waiting[i : i + 1], waiting[i + 1 :])[0]
                closer = i + 1 + np.flatnonzero(to_new < distance[i + 1 :])
                distance[closer] = to_new[closer - i - 1]
                neighbours_grade[closer] = guess[i]
        if (grade[pool] < 0).all():
            return passes


def self_train_plainly(svm: SVC, x: Floats, grade: Ints) -> int:
    """For comparison: each round takes the tenth of the pool that the SVM is surest of."""
    grade = grade.copy()
    step = max(1, round(_CONFIDENT_SHARE * np.sum(grade < 0)))
    rounds = 0
    while True:
        pool = np.flatnonzero(grade < 0)
        svm.fit(x[grade >= 0], grade[grade >= 0])
        if not len(pool):
            return rounds
        decision = svm.decision_function(x[pool])
        sureness = np.abs(decision) if decision.ndim == 1 else decision.max(axis=1)
        surest = pool[np.argsort(-sureness, kind="stable")[:step]]
        grade[surest] = svm.predict(x[surest])
        rounds += 1
