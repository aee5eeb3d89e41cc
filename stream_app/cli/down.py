"""`reputed down` stops what `up` started, also after `up` itself was killed."""

import sys
from argparse import Namespace

from stream_app.local.children import stop_all
from stream_app.local.stack import usual_directory
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, _: Settings) -> None:
    directory = arguments.dir or usual_directory()
    with progress("Stopping"):
        outcome = "Stopped all that was running" if stop_all(directory) else "Nothing is running"
    print(f"{outcome} in {directory}.", file=sys.stderr)
