"""A blocking Redis client for the commands, whose failures are plain messages."""

import contextlib
from collections.abc import Iterator

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from reputed.errors import ReputedError
from stream_app.settings import Settings

_PATIENCE_SECONDS = 5


@contextlib.contextmanager
def redis_client(settings: Settings) -> Iterator[Redis]:
    try:
        client = Redis.from_url(
            settings.redis.get_secret_value(),
            decode_responses=True,
            socket_timeout=_PATIENCE_SECONDS,
            socket_connect_timeout=_PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
        # The URL's options are checked only when a connection is made.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (TypeError, ValueError) as error:
        raise ReputedError(f"Bad setting: redis has an option that is not valid: {error}") from None
    try:
        yield client
    except RedisError as error:
        raise ReputedError(
            f"Cannot use Redis at {settings.redis_address}: {str(error).rstrip('.')}. "
            "Set --redis, or start one with `reputed up`."
        ) from None
    finally:
        client.close()
