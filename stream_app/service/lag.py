"""Know how far a partition is behind its topics, and whether an open transaction is the cause."""

from collections.abc import Mapping

from stream_app.service.clock import Clock

# Producers commit their transactions every few seconds.
_OPEN_SECONDS = 15


class Lag:
    """This holds the ends of one partition number of the input topics, by kind of input."""

    def __init__(self, offsets: Mapping[str, int], clock: Clock) -> None:
        """`offsets` is the partition's own, which moves as it applies events."""
        self._offsets = offsets
        self._clock = clock
        self._readable = dict(offsets)
        self._written = dict(offsets)
        self._open_since: dict[str, float] = {}
        self.moved_at = clock()
        """When the partition last applied a fetch, or had none to apply."""

    def note(self, kind: str, readable: int, written: int = 0) -> None:
        """Kafka gives out no record from the first open transaction on."""
        if readable != self._readable[kind] or written <= readable:
            self._open_since.pop(kind, None)
        if written > readable:
            self._open_since.setdefault(kind, self._clock())
        self._readable[kind] = readable
        self._written[kind] = max(written, readable)

    @property
    def readable(self) -> int:
        """How many events could be applied now."""
        return self._behind(self._readable)

    @property
    def total(self) -> int:
        return self._behind(self._written)

    def held_up(self) -> list[str]:
        """Return the kinds of input that one transaction has been holding up for a while."""
        now = self._clock()
        return [kind for kind, since in self._open_since.items() if now - since > _OPEN_SECONDS]

    def _behind(self, ends: dict[str, int]) -> int:
        return sum(max(0, ends[kind] - offset) for kind, offset in self._offsets.items())
