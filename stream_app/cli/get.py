from argparse import Namespace

from reputed.errors import ReputedError
from reputed.results import Grade
from stream_app.redis_client import redis_client
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    service, category = arguments.service, arguments.category
    with redis_client(settings) as redis:
        record = redis.hget(settings.names.key(category, "grades"), service)
    if record is None:
        raise ReputedError(f"There is no grade for {service!r} in category {category!r}.")
    print(Grade.model_validate_json(record).model_dump_json())
