"""Count what a worker has done since it started."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

DELAY_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)


@dataclass
class Counters:
    """This counts events and failures, and how long events took to be published."""

    applied: Counter[str] = field(default_factory=Counter)
    forwarded: Counter[str] = field(default_factory=Counter)
    dead_letters: Counter[str] = field(default_factory=Counter)
    outdated: Counter[str] = field(default_factory=Counter)
    """These four by kind of input."""
    failures: Counter[str] = field(default_factory=Counter)
    """By job."""
    delays: list[int] = field(default_factory=lambda: [0] * (len(DELAY_BOUNDS) + 1))
    total_delay: float = 0

    def note_delay(self, seconds: float, events: int) -> None:
        self.delays[bisect_left(DELAY_BOUNDS, seconds)] += events
        self.total_delay += max(seconds, 0) * events
