"""End a worker's process by force when its libraries fail to stop.

Faust's consumer has a thread with a loop of its own, and stopping it blocks the main loop. So no
timeout inside that loop can be relied on.
"""

import os
import sys
import threading
import traceback

from reputed.errors import ReputedError

STOP_SECONDS = 10


def exit_soon(error: BaseException | None) -> None:
    """Exit after a while, with the status and message that `error` calls for, if still alive."""
    timer = threading.Timer(STOP_SECONDS, _exit, [error])
    timer.daemon = True
    timer.start()


def _exit(error: BaseException | None) -> None:
    try:
        if isinstance(error, ReputedError | OSError):
            print(f"reputed: {error}", file=sys.stderr)
        elif error:
            traceback.print_exception(error)
        sys.stderr.flush()
    finally:
        os._exit(1 if error else 0)
