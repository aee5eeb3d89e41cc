"""The peer: a stock Faust agent that keeps a running average in a dict, and nothing else.

python -m benchmarks.stock_faust BROKER TOPIC EVENTS SECONDS DATADIR

It prints its events a second, timed from its first event to its last or to the time limit.
"""

import os
import sys
import time
from collections import defaultdict

import faust

broker, topic, events, seconds, datadir = sys.argv[1:]
app = faust.App(
    "stock-faust",
    broker=f"kafka://{broker}",
    datadir=datadir,
    web_enabled=False,
    topic_disable_leader=True,
)


@app.agent(app.topic(topic), name="average")
async def average(ratings):
    totals = defaultdict(lambda: [0, 0.0])
    seen, wanted, started = 0, int(events), None
    async for rating in ratings:
        started = started or time.perf_counter()
        total = totals[rating["service_id"]]
        total[0] += 1
        total[1] += (rating["score"] - total[1]) / total[0]
        seen += 1
        if seen == wanted or (seen % 1000 == 0 and time.perf_counter() - started > float(seconds)):
            print(f"\n{seen} {time.perf_counter() - started}", flush=True)
            os._exit(0)


faust.Worker(app, quiet=True, loglevel="WARN", redirect_stdouts=False).execute_from_commandline()
