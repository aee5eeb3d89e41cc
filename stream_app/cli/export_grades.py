"""`reputed export-grades` saves the grades in Redis as a CSV or Parquet file."""

from argparse import Namespace

from reputed.errors import NotFoundError, ReputedError
from stream_app.files.grade_export import MEDIA_TYPES, grades_file
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    form = arguments.file.suffix.lower().removeprefix(".")
    if form not in MEDIA_TYPES:
        raise ReputedError("The file's name must end in .csv or .parquet.")
    with open_lookup(settings) as console:
        services = list(console.all_grades(arguments.category))
    if not services:
        raise NotFoundError("Redis has no grades. Check --redis and --namespace.")
    arguments.file.write_bytes(grades_file(services, form))
    print(f"{arguments.file}: {len(services):,} services")
