"""`reputed bridge` copies events from a company's own topic into an input topic."""

import asyncio
import contextlib
import logging
from argparse import Namespace

from reputed.errors import ReputedError
from reputed.names import INPUTS, OUTPUTS
from stream_app.codec.layouts import LAYOUTS
from stream_app.codec.renaming import Renamer
from stream_app.files.headers import FileOptions, check_options
from stream_app.kafka.bridge import Bridge
from stream_app.logs import start_logging
from stream_app.settings import Settings

log = logging.getLogger(__name__)


def run(arguments: Namespace, settings: Settings) -> None:
    layout = LAYOUTS[arguments.topic]
    rename = dict(arguments.rename)
    check_options(layout, FileOptions(rename=rename))
    if arguments.source in map(settings.names.topic, (*INPUTS, *OUTPUTS)):
        raise ReputedError(f"{arguments.source} is this namespace's own. Name a topic of yours.")
    start_logging(settings)
    renamer = Renamer(layout, rename, arguments.category)
    bridge = Bridge(settings, arguments.source, layout.name, renamer)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(bridge.run(arguments.once))
    log.info(
        "Copied %s messages to %s. `reputed dead-letters` lists any that a worker refuses.",
        f"{bridge.copied:,}",
        settings.names.topic(layout.name),
    )
