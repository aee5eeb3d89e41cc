"""A running average per service in Quix Streams' state store. Arguments: BROKER TOPIC EVENTS.

It prints the seconds from its first event to its last.
"""

import itertools
import os
import sys
import time
import uuid

from quixstreams import Application

broker, topic, events = sys.argv[1:]
app = Application(
    broker,
    consumer_group=uuid.uuid4().hex,
    auto_offset_reset="earliest",
    use_changelog_topics=False,
    loglevel="ERROR",
)
seen, wanted, started = itertools.count(1), int(events), []


def average(rating, state):
    count, total = state.get(rating["service_id"], (0, 0.0))
    state.set(rating["service_id"], (count + 1, total + rating["score"]))
    if (number := next(seen)) == 1:
        started.append(time.perf_counter())
    elif number == wanted:
        print(time.perf_counter() - started[0], flush=True)
        os._exit(0)


app.dataframe(app.topic(topic)).update(average, stateful=True)
app.run()
