"""Decide when a worker puts catching up before fresh grades and heavy jobs."""

from stream_app.service.clock import NEVER, Clock

# A worker is behind from when so many events wait until so few do.
_BEHIND_EVENTS = 300_000
_CAUGHT_UP_EVENTS = 20_000
_MANY_CLAIMS = 50
# After catching up, the grades get this long before the heavier jobs compete with them.
_CALM_SECONDS = 5


class Pace:
    """This follows a worker's backlog of events, and of categories to claim."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.is_behind = False
        """Many events are waiting."""
        self.is_overloaded = False
        """Many events or many claims are waiting, so no refresh comes early."""
        self.calm_at = -NEVER
        """Until then, no retraining and no fit comes early."""

    def observe(self, events: int, claims: int) -> None:
        self.is_behind = events > (_CAUGHT_UP_EVENTS if self.is_behind else _BEHIND_EVENTS)
        was_overloaded = self.is_overloaded
        self.is_overloaded = self.is_behind or claims > _MANY_CLAIMS
        if self.is_overloaded:
            self.calm_at = NEVER
        elif was_overloaded:
            self.calm_at = self._clock() + _CALM_SECONDS
