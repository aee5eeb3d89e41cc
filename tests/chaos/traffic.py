"""A seeded marketplace that keeps sending, and remembers what Kafka has acknowledged."""

import itertools
import json
import random
import threading
import time

from reputed.events import user_hash
from stream_app.engine.catalog.alert_ids import AlertId, service_digest
from tests.chaos.rigged_worker import POISON

CATEGORIES = [f"c{number}" for number in range(6)]
TICKER = "ticker"
"""A service that only ever gains raters, so its count must never fall."""


class Traffic:
    def __init__(self, deployment, seed):
        self._names, self._chance = deployment.names, random.Random(seed)
        self._producer = deployment.producer(
            **{"enable.idempotence": True, "message.timeout.ms": 0, "log_level": 0}
        )
        self.acknowledged = {"ratings": [], "transactions": [], "catalog": []}
        """Each line with its place in the order of sending."""
        self._sent, self._to_edit = itertools.count(), []
        self.junk, self.ticks, self._failed = set(), 0, []
        self._stopping, self._thread = threading.Event(), None

    def start(self):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def flush(self):
        assert self._producer.flush(120) == 0
        assert not self._failed

    def poison(self):
        line = json.dumps({"user_id": POISON, "service_id": self.ticks, "score": 3})
        self._produce("ratings", line, lambda: self.junk.add(POISON))

    def _run(self):
        while not self._stopping.wait(0.1):
            for category in CATEGORIES:
                tick = {"user_id": f"t{self.ticks}", "service_id": TICKER, "score": 3}
                self._send("ratings", tick | {"category": category})
            self.ticks += 1
            # A tick later, since within a millisecond two partitions have no order.
            edits, self._to_edit = self._to_edit, []
            for kind, event in edits:
                self._send(kind, self._edited(event))
            for _ in range(10):
                self._send(*self._event())
            if self._chance.random() < 0.1:
                junk = f"junk {self.ticks}"
                self._produce("ratings", junk, lambda junk=junk: self.junk.add(junk))
            self._producer.poll(0)

    def _event(self):
        chance = self._chance
        service, draw = chance.randrange(25), chance.random()
        who = {"category": chance.choice(CATEGORIES), "user_id": chance.randrange(2000)}
        pair = who | {"service_id": service}
        by_id = {"rating_id": f"r{chance.randrange(600)}"}
        score = {"score": 1 + service % 4 + chance.randrange(2)}
        if draw < 0.55:
            return "ratings", pair | score
        if draw < 0.7:
            # Few users, so that they repeat. A guest may name an order.
            rater = {
                "user_id": chance.choice([None, *range(9)]),
                "transaction_id": chance.randrange(300),
            }
            return "ratings", pair | score | by_id | rater
        if draw < 0.76:
            return "ratings", pair | chance.choice([{}, by_id]) | {"retracted": True}
        if draw < 0.97:
            outcome = "refunded" if chance.random() < (0.7 if service < 4 else 0.1) else "completed"
            deal = {
                "category": CATEGORIES[0],
                "transaction_id": chance.randrange(3000),
                "outcome": outcome,
                "fault": chance.choice([None, None, "seller", "buyer"]),
                "metrics": {"late": int(chance.random() < service / 50)},
            }
            return "transactions", pair | deal
        return "catalog", who | self._catalog_event(service, by_id)

    def _catalog_event(self, service, by_id):
        chance = self._chance
        undone = {"retracted": chance.random() < 0.6}
        measure, limit = chance.choice(
            [("metrics.late", {"above": 0.3}), ("stars", {"below": 3.6})]
        )
        rule = {"type": "rule", "name": measure, "measure": measure, "days": 30, "at_most": 2}
        digest = service_digest(CATEGORIES[service % 2], str(service % 5))
        pairs = (
            json.dumps([str(user), str(service % 5)]) for user in chance.sample(range(2000), 500)
        )
        resolution = {
            "type": "resolution",
            "alert_id": str(AlertId(digest, "attack", True, int(time.time() // 86_400), 0)),
            "verdict": chance.choice(["attack", "genuine", "dismissed"]),
            "rating_keys": chance.choice([None, [user_hash(pair)[-16:] for pair in pairs]]),
        }
        into = 5 + (service + chance.randint(1, 3)) % 4
        return chance.choice(
            [
                {"type": "erase_user"},
                {"type": "moderation", "status": "blocked"},
                {"type": "moderation", "status": "blocked"} | by_id,
                {"type": "remove_service", "service_id": service % 3} | undone,
                {"type": "merge_service", "service_id": 5 + service % 4, "into": into} | undone,
                resolution | undone,
                rule | limit | {"all_categories": chance.random() < 0.3} | undone,
            ]
        )

    def _edited(self, event):
        """With the same time."""
        key = {
            name: value for name, value in event.items() if name not in ("updated_at", "retracted")
        }
        content = {"score": self._chance.randint(1, 5)}
        if "outcome" in event:
            content = {"outcome": self._chance.choice(["completed", "disputed"])}
        extra = {}, {}, {"retracted": True}, {"updated_at": event["time"] + 1}
        return key | content | self._chance.choice(extra)

    def _send(self, kind, event):
        event = {"time": int(time.time()) - 2 - self._chance.randrange(3600)} | event
        if kind != "catalog" and event["service_id"] != TICKER and self._chance.random() < 0.3:
            self._to_edit.append((kind, event))
        entry = next(self._sent), json.dumps(event)
        for _ in range(1 + (self._chance.random() < 0.05)):
            self._produce(kind, entry[1], lambda: self.acknowledged[kind].append(entry))

    def _produce(self, kind, value, record):
        def delivered(error, _):
            self._failed.append(error) if error else record()

        key = str(self._chance.random())
        self._producer.produce(self._names.topic(kind), value, key, on_delivery=delivered)
