"""`ProfileGrader` beside scikit-learn: macro-F1 with few labels, and speed.

python -m benchmarks.profiles
"""

import time
import warnings

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC

from benchmarks import datasets
from workers.profiles import ProfileGrader

LABELS_PER_CLASS = (5, 10, 20, 50)
MODELS = {
    "ordinal": ProfileGrader,
    "dst": lambda: ProfileGrader("dst"),
    "dst with PCA": lambda: ProfileGrader("dst", pca=0.95),
    "self-training": lambda: ProfileGrader("self-training"),
    "SelfTrainingClassifier": lambda: make_pipeline(
        StandardScaler(), SelfTrainingClassifier(CalibratedClassifierCV(SVC(C=10), ensemble=False))
    ),
}


def macro_f1(make, x, y, per_class: int, splits: int = 20) -> float:
    """Over stratified 80/20 splits, with the rest of the 80% unlabelled."""
    scores = []
    for seed in range(splits):
        train, test, known, truth = train_test_split(
            x, y, test_size=0.2, stratify=y, random_state=seed
        )
        for grade in np.unique(y):
            known[np.flatnonzero(known == grade)[per_class:]] = -1
        scores.append(f1_score(truth, make().fit(train, known).predict(test), average="macro"))
    return 100 * float(np.mean(scores))


def literal_dst(x, y, test):
    """The paper's steps with stock parts: `GridSearchCV`, then a loop over the pool."""
    scaler, grid = StandardScaler().fit(x), ProfileGrader()
    x, y, known = scaler.transform(x), y.copy(), y >= 0
    folds = StratifiedKFold(min(10, np.unique(y[known], return_counts=True)[1].min()))
    search = GridSearchCV(SVC(), {"C": grid.cs, "gamma": grid.gammas}, cv=folds)
    svm = search.fit(x[known], y[known]).best_estimator_
    while len(pool := np.flatnonzero(y < 0)):
        for row, guess in zip(pool, svm.predict(x[pool]), strict=True):
            trained = np.flatnonzero(y >= 0)
            if y[trained[np.linalg.norm(x[trained] - x[row], axis=1).argmin()]] == guess:
                y[row] = guess
        if (y[pool] < 0).all():
            break
        svm.fit(x[y >= 0], y[y >= 0])
    return svm.predict(scaler.transform(test))


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def speed() -> None:
    x, y = make_classification(1632, 16, n_informative=8, n_classes=4, random_state=0)
    for labelled in (160, 816):
        known = np.where(np.arange(len(y)) < labelled, y, -1)
        ours, seconds = timed(lambda k=known: ProfileGrader("dst").fit(x, k).predict(x))
        theirs, peer = timed(lambda k=known: literal_dst(x, k, x))
        print(
            f"dst, 1,632 by 16, {labelled} labelled: {seconds:.2f} s against {peer:.2f} s, "
            f"{peer / seconds:.1f} times as fast, {np.mean(ours == theirs):.1%} the same"
        )
    x = np.random.default_rng(0).normal(size=(100_000, 16))
    y = np.digitize(x[:, :4].sum(axis=1) + x[:, 5] ** 2, [-1.5, 0, 1.5, 3]) + 1
    y[1000:] = -1
    print(f"ordinal, 100,000 by 16: {timed(lambda: ProfileGrader().fit(x, y).predict(x))[1]:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    speed()
    for data in (datasets.qws, datasets.red_wine):
        for name, make in MODELS.items():
            scores = [f"{macro_f1(make, *data(), count):.1f}" for count in LABELS_PER_CLASS]
            print(data.__name__, name, *scores, flush=True)
