import itertools
from typing import get_args

import numpy as np
import pytest

from benchmarks import datasets
from reputed.names import Rule
from workers.evaluation.recommendations import compare_rules
from workers.groups import ranked_pairs
from workers.groups.rules import RULES


def literal_ranked_pairs(ranks):
    size = ranks.shape[1]
    prefer = {
        (a, b): int(np.sum(ranks[:, a] < ranks[:, b]))
        for a, b in itertools.permutations(range(size), 2)
    }
    majorities = [(a, b) for a, b in prefer if prefer[a, b] > prefer[b, a]]
    majorities.sort(key=lambda pair: (-prefer[pair], prefer[pair[::-1]], pair))
    draws = [(a, b) for a, b in prefer if a < b and prefer[a, b] == prefer[b, a]]
    locked = []

    def reached(start):
        seen = {start}
        while more := {b for a, b in locked if a in seen} - seen:
            seen |= more
        return seen

    for a, b in majorities + draws:
        if a not in reached(b):
            locked.append((a, b))
    return sorted(range(size), key=lambda candidate: -len(reached(candidate)))


def profiles(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        size = random.integers(2, 9)
        yield random.integers(0, 2 * size, (random.integers(1, 10), size)).astype(float)


def test_it_agrees_with_the_literal_steps():
    wide = np.random.default_rng(0).random((5, 66))
    for ranks in [*profiles(300), wide]:
        assert ranked_pairs(ranks).tolist() == literal_ranked_pairs(ranks)


def test_and_does_on_real_elections(data):
    elections = datasets.preflib()
    assert len(elections) == 4
    for ranks in elections.values():
        assert ranked_pairs(ranks).tolist() == literal_ranked_pairs(ranks)


def test_a_condorcet_winner_wins():
    found = 0
    for ranks in profiles(1000):
        margins = np.sign(ranks[:, None, :] - ranks[:, :, None]).sum(axis=0)
        for winner in np.flatnonzero((margins > 0).sum(axis=1) == len(margins) - 1):
            assert ranked_pairs(ranks)[0] == winner
            found += 1
    assert found > 200


def test_raising_the_winner_never_makes_it_lose():
    for number, ranks in enumerate(profiles(3000)):
        winner = ranked_pairs(ranks)[0]
        ranks[number % len(ranks), winner] -= 0.5 + number % 5
        assert ranked_pairs(ranks)[0] == winner


def test_the_library_offers_exactly_the_rules_that_exist():
    assert get_args(Rule) == RULES


def test_an_empty_group_is_refused():
    with pytest.raises(ValueError, match="group is empty"):
        ranked_pairs(np.empty((0, 3)))


def test_on_the_restaurants_it_keeps_to_more_majorities_than_the_other_rules(data):
    measures = list(compare_rules(*datasets.restaurants(), groups=40, seed=1))
    for size in ("3", "5", "10", "30"):
        shares = {m.method: m.value for m in measures if m.case == size}
        assert shares.pop("ranked-pairs") > max(0.92, *shares.values())
