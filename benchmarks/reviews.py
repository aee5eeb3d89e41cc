"""`ReviewClassifier` on review sentences from three domains, and on Enron.

python -m benchmarks.reviews [--embeddings intfloat/e5-small-v2]
"""

import argparse
from functools import cache
from itertools import permutations

import numpy as np

from benchmarks import datasets
from workers.reviews import ReviewClassifier, features


def accuracy(model, source="other", positive=0.5, labels=20, seeds=10) -> float:
    """Over the six pairs of domains. 30% of the target is the test, the rest mostly unlabelled.

    `source` is "other", "shuffled" or "none". `positive` is the share of the target that is.
    """
    domains, scores = datasets.sentences(), []
    for (texts, y), (source_texts, source_y) in permutations(domains.values(), 2):
        for seed in range(seeds):
            random = np.random.default_rng(seed)
            negatives = random.permutation(np.flatnonzero(y == 0))
            kept = round(y.sum() * (1 - positive) / positive)
            rows = random.permutation(np.append(np.flatnonzero(y), negatives[:kept]))
            train, test = np.split(rows, [round(0.7 * len(rows))])
            known = np.where(np.arange(len(train)) < labels, y[train], -1)
            given = random.permutation(source_y) if source == "shuffled" else source_y
            model.fit(texts[train], known, *(() if source == "none" else (source_texts, given)))
            scores.append(np.mean(model.predict(texts[test]) == y[test]))
    return 100 * float(np.mean(scores))


def enron_accuracy(model, with_source: bool, seeds=10) -> float:
    """The paper's sizes: 100 target mails (here 20 of them labelled), 52 to test, and the rest as
    the source. The mean over the five commonest labels."""
    (texts, y), scores = datasets.enron(), []
    for seed in range(seeds):
        train, test, source = np.split(np.random.default_rng(seed).permutation(len(y)), [100, 152])
        known = np.where(np.arange(100)[:, None] < 20, y[train], -1)
        model.fit(texts[train], known, *((texts[source], y[source]) if with_source else ()))
        scores.append(np.mean(model.predict(texts[test]) == y[test]))
    return 100 * float(np.mean(scores))


def remember_embeddings(model: str) -> None:
    """Every trial uses the same 3,000 sentences, so each is encoded once."""
    encoder = features._encoder(model)
    one = cache(lambda text, encode=encoder.encode: encode([text], normalize_embeddings=True)[0])
    encoder.encode = lambda texts, **_: np.array([one(text) for text in texts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings")
    embeddings = parser.parse_args().embeddings
    models = {"default": ReviewClassifier(), "tl-svm": ReviewClassifier("tl-svm")}
    if embeddings:
        remember_embeddings(embeddings)
        models = {"embeddings": ReviewClassifier(embeddings=embeddings)}
    for name, model in models.items():
        cases = [("other", 0.5), ("none", 0.5), ("shuffled", 0.5), ("other", 0.9)]
        print(name, {case: round(accuracy(model, *case), 1) for case in cases}, flush=True)
        if not embeddings:
            print(name, "Enron", {s: round(enron_accuracy(model, s), 1) for s in (True, False)})
