"""`reputed export-user` prints everything that is held on one user, as JSON."""

from argparse import Namespace

from stream_app.redis_client import open_lookup
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    with open_lookup(settings) as console:
        print(console.user_data(arguments.user).model_dump_json(indent=2, ensure_ascii=True))
