"""Keep what moderators have ruled: blocked and trusted ratings, and removed services."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from stream_app.engine.catalog.parser import Entry
from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints
from workers.ratings import BLOCKED, TRUSTED

_STATUS = {"blocked": BLOCKED, "trusted": TRUSTED, None: 0}


@dataclass
class ModerationChanges:
    """This lists what some rulings have affected."""

    services: list[int] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    """Services that were removed, or are shown again."""
    spellings: list[int] = field(default_factory=list)
    """Users in every category, as `Ids.spelling` numbers them."""


class Moderation:
    """This holds the rulings on users, on single ratings and on services."""

    def __init__(self, users: Ids) -> None:
        self._users = users
        self._on_users: dict[int, int] = {}
        self._on_ratings: dict[int, int] = {}
        self.removed: set[int] = set()

    def apply(self, entries: list[Entry]) -> ModerationChanges:
        changes = ModerationChanges()
        for entry in entries:
            if entry.type == "remove_service":
                changes.services.append(entry.service)
                changes.hidden.append(entry.service)
                if entry.is_retracted:
                    self.removed.discard(entry.service)
                else:
                    self.removed.add(entry.service)
            elif entry.type == "moderation":
                self._rule(entry, changes)
        return changes

    def _rule(self, entry: Entry, changes: ModerationChanges) -> None:
        status = _STATUS[entry.fields.get("status")]
        if entry.service >= 0:
            self._on_ratings[entry.user << 32 | entry.service] = status
            changes.services.append(entry.service)
        else:
            spelling = int(self._users.spelling(np.array([entry.user]))[0])
            self._on_users[spelling] = status
            changes.spellings.append(spelling)

    @property
    def blocked_users(self) -> set[int]:
        return {spelling for spelling, status in self._on_users.items() if status == BLOCKED}

    def of(self, users: Ints, services: Ints) -> Ints:
        """Return the ruling on each rating. One on the rating goes before one on its user."""
        ruling: Ints = np.zeros(len(users), np.int8)
        if self._on_users:
            ruling = _look_up(self._users.spelling(users), self._on_users)
        if self._on_ratings:
            own = _look_up(users.astype(np.int64) << 32 | services, self._on_ratings)
            ruling = np.where(own != 0, own, ruling)
        return ruling


def _look_up(keys: Ints, rulings: dict[int, int]) -> Ints:
    return pl.Series(keys).replace_strict(rulings, default=0, return_dtype=pl.Int8).to_numpy()
