"""`reputed up` runs Kafka, Redis, a worker and the API on this machine until it is stopped."""

import contextlib
import time
from argparse import Namespace

from stream_app.local.stack import local_stack, usual_directory
from stream_app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> None:
    directory = arguments.dir or usual_directory()
    ports = arguments.kafka_port, arguments.redis_port
    with local_stack(settings, directory, *ports, not arguments.servers_only) as stack:
        redis = stack.settings.redis.get_secret_value()
        with contextlib.suppress(KeyboardInterrupt):
            print(f"ready: --kafka {stack.settings.kafka} --redis {redis}")
            if stack.url:
                print(f"The dashboard and the API are at {stack.url}")
            print(f"Data and logs are in {directory}.")
            print("Ctrl-C or `reputed down` stops it all.", flush=True)
            while True:
                stack.check()
                time.sleep(0.5)
