"""Spell an alert's id so that it says which finding it is of.

A `resolution` has only that id, and must mean the same in a replay or a file, where no alert has
been raised.
"""

import hashlib
import json
import re
from typing import Literal, NamedTuple

type Kind = Literal["attack", "change"]

_SORTS: list[tuple[Kind, bool]] = [
    ("attack", False),
    ("attack", True),
    ("change", False),
    ("change", True),
]
_SPELLING = re.compile(r"([0-9a-f]{16})([0-3])([0-9a-f]{5})([0-9a-f]{10})")


class AlertId(NamedTuple):
    """These are the parts of an alert's id. `str` spells it as 32 hexadecimal digits."""

    service: int
    """The `service_digest`."""
    kind: Kind
    upward: bool
    day: int
    """An attack's busiest day, or the first of the month in which a change began."""
    serial: int
    """Tells apart the alerts that agree in all else."""

    def __str__(self) -> str:
        sort = _SORTS.index((self.kind, self.upward))
        return f"{self.service:016x}{sort}{self.day:05x}{self.serial:010x}"

    @classmethod
    def parse(cls, text: str) -> AlertId | None:
        if not (found := _SPELLING.fullmatch(text)):
            return None
        service, sort, day, serial = (int(part, 16) for part in found.groups())
        return cls(service, *_SORTS[sort], day, serial)


def service_digest(category: str, service: str) -> int:
    return int(hashlib.sha256(json.dumps([category, service]).encode()).hexdigest()[:16], 16)
