"""`reputed grade` grades the services in a file."""

import logging
from argparse import Namespace
from collections import defaultdict

import polars as pl

from reputed.errors import ReputedError
from reputed.overall import sum_up
from reputed.results import Grade
from stream_app.cli.inputs import read_ledger
from stream_app.cli.report import Report, only_category
from stream_app.cli.status_report import show_statuses
from stream_app.engine.grading.offline import refresh_all
from stream_app.engine.grading.records import RECORD_FIELDS, Grades
from stream_app.engine.grading.status import statuses
from stream_app.files.output import write
from stream_app.files.printable import printable
from stream_app.progress import progress
from stream_app.settings import Settings

log = logging.getLogger(__name__)

_OVERALL = {
    "service_id": pl.String,
    "grade": pl.Int64,
    "provisional": pl.Boolean,
    "ratings": pl.Int64,
    "discounted": pl.Int64,
    "categories": pl.Int64,
    "capped_in": pl.String,
}
_SHOWN_PROBLEMS = 10


def run(arguments: Namespace, settings: Settings) -> None:
    explain = arguments.explain is not None
    if (explain or arguments.status) and arguments.format == "csv":
        what = "An explanation" if explain else "A status"
        raise ReputedError(f"{what} is not a table. Use --format json.")
    ledger = read_ledger(arguments, settings, arguments.as_of)
    with progress("Grading"):
        refresh = refresh_all(ledger, explain)
    found = statuses(ledger, refresh, ledger.categories, refresh.training.models).values()
    by_name = sorted(found, key=lambda status: status.category)
    if arguments.status:
        show_statuses(by_name, arguments.format)
        return
    problems = [(status.category, problem) for status in by_name for problem in status.problems]
    for category, problem in problems[:_SHOWN_PROBLEMS]:
        log.warning("%s", printable(f"In category {category!r}: {problem}"))
    if len(problems) > _SHOWN_PROBLEMS:
        log.warning("--status shows all %s such problems.", f"{len(problems):,}")
    if strays := ledger.resolutions.strays:
        log.warning("%s resolutions have the id of no service's alert.", f"{strays:,}")
    records = refresh.grades.records
    if explain:
        report = _report(refresh.grades, arguments.explain, arguments.category)
        report.show(arguments.format, settings.scale_of(report.category))
    elif arguments.overall:
        write(_overall(records), arguments.format)
    else:
        order = "category", "grade", "score", "service_id"
        best_first = records.sort(order, descending=[False, True, True, False], nulls_last=True)
        write(best_first.select("category", "service_id", *RECORD_FIELDS), arguments.format)


def _overall(records: pl.DataFrame) -> pl.DataFrame:
    by_service: dict[str, dict[str, Grade]] = defaultdict(dict)
    for row in records.select("service_id", "category", *RECORD_FIELDS).iter_rows(named=True):
        by_service[row["service_id"]][row["category"]] = Grade.model_validate(row)
    rows = [
        dict(sum_up(grades)) | {"service_id": service, "categories": len(grades)}
        for service, grades in by_service.items()
    ]
    table = pl.DataFrame(rows, pl.Schema(_OVERALL))
    return table.sort("grade", "ratings", "service_id", descending=[True, True, False])


def _report(grades: Grades, service: str, category: str | None) -> Report:
    rows = grades.records.filter(pl.col("service_id") == service)
    if category:
        rows = rows.filter(pl.col("category") == category)
    only_category(service, rows["category"].to_list())
    if grades.lists is not None:
        rows = rows.join(grades.lists, on="service", how="left")
    row = rows.row(0, named=True)
    return Report.of(row, row["explanation"], row.get("alike"), None)
