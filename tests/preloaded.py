"""Importing this loads what a worker would load before it starts its first thread."""

import tests.chaos.rigged_worker  # noqa: F401
from stream_app.cli.worker import prepare_for_jobs
from stream_app.settings import Settings

prepare_for_jobs(Settings())
