"""How far a partition is behind its topics, and whether an open transaction is the cause."""

import time
from collections.abc import Mapping

# Producers commit their transactions every few seconds.
_OPEN_SECONDS = 15


class Lag:
    """The ends of one partition number of the input topics, by kind of input."""

    def __init__(self, offsets: Mapping[str, int]) -> None:
        """`offsets` is the partition's own, which moves as it applies events."""
        self._offsets = offsets
        self._readable, self._written = dict(offsets), dict(offsets)
        self._open_since: dict[str, float] = {}

    def note(self, kind: str, readable: int, written: int = 0) -> None:
        """Kafka gives out no record from the first open transaction on."""
        if readable != self._readable[kind] or written <= readable:
            self._open_since.pop(kind, None)
        if written > readable:
            self._open_since.setdefault(kind, time.monotonic())
        self._readable[kind], self._written[kind] = readable, max(written, readable)

    @property
    def readable(self) -> int:
        """How many events could be applied now."""
        return self._behind(self._readable)

    @property
    def total(self) -> int:
        return self._behind(self._written)

    def held_up(self) -> list[str]:
        """The kinds of input that one transaction has been holding up for a while."""
        now = time.monotonic()
        return [kind for kind, since in self._open_since.items() if now - since > _OPEN_SECONDS]

    def _behind(self, ends: dict[str, int]) -> int:
        return sum(max(0, ends[kind] - offset) for kind, offset in self._offsets.items())
