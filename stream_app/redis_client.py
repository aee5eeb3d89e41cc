"""This module opens Redis for a command, and adds advice to the message when that fails."""

import contextlib
from collections.abc import Iterator

from reputed.connections import REDIS_ERRORS
from reputed.console import Console
from reputed.errors import UnavailableError
from stream_app.settings import Settings

_PATIENCE_SECONDS = 3
_REMEDY = "Set --redis, or start one with `reputed up`."


@contextlib.contextmanager
def open_lookup(settings: Settings) -> Iterator[Console]:
    url = settings.redis.get_secret_value()
    with Console(url, namespace=settings.namespace, timeout=_PATIENCE_SECONDS) as lookup:
        try:
            yield lookup
        except REDIS_ERRORS as error:
            raise UnavailableError(f"{lookup.unavailable(error)} {_REMEDY}") from None
        except UnavailableError as error:
            if not isinstance(error.__cause__, REDIS_ERRORS):
                raise
            raise UnavailableError(f"{error} {_REMEDY}") from None
