import logging
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl

from reputed.errors import ReputedError
from stream_app.cli.inputs import read_ledger
from stream_app.engine.ledger import Ledger
from stream_app.files.html_report import html_report
from stream_app.files.output import write
from stream_app.progress import progress
from stream_app.settings import Settings
from workers.evaluation.experiments import Measure, plan
from workers.evaluation.sample import Sample

log = logging.getLogger(__name__)

# Each method grades the sample some twenty times.
_MOST_RATINGS = 300_000
_LEAST_RATINGS, _LEAST_SERVICES = 20, 2


def run(arguments: Namespace, settings: Settings) -> None:
    report = arguments.report or Path("reputed-evaluation.html")
    if not report.parent.is_dir():
        raise ReputedError(f"Cannot write {report}: there is no such directory.")
    category, sample = _sample(read_ledger(arguments, settings), arguments, settings)
    steps = plan(sample, arguments.seed)
    measures: list[Measure] = []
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
        f"{arguments.file.name}, category {category}: {len(sample):,} ratings of "
        f"{len(sample.services):,} services by {sample.ratings.users:,} users."
    )
    report.write_text(html_report(subject, tables), encoding="utf-8")
    if arguments.format == "table":
        for experiment, table in tables.items():
            print(f"\n{experiment}")
            write(table, "table")
    else:
        write(results, arguments.format)
    print(f"The report is in {report}.", file=sys.stderr)


def _sample(ledger: Ledger, arguments: Namespace, settings: Settings) -> tuple[str, Sample]:
    frozen = ledger.freeze(np.ones(len(ledger.services), np.bool_))
    views = {ledger.category_names[v.category]: v.ratings for v in frozen.canonical_views(settings)}
    category = arguments.category or max(views, key=lambda name: len(views[name]), default="")
    if category not in views:
        raise ReputedError(f"{arguments.file} has no ratings that stand in category {category!r}.")
    if len(views) > 1 and not arguments.category:
        log.warning("Evaluating %r, the largest category. --category picks another.", category)
    ratings = views[category]
    columns = ratings.user, ratings.service, ratings.score, ratings.day, ratings.verified
    sample = Sample(*columns, ratings.scale)[ratings.allowed]
    if len(sample) < _LEAST_RATINGS or len(sample.services) < _LEAST_SERVICES:
        raise ReputedError(
            f"An evaluation needs at least {_LEAST_RATINGS} ratings of {_LEAST_SERVICES} services."
        )
    if len(sample) > _MOST_RATINGS:
        log.warning("Evaluating random users with about %s ratings in all.", f"{_MOST_RATINGS:,}")
        kept = np.random.default_rng(arguments.seed).random(ratings.users) < _MOST_RATINGS / len(
            sample
        )
        sample = sample[kept[sample.user]]
    return category, sample
