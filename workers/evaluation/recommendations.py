"""Compare the recommenders, and the rules of group choice, on a category's own ratings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from workers.arrays import Floats, Ints, spread
from workers.evaluation.experiments import GROUPS, LISTS, PAPER_PARTS, PREDICTIONS, Measure
from workers.groups.ballots import Member, Slate
from workers.groups.nets import Offer
from workers.groups.pairs import respected, tally
from workers.groups.rules import RULES, order_by
from workers.recommendations.histories import Histories, Sparse, Users
from workers.recommendations.hybrid import Hybrid
from workers.recommendations.method import PARTS
from workers.recommendations.recommender import Recommender
from workers.recommendations.top_n import empty_top_n
from workers.recommendations.validation import TOP, latest_fifth, ndcg, random_fifth

SPLITS = {"latest fifth": latest_fifth, "random fifth": random_fifth}
GROUP_SIZES = (3, 5, 10, 30)
_ASKED = 3_000
_CANDIDATES = 100


def compare_recommenders(users: Users, traits: Sparse, span: float, seed: int) -> Iterator[Measure]:
    """Measure lists and predicted scores on held-out ratings. `span` is the scale's length."""
    own = users.histories
    asked = spread(np.arange(len(users)), _ASKED)
    unbarred = np.zeros(own.services, np.bool_)
    for case, split in SPLITS.items():
        held = split(own, np.random.default_rng(seed))
        rest = Users.of(own.only(~held), interests=users.interests)
        askers = rest[asked]
        answers = own.only(held).of_users(asked)
        default = Recommender.fit(rest, traits)
        paper = Recommender.fit(rest, traits, "paper")
        for name, recommender in (("default", default), ("paper", paper)):
            top_n = recommender.lists(askers, unbarred, TOP).picks
            yield Measure(LISTS, case, name, ndcg(top_n.service, answers))
            predicted = recommender.predict(askers, answers)
            yield Measure(PREDICTIONS, case, name, span * _rmse(predicted, answers))
        segments = {
            "best of the segment": default.method.assess(askers).segment,
            "best of the category": np.full(len(askers), -1),
        }
        for name, segment in segments.items():
            top_n = empty_top_n(len(askers), TOP)
            default.fallbacks.fill(top_n, Users.of(askers.histories), segment, unbarred)
            yield Measure(LISTS, case, name, ndcg(top_n.service, answers))
        means = _means(rest.histories)[answers.service]
        yield Measure(PREDICTIONS, case, "service's mean", span * _rmse(means, answers))

        assert isinstance(default.method, Hybrid)
        whole = ndcg(default.lists(askers, unbarred, TOP).picks.service, answers)
        for part in PARTS:
            method = replace(default.method, parts=set(PARTS) - {part})
            top_n = replace(default, method=method).lists(askers, unbarred, TOP).picks
            yield Measure(PAPER_PARTS, part, case, whole - ndcg(top_n.service, answers))


def compare_rules(
    own: Histories, offers: Sequence[Offer], groups: int, seed: int
) -> Iterator[Measure]:
    """Random groups choose among the services that any of them has rated."""
    random = np.random.default_rng(seed)
    raters = np.flatnonzero(own.counts)
    means = _means(own)
    named = {str(service): offer for service, offer in enumerate(offers) if offer}
    for size in (size for size in GROUP_SIZES if size <= len(raters)):
        shares = np.empty((groups, len(RULES)))
        for group in range(groups):
            theirs = own.of_users(random.choice(raters, size, replace=False))
            rated = np.argsort(-theirs.raters, kind="stable")[:_CANDIDATES]
            rated = rated[theirs.raters[rated] > 0]
            rated = rated[np.argsort(-means[rated], kind="stable")]
            slate = Slate(_names(rated), means[rated].tolist(), named)
            ballots = [slate.ballot(_member(theirs, user)) for user in range(size)]
            tallies = tally([ballot.ranks for ballot in ballots])
            satisfaction = np.array([ballot.satisfaction for ballot in ballots])
            shares[group] = [respected(tallies, order_by(r, tallies, satisfaction)) for r in RULES]
        for rule, share in zip(RULES, shares.mean(axis=0), strict=True):
            yield Measure(GROUPS, str(size), rule, float(share))


def _member(histories: Histories, user: int) -> Member:
    rows = slice(histories.starts[user], histories.starts[user + 1])
    scores = histories.unit[rows].tolist()
    return Member(dict(zip(_names(histories.service[rows]), scores, strict=True)))


def _names(services: Ints) -> list[str]:
    return list(map(str, services.tolist()))


def _means(histories: Histories) -> Floats:
    """Return each service's mean score, with one more rating at the mean of all."""
    sums = np.bincount(histories.service, histories.unit, histories.services)
    means: Floats = (sums + sums.sum() / max(len(histories), 1)) / (histories.raters + 1)
    return means


def _rmse(predicted: Floats, answers: Histories) -> float:
    return float(np.sqrt(np.mean((predicted - answers.unit) ** 2))) if len(answers) else np.nan
