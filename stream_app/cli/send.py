"""`reputed send` validates a file of events and sends it to Kafka."""

import asyncio
import sys
from argparse import Namespace

from stream_app.codec.layouts import LAYOUTS, RATINGS
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.kafka.bulk import send_events
from stream_app.kafka.topics import workers_scales
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    layout = LAYOUTS[arguments.topic]
    scales = workers_scales(settings) if layout is RATINGS else None
    # The whole file is checked first, so a bad one sends nothing.
    with progress(f"Reading {arguments.file}"):
        scaled = scales.fill_in(settings) if scales else settings
        events = read_events(arguments.file, layout, FileOptions.of(arguments), scaled)
    if scales:
        scales.check(settings, events["category"].unique().sort())
    asyncio.run(send_events(settings, layout, events))
    print(f"Sent {len(events):,} events to {settings.names.topic(layout.name)}.", file=sys.stderr)
    if layout is RATINGS and not scales:
        print(
            f"The workers' scale is not known, so see that they have --scale={settings.scale}.",
            file=sys.stderr,
        )
