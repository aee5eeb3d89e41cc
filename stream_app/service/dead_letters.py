"""Send refused messages to the dead-letter topic, and tell the operator when many are."""

import base64
import hashlib
import logging
import math
import re
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from reputed.errors import ReputedError
from reputed.results import DeadLetter
from stream_app.codec.admission import Refusal
from stream_app.codec.layouts import Layout
from stream_app.kafka.faust_driver import Fetch
from stream_app.kafka.outbox import Outbox
from stream_app.kafka.topics import Topology
from stream_app.service.clock import Clock
from stream_app.service.counters import Counters

log = logging.getLogger(__name__)

# In base64 this still fits Kafka's default message size.
_KEPT_BYTES = 512 * 1024
_PREVIEW_BYTES = 1000
_RECENT_SECONDS = 300
_LOG_SECONDS = 10
# A reason may quote what a user wrote, which must reach neither the log nor Redis. That is a value,
# or a key in the path to one.
_QUOTING = re.compile(r"; |, got |['\"]")
_PATH = re.compile(r"(\w+)\.")


class DeadLetters:
    """This writes the letters, and keeps count of those of the last five minutes."""

    def __init__(
        self, outputs: Outbox, topology: Topology, counters: Counters, clock: Clock
    ) -> None:
        self._clock = clock
        self._outputs = outputs
        self._topology = topology
        self._counters = counters
        self.last_reason: str | None = None
        # At each tick: the time, and the totals of letters and of applied events.
        self._totals = deque([(clock(), 0, 0)])
        self._logged = 0
        self._logged_at = -math.inf

    async def refuse(self, layout: Layout, fetch: Fetch, refusals: Sequence[Refusal]) -> None:
        records = fetch.records
        letters = []
        for at, reason in refusals:
            letter = DeadLetter(
                id=self._id(layout, fetch, records.offsets[at]),
                reason=reason,
                topic=fetch.topic,
                partition=fetch.partition,
                offset=int(records.offsets[at]),
                timestamp=int(records.created[at]),
                appended=int(records.appended[at]),
                size=max(int(records.messages.lengths[at]), 0),
                **_value(records.messages.value(at, _KEPT_BYTES)),
            )
            letters.append(letter)
        await self._send(layout, letters)

    async def refuse_copy(self, layout: Layout, fetch: Fetch, copy: bytes) -> None:
        """Refuse an event that Kafka took, but whose forwarded copy it finds too large."""
        letter = DeadLetter(
            id=self._id(layout, fetch, hashlib.sha256(copy).hexdigest()[:16]),
            reason=f"too large to forward. Raise max.message.bytes on {fetch.topic}",
            topic=fetch.topic,
            partition=fetch.partition,
            offset=fetch.start,
            timestamp=int(time.time() * 1000),
            size=len(copy),
            **_value(copy[:_KEPT_BYTES]),
        )
        await self._send(layout, [letter])

    def recent(self) -> tuple[int, int]:
        """Return how many messages were refused lately, and how many applied."""
        _, refused, applied = self._totals[0]
        return (
            self._counters.dead_letters.total() - refused,
            self._counters.applied.total() - applied,
        )

    def tick(self) -> None:
        """Call this every few seconds."""
        total = self._counters.dead_letters.total()
        now = self._clock()
        self._totals.append((now, total, self._counters.applied.total()))
        while now - self._totals[0][0] > _RECENT_SECONDS:
            self._totals.popleft()
        if total > self._logged and now - self._logged_at > _LOG_SECONDS:
            log.warning(
                "%d more dead letters; `reputed dead-letters` lists them. The last: %s",
                total - self._logged,
                self.last_reason,
            )
            self._logged = total
            self._logged_at = now

    async def _send(self, layout: Layout, letters: list[DeadLetter]) -> None:
        if not letters:
            return
        self._counters.dead_letters[layout.name] += len(letters)
        self.last_reason = without_quotes(letters[-1].reason)
        messages = [letter.model_dump_json().encode() for letter in letters]
        await self._outputs.send("dead-letters", 0, messages, too_large=_shortened)

    def _id(self, layout: Layout, fetch: Fetch, record: object) -> str:
        return f"{self._topology.topic_ids[layout.name] or fetch.topic}:{fetch.partition}:{record}"


def without_quotes(reason: str) -> str:
    if path := _PATH.match(reason):
        return f"{path[1]}: a value in it is not valid"
    return _QUOTING.split(reason)[0]


def _value(value: bytes | None) -> dict[str, Any]:
    if value is None:
        return {"value_base64": None, "preview": None}
    preview = value[:_PREVIEW_BYTES].decode(errors="replace")
    return {"value_base64": base64.b64encode(value).decode(), "preview": preview}


async def _shortened(message: bytes) -> bytes:
    letter = DeadLetter.model_validate_json(message)
    if not (value := base64.b64decode(letter.value_base64 or "")):
        raise ReputedError("Kafka refuses even an empty dead letter. Raise max.message.bytes.")
    return letter.model_copy(update=_value(value[: len(value) // 2])).model_dump_json().encode()
