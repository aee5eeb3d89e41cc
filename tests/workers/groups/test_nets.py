import itertools
import random

import pytest

from reputed.preferences import Statement, tables_of
from workers.groups.ballots import Member, Slate
from workers.groups.nets import Table

VALUES = ("x", "y", "z")


def random_net(chance, size):
    names = [f"a{i}" for i in range(size)]
    statements = [
        {"attribute": name, "if": dict(zip(parents, case, strict=True)), "prefer": order}
        for place, name in enumerate(names)
        for parents in [chance.sample(names[:place], min(place, chance.randrange(3)))]
        for case in itertools.product(VALUES, repeat=len(parents))
        for order in [chance.sample(VALUES, 3)]
    ]
    chance.shuffle(statements)
    return names, statements


@pytest.mark.parametrize("size", [1, 3, 5, 20])
def test_the_order_never_contradicts_an_improving_flip(size):
    chance = random.Random(size)
    for _ in range(20):
        names, statements = random_net(chance, size)
        outcome = {name: chance.choice(VALUES) for name in names}
        pairs = []
        for row in statements:
            if row["if"].items() <= outcome.items():
                flips = [outcome | {row["attribute"]: value} for value in row["prefer"]]
                pairs += itertools.pairwise(flips)
        offers = {
            str(i): {name: (value,) for name, value in each.items()}
            for i, each in enumerate(itertools.chain(*pairs))
        }
        net = [Table(*t) for t in tables_of([Statement.model_validate(s) for s in statements])]
        ranks = Slate(list(offers), [None] * len(offers), offers).ballot(Member({}, (), net)).ranks
        assert len(ranks) == 4 * size
        assert (ranks[::2] < ranks[1::2]).all()


def test_a_learned_net_orders_what_a_member_has_not_rated():
    offers = {f"{kind}{i}": {"food": (kind,)} for kind in ("thai", "fish") for i in range(6)}
    scores = {f"thai{i}": 1.0 for i in range(4)} | {f"fish{i}": 0.0 for i in range(4)}
    slate = Slate(["fish4", "fish5", "thai4", "thai5"], [0.6, 0.6, 0.5, 0.5], offers)
    ballot = slate.ballot(Member(scores))
    assert (ballot.ranks.tolist(), ballot.basis) == ([1, 1, 0, 0], "learned")
