"""What the file commands share."""

from argparse import Namespace

import polars as pl

from stream_app.codec.layouts import Layout
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.progress import progress
from stream_app.settings import Settings


def read_file(arguments: Namespace, layout: Layout, settings: Settings) -> pl.DataFrame:
    options = FileOptions(
        columns=arguments.columns,
        rename=dict(arguments.rename),
        category=arguments.category,
        dates=arguments.dates,
        skip_bad_rows=arguments.skip_bad_rows,
    )
    with progress(f"Reading {arguments.file}"):
        return read_events(arguments.file, layout, options, settings)
