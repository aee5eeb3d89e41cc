import asyncio
import sys
from argparse import Namespace

from stream_app.codec.layouts import LAYOUTS
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.kafka.bulk import send_home
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import read_topology
from stream_app.progress import progress
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    layout = LAYOUTS[arguments.topic]
    # The whole file is checked first, so a bad one sends nothing.
    with progress(f"Reading {arguments.file}"):
        events = read_events(arguments.file, layout, FileOptions.of(arguments), settings)
    topology = read_topology(settings)

    async def send() -> None:
        async with Outbox(settings, compress=True) as outbox:
            with progress("Sending", len(events)) as advance:
                await send_home(outbox, topology, layout, events, advance)

    asyncio.run(send())
    print(f"Sent {len(events):,} events to {settings.names.topic(layout.name)}.", file=sys.stderr)
