"""`reputed grade` grades the services in a file."""

from argparse import Namespace

import polars as pl

from reputed.errors import ReputedError
from stream_app.cli.inputs import read_ledger
from stream_app.cli.report import Report, only_category
from stream_app.engine.grading.offline import grade_all
from stream_app.engine.grading.records import RECORD_FIELDS, Grades
from stream_app.files.output import write
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    explain = arguments.explain is not None
    if explain and arguments.format == "csv":
        raise ReputedError("An explanation is not a table. Use --format json.")
    ledger = read_ledger(arguments, settings)
    with progress("Grading"):
        grades = grade_all(ledger, explain)
    if explain:
        report = _report(grades, arguments.explain, arguments.category)
        report.show(arguments.format, settings.scale_of(report.category))
    else:
        best_first = grades.records.sort(
            "category",
            "grade",
            "score",
            "service_id",
            descending=[False, True, True, False],
            nulls_last=True,
        )
        write(best_first.select("category", "service_id", *RECORD_FIELDS), arguments.format)


def _report(grades: Grades, service: str, category: str | None) -> Report:
    rows = grades.records.filter(pl.col("service_id") == service)
    if category:
        rows = rows.filter(pl.col("category") == category)
    only_category(service, rows["category"].to_list())
    if grades.lists is not None:
        rows = rows.join(grades.lists, on="service", how="left")
    row = rows.row(0, named=True)
    return Report.of(row, row["explanation"], row.get("alike"), None)
