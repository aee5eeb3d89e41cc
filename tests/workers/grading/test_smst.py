from fractions import Fraction
from itertools import combinations, permutations, product
from statistics import mean

import numpy as np
import pytest

from workers.grading.model import TooLargeError
from workers.grading.smst import MAX_CLUSTERS, MAX_SERVICES, Smst
from workers.ratings import Ratings


def from_table(table):
    users, services = np.nonzero(table)
    return Ratings.of(users, services, np.asarray(table)[users, services])


def literal(table):
    """The paper's steps one by one, in exact arithmetic. 0 means not rated."""
    services = range(len(table[0]))
    raters = [row for row in table if len(set(row) - {0}) > 1]
    clusters = [
        [x for x in services if row[x] == v] for row in raters for v in sorted(set(row) - {0})
    ]
    sm = {
        (x, y): Fraction(sum(x != y and row[x] == row[y] != 0 for row in raters), len(raters))
        for x, y in product(services, repeat=2)
    }

    def ecs(a, b):
        return mean(sm[pair] for pair in product(a, b))

    def ics(a):
        return mean(sm[pair] for pair in permutations(a, 2)) if len(a) > 1 else 0

    def components(edges):
        found = [{c} for c in range(len(clusters))]
        for edge in edges:
            joined = [part for part in found if part & set(edge)]
            found = [part for part in found if part not in joined] + [set.union(*joined)]
        return sorted(found, key=min)

    edges = combinations(range(len(clusters)), 2)
    tree = []
    for edge in sorted(edges, key=lambda e: -ecs(clusters[e[0]], clusters[e[1]])):
        if len(components([*tree, edge])) < len(components(tree)):
            tree.append(edge)

    candidates = []
    while tree:
        tree.pop()
        parts = components(tree)
        groups = [[] for _ in parts]
        for x in services:
            held = [sum(x in clusters[c] for c in part) for part in parts]
            if max(held):
                groups[held.index(max(held))].append(x)
        candidates.append([group for group in groups if group])

    candidates = [c for c in candidates if len(c) > 1] or candidates

    def scaled(values):
        return [(v - min(values)) / ((max(values) - min(values)) or 1) for v in values]

    within = scaled([mean(Fraction(ics(g)) for g in c) for c in candidates])
    between = scaled(
        [mean([ecs(*p) for p in combinations(c, 2)] or [Fraction(0)]) for c in candidates]
    )
    quality = [a - b for a, b in zip(within, between, strict=True)]
    averages = [mean(Fraction(row[x]) for row in table if row[x]) for x in services]
    best = sorted(
        candidates[quality.index(max(quality))], key=lambda g: mean(averages[x] for x in g)
    )
    return [next((i for i, group in enumerate(best) if x in group), -1) for x in services]


def test_the_papers_example():
    ratings = from_table(
        [[1, 1, 2, 2, 3, 3], [3, 3, 2, 2, 1, 1], [1, 1, 1, 2, 2, 2], [1, 1, 0, 0, 0, 2]]
    )
    assert Smst.fit(ratings).score(ratings, np.arange(6)).grade.tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("seed", range(120))
def test_it_agrees_with_the_literal_steps(seed):
    random = np.random.default_rng(seed)
    table = random.integers(
        0, random.integers(3, 6), (random.integers(2, 7), random.integers(3, 9))
    )
    table[0, :2] = 1, 2
    table[-1, ~table.any(axis=0)] = 1
    counts = ((table[:, :, None] == table[:, None, :]) & (table[:, :, None] > 0)).sum(axis=0)
    expected = literal(table.tolist())
    assert Smst.fit(from_table(table)).cluster[:-1].tolist() == expected
    assert Smst.fit(from_table(table), counts).cluster[:-1].tolist() == expected


def test_more_than_five_clusters_still_give_five_grades():
    scores = np.tile(np.repeat(np.linspace(1, 5, 8), 3), (6, 1))
    ratings = from_table(scores)
    grades = Smst.fit(ratings).score(ratings, np.arange(24)).grade
    assert grades[::3].tolist() == [1, 1, 2, 2, 3, 4, 4, 5]


def test_raters_with_one_cluster_give_one_grade():
    ratings = from_table([[5, 5, 0], [0, 2, 2]])
    assert len(set(Smst.fit(ratings).score(ratings, np.arange(3)).grade)) == 1


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((1, MAX_SERVICES + 1), "2,000 services"), ((MAX_CLUSTERS, 2), "6,000 clusters")],
)
def test_it_refuses_past_its_size(shape, cause):
    with pytest.raises(TooLargeError, match=cause):
        Smst.fit(from_table(np.broadcast_to(1 + np.arange(shape[1]) % 2, shape)))
