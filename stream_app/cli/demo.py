"""`reputed demo` starts the service locally and shows it grading a simulated marketplace."""

import asyncio
import contextlib
import itertools
import math
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from aiokafka import AIOKafkaConsumer
from rich.console import Console
from rich.live import Live

from reputed.results import Alert, GradeChange
from stream_app.codec.layouts import CATALOG, RATINGS, TRANSACTIONS
from stream_app.demo.orders import Orders
from stream_app.demo.screen import screen
from stream_app.demo.story import CATEGORY, NAMES, Story
from stream_app.kafka.bulk import send_home
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import read_topology
from stream_app.local.stack import Stack, local_stack
from stream_app.redis_client import open_lookup
from stream_app.settings import Settings

_REFRESH_SECONDS = 3
# Where the output is not a terminal, the table is printed this often.
_PRINT_SECONDS = 4


def run(arguments: Namespace, settings: Settings) -> None:
    if "refresh" not in settings.model_fields_set:
        settings = settings.model_copy(update={"refresh": _REFRESH_SECONDS})
    with contextlib.nullcontext(arguments.dir) if arguments.dir else _scratch() as directory:
        # A REPUTED_STATE meant for production must not get the demo's checkpoints.
        settings = settings.model_copy(update={"state": str(directory / "state")})
        ports = arguments.kafka_port, arguments.redis_port
        with (
            local_stack(settings, directory, *ports, with_worker=True) as stack,
            contextlib.suppress(KeyboardInterrupt),
        ):
            asyncio.run(_play(stack, arguments.seed, arguments.duration or math.inf))


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """Yield a temporary directory. After an error its logs stay, as the message points to them."""
    directory = Path(tempfile.mkdtemp(prefix="reputed-demo-"))
    has_failed = False
    try:
        yield directory
    except Exception:
        has_failed = True
        raise
    finally:
        for unwanted in directory.glob("*/") if has_failed else [directory]:
            shutil.rmtree(unwanted)


async def _play(stack: Stack, seed: int, duration: float) -> None:
    story = Story(seed)
    orders = Orders(story, seed)
    settings = stack.settings
    console = Console()
    homes = read_topology(settings).partitions
    url = settings.redis.get_secret_value()
    console.print(f"ready: --kafka {settings.kafka} --redis {url}", soft_wrap=True)
    console.print(f"The dashboard is at {stack.url}", soft_wrap=True)
    console.print(f"Try: reputed get {NAMES[story.target]} --redis {url}\n", soft_wrap=True)
    with open_lookup(settings) as lookup, Live(console=console, auto_refresh=False) as live:
        topics = [settings.names.topic(kind) for kind in ("alerts", "grade-changes")]
        news = AIOKafkaConsumer(*topics, bootstrap_servers=settings.kafka)
        alerts: list[Alert] = []
        changes: list[GradeChange] = []
        async with Outbox(settings, compress=True) as outbox, news:
            await send_home(outbox, homes, RATINGS, story.history())
            await send_home(outbox, homes, TRANSACTIONS, orders.history())
            await send_home(outbox, homes, CATALOG, orders.rule())
            started = time.monotonic()
            for second in itertools.takewhile(lambda s: s < duration, itertools.count()):
                await send_home(outbox, homes, RATINGS, story.at(second))
                await send_home(outbox, homes, TRANSACTIONS, orders.at(second))
                await asyncio.sleep(started + second + 1 - time.monotonic())
                stack.check()
                grades = list(lookup.grades(NAMES, CATEGORY).values())
                for place, messages in (await news.getmany()).items():
                    if place.topic == topics[0]:
                        alerts += [Alert.model_validate_json(m.value) for m in messages]
                    else:
                        changes += [GradeChange.model_validate_json(m.value) for m in messages]
                view = screen(story, orders, grades, alerts, changes)
                if not console.is_terminal and second % _PRINT_SECONDS == 1:
                    console.print(view)
                live.update(view, refresh=True)
