import asyncio
import sys
from argparse import Namespace

from stream_app.codec.layouts import LAYOUTS, RATINGS
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.kafka.bulk import send_events
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    layout = LAYOUTS[arguments.topic]
    # The whole file is checked first, so a bad one sends nothing.
    with progress(f"Reading {arguments.file}"):
        events = read_events(arguments.file, layout, FileOptions.of(arguments), settings)
    asyncio.run(send_events(settings, layout, events))
    print(f"Sent {len(events):,} events to {settings.names.topic(layout.name)}.", file=sys.stderr)
    if layout is RATINGS and settings.scale != Settings.model_fields["scale"].default:
        print(
            f"The workers need --scale={settings.scale} too, or they will refuse these scores. "
            "`reputed dead-letters` shows whether they did.",
            file=sys.stderr,
        )
