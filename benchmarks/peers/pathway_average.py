"""A running average per service in Pathway. Arguments: BROKER TOPIC EVENTS and the type of ids.

It prints the seconds from its first result to its last, scaled up for the events in the first.
"""

import os
import sys
import time
import uuid

import pathway as pw

broker, topic, events, id_type = sys.argv[1:]
pw.set_license_key(None)  # With none, it sends no telemetry.
ratings = pw.io.kafka.read(
    {"bootstrap.servers": broker, "group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"},
    topic,
    schema=pw.schema_from_types(service_id=int if id_type == "int" else str, score=float),
    format="json",
    autocommit_duration_ms=500,
)
averages = ratings.groupby(pw.this.service_id).reduce(
    count=pw.reducers.count(), average=pw.reducers.avg(pw.this.score)
)
totals = averages.reduce(seen=pw.reducers.sum(pw.this.count), sum=pw.reducers.sum(pw.this.average))
first = []


def note(row, is_addition, **_):
    if is_addition and row["seen"]:
        first.append((time.perf_counter(), row["seen"]))
        if row["seen"] == int(events):
            started, before = first[0]
            print((time.perf_counter() - started) / (1 - before / int(events)), flush=True)
            os._exit(0)


pw.io.subscribe(totals, note)
pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
