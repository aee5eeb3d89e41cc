"""Make a Redis client from a URL, for one server, a master behind Sentinels, or a Cluster."""

from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import RedisClusterException

from reputed.errors import ReputedError
from reputed.names import REDIS_SCHEMES

REDIS_ERRORS = (redis.RedisError, RedisClusterException)
_SENTINEL_PORT = 26379


def connect(url: str, timeout: float, asynchronous: bool = False) -> Any:
    """Make a client that tries a failed command once more, as a restarted server needs."""
    library: Any = redis.asyncio if asynchronous else redis
    try:
        parts = urlsplit(url)
        if parts.scheme not in REDIS_SCHEMES:
            raise ValueError(f"it should start with one of {', '.join(REDIS_SCHEMES)}")
        scheme, _, kind = parts.scheme.partition("+")
        login, at, hosts = parts.netloc.rpartition("@")
        places = [urlsplit(f"//{host}") for host in hosts.split(",")]
        service, _, database = parts.path[1:].partition("/")
        path = f"/{database}" if kind == "sentinel" else parts.path
        single = f"{scheme}://{login}{at}{places[0].netloc}{path}?{parts.query}"
        options: dict[str, Any] = {
            "decode_responses": True,
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            # By default a pool refuses the hundred and first concurrent lookup.
            "max_connections": 10_000,
            "retry": library.retry.Retry(NoBackoff(), 1),
        }
        # The URL's options are otherwise checked only when a connection is made.
        pool = library.ConnectionPool.from_url(single, **options)
        pool.connection_class(**pool.connection_kwargs)
        if not kind:
            return library.Redis.from_pool(pool)
        given = parse_url(single).items()
        options |= {k: v for k, v in given if k not in ("host", "port", "connection_class")}
        options["ssl"] = scheme == "rediss"
        if kind == "cluster":
            nodes = [library.cluster.ClusterNode(p.hostname, p.port or 6379) for p in places]
            return library.RedisCluster(startup_nodes=nodes, **options)
        if not service:
            raise ValueError("it should name the master, as in redis+sentinel://host:26379/main")
        watchers = [(place.hostname, place.port or _SENTINEL_PORT) for place in places]
        theirs = {name: value for name, value in options.items() if name != "db"}
        return library.Sentinel(watchers, sentinel_kwargs=theirs, **options).master_for(service)
    except (TypeError, ValueError) as error:
        raise ReputedError(f"The URL of Redis is not valid: {error}") from None
