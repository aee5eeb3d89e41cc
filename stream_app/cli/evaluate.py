"""`reputed evaluate` measures every method on a file of the user's own."""

import logging
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from reputed.errors import ReputedError
from stream_app.cli.inputs import read_ledger
from stream_app.codec.layouts import TRANSACTIONS
from stream_app.engine.profiles import reviews
from stream_app.engine.profiles.inputs import Inputs
from stream_app.engine.profiles.measures import measure
from stream_app.engine.profiles.rated import RatedServices
from stream_app.engine.profiles.training import measure_names, training_pool
from stream_app.engine.recommendations.fitting import FitRequest, TrainingSet
from stream_app.engine.state.copying import copy_orders, copy_profiles, copy_ratings
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.profile_counts import COMPLETED
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.views import View, canonical_views
from stream_app.engine.tables.texts import Texts
from stream_app.files.html_report import html_report
from stream_app.files.output import write
from stream_app.progress import progress
from stream_app.settings import Settings
from workers.arrays import spread
from workers.evaluation import verdict
from workers.evaluation.backtest import OURS, Backtest
from workers.evaluation.experiments import Measure, Step, plan
from workers.evaluation.learners import compare_profiles, compare_reviews
from workers.evaluation.orders import Sales, later_orders
from workers.evaluation.recommendations import compare_recommenders, compare_rules
from workers.evaluation.sample import Sample
from workers.grading.methods import grade
from workers.grading.model import Scores
from workers.ratings import Ratings
from workers.reviews.signals import Examples, sentiment_of

log = logging.getLogger(__name__)

# Each method grades the sample some twenty times.
_MOST_RATINGS = 300_000
_GROUPS = 100
_WIDTH = 88
_NO_HISTORIES = (
    "Nearly every user here rates once or twice, so the tables that compare one user's ratings "
    "are left out: ARI*, recommendations and group choice."
)
_LEAST_RATINGS, _LEAST_SERVICES = 20, 2


def run(arguments: Namespace, settings: Settings) -> None:
    report = arguments.report or Path("reputed-evaluation.html")
    if not report.parent.is_dir():
        raise ReputedError(f"Cannot write {report}: there is no such directory.")
    ledger = read_ledger(arguments, settings)
    snapshot = copy_ratings(ledger, np.ones(len(ledger.services), np.bool_), for_training=True)
    views = {ledger.category_names[v.category]: v for v in canonical_views(snapshot, settings)}
    category = _category(views, arguments)
    view = views.pop(category)
    whole = _sample(view.ratings)
    backtest = Backtest.of(whole, arguments.seed)
    answer, words = verdict.verdict(backtest)
    # The answer comes at once, since the rest takes a while.
    prose = sys.stdout if arguments.format == "table" else sys.stderr
    print(verdict.QUESTION, textwrap.fill(words, _WIDTH), sep="\n", file=prose, flush=True)

    sample = _at_most(whole, arguments.seed)
    steps = plan(sample, arguments.seed)
    scores = grade(view.ratings)
    if view.category in snapshot.profiled:
        steps.insert(0, partial(later_orders, whole, sales_of(ledger, view)))
        others = list(views.values())
        steps.append(partial(_learners, ledger, snapshot, view, scores, others, arguments.seed))
    if sample.has_histories:
        steps += _recommenders_and_rules(ledger, view, scores, arguments.seed)
    else:
        print(textwrap.fill(_NO_HISTORIES, _WIDTH), file=prose)
    measures = list(verdict.measures(backtest, whole.scale)) if backtest else []
    with progress("Evaluating", len(steps)) as advance:
        for step in steps:
            measures += step()
            advance(1)
    results = pl.DataFrame(measures).with_columns(pl.col("value").fill_nan(None).round(4))
    tables = {
        str(experiment): rows.pivot("method", index="case", values="value")
        for (experiment,), rows in results.group_by("experiment", maintain_order=True)
    }
    subject = (
        f"{arguments.file.name}, category {category}: {len(whole):,} ratings of "
        f"{len(whole.services):,} services by {view.ratings.users:,} users."
    )
    report.write_text(html_report(subject, words, tables), encoding="utf-8")
    if arguments.format == "table":
        for experiment, table in tables.items():
            print(f"\n{experiment}")
            write(table, "table")
    else:
        first = pl.DataFrame([Measure(verdict.QUESTION, words, OURS, float(answer))])
        write(pl.concat([first, results]), arguments.format)
    print(f"The report is in {report}.", file=sys.stderr)


def _category(views: dict[str, View], arguments: Namespace) -> str:
    category = arguments.category or max(views, key=lambda c: len(views[c].ratings), default="")
    if category not in views:
        raise ReputedError(f"{arguments.file} has no ratings that stand in category {category!r}.")
    if len(views) > 1 and not arguments.category:
        log.warning("Evaluating %r, the largest category. --category picks another.", category)
    return str(category)


def _recommenders_and_rules(ledger: Ledger, view: View, scores: Scores, seed: int) -> list[Step]:
    request = FitRequest.of(ledger, view.category, view.believed(scores.suspect(view.ratings)))
    training = TrainingSet.of(request)
    users = training.population
    share = _MOST_RATINGS / max(len(users.histories), 1)
    users = users[spread(np.arange(len(users)), int(share * len(users)) + 1)]
    offers = [request.offers.get(service, {}) for service in request.services.tolist()]
    low, high = view.ratings.scale
    return [
        partial(compare_recommenders, users, training.traits.of_services, high - low, seed),
        partial(compare_rules, users.histories, offers, _GROUPS, seed),
    ]


def _learners(
    ledger: Ledger, snapshot: Snapshot, view: View, scores: Scores, others: list[View], seed: int
) -> Iterator[Measure]:
    profiles = copy_profiles(ledger, snapshot, for_training=True)
    rated = RatedServices.of(view, scores, snapshot)
    topics = profiles.labels.topics.get(view.category, {})
    findings = reviews.read(rated, profiles.texts, topics, [], ledger.settings)
    if view.text is not None and len(rows := view.with_text):
        lender = max(others, key=lambda other: len(other.with_text), default=None)
        source = _examples(lender, profiles.texts) if lender else None
        texts = profiles.texts.get(view.text[rows]).to_numpy()
        yield from compare_reviews(texts, view.ratings.unit[rows], source, seed)
    table = measure(profiles, snapshot.scope.service_ids, view.category, rated)
    inputs = Inputs.of(measure_names(table, findings), table)
    shown = table.matrix(inputs.names, findings.values)
    ids = snapshot.scope.service_ids
    yield from compare_profiles(training_pool(table, rated, inputs, shown, profiles.labels, ids))


def sales_of(ledger: Ledger, view: View) -> Sales:
    """Return the dated orders of a view's category. Its unrated services are numbered last."""
    in_category = ledger.services.category == view.category
    orders = copy_orders(ledger, ledger.rows_for(TRANSACTIONS, in_category))
    service, user, day, outcome = (
        column.to_numpy()
        for column in orders.filter(pl.col("day") > 0)["service", "user", "day", "outcome"]
    )
    slots = len(view.services) + np.arange(len(in_category))
    slots[view.services] = np.arange(len(view.services))
    return Sales(slots[service], user, day, outcome != COMPLETED)


def _examples(view: View, texts: Texts) -> Examples | None:
    stars = sentiment_of(view.ratings.unit)
    rows = view.with_text[stars[view.with_text] >= 0]
    if view.text is None or not len(rows):
        return None
    return Examples.of(texts.get(view.text[rows]).to_numpy(), stars[rows])


def _sample(ratings: Ratings) -> Sample:
    columns = ratings.user, ratings.service, ratings.score, ratings.day, ratings.verified
    sample = Sample(*columns, ratings.scale)[ratings.allowed]
    if len(sample) < _LEAST_RATINGS or len(sample.services) < _LEAST_SERVICES:
        raise ReputedError(
            f"An evaluation needs at least {_LEAST_RATINGS} ratings of {_LEAST_SERVICES} services."
        )
    return sample


def _at_most(sample: Sample, seed: int) -> Sample:
    if len(sample) <= _MOST_RATINGS:
        return sample
    log.warning("The rest takes random users with about %s ratings in all.", f"{_MOST_RATINGS:,}")
    chance = np.random.default_rng(seed).random(sample.user.max() + 1)
    return sample[chance[sample.user] < _MOST_RATINGS / len(sample)]
