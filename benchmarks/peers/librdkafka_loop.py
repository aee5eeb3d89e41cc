"""Read a CSV file, encode each row and send it. Arguments: BROKER TOPIC FILE."""

import csv
import json
import sys
from pathlib import Path

from confluent_kafka import Producer

broker, topic, path = sys.argv[1:]
options = {"compression.type": "lz4", "queue.buffering.max.messages": 2_000_000}
producer = Producer({"bootstrap.servers": broker, **options})
with Path(path).open(newline="") as file:
    for row in csv.DictReader(file):
        row["score"], row["time"] = float(row["score"]), int(row["time"])
        producer.produce(topic, json.dumps(row), row["category"])
sys.exit(producer.flush())
