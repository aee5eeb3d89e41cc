"""This module runs a command. It is the one place where errors become messages."""

import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from reputed.errors import ReputedError
from stream_app.cli.arguments import SETTINGS, parser_of_commands
from stream_app.settings import load_settings
lazy from stream_app.processes.memory import use_one_heap

# Imports and batches make many objects, with few cycles among them.
_GC_THRESHOLD = 200_000


def main(argv: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(_GC_THRESHOLD)
    # Or the interpreter would spend a third of a second collecting what numba has loaded.
    atexit.register(gc.freeze)
    arguments = parser_of_commands().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    # These libraries log every retry. We report what matters ourselves, once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hangup stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        flags = {name: value for name, value in vars(arguments).items() if name in SETTINGS}
        settings = load_settings(**flags)
        if arguments.command == "worker":
            # This comes first, since importing the worker starts threads.
            use_one_heap()
        module = f"stream_app.cli.{arguments.command.replace('-', '_')}"
        importlib.import_module(module).run(arguments, settings)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ReputedError, OSError) as error:
        sys.exit(f"reputed: {error}")
    except UnicodeEncodeError as error:
        sys.exit(f"reputed: {error.object!a} is not valid UTF-8.")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
