"""Keep what moderators have ruled: blocked and trusted ratings, and removed services."""

from collections.abc import Sequence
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
    ratings: list[int] = field(default_factory=list)
    """The codes of `rating_id`s."""


class Moderation:
    """This holds the rulings on users, on single ratings and on services."""

    def __init__(self, users: Ids) -> None:
        self._users = users
        self._on_users: dict[int, int] = {}
        self._on_ratings: dict[int, int] = {}
        self._on_ids: dict[int, int] = {}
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
        if entry.rating >= 0:
            self._on_ids[entry.rating] = status
            changes.ratings.append(entry.rating)
        elif entry.service >= 0:
            self._on_ratings[entry.user << 32 | entry.service] = status
            changes.services.append(entry.service)
        else:
            spelling = int(self._users.spelling(np.array([entry.user]))[0])
            self._on_users[spelling] = status
            changes.spellings.append(spelling)

    @property
    def blocked_users(self) -> set[int]:
        return {spelling for spelling, status in self._on_users.items() if status == BLOCKED}

    def on_users(self, users: Ints) -> Ints:
        if not self._on_users:
            return np.zeros(len(users), np.int8)
        return _look_up(self._users.spelling(users), self._on_users)

    def of(self, users: Ints, services: Sequence[Ints], rating_ids: Ints | None) -> Ints:
        """Return the narrowest ruling on each rating.

        `services` has the service that each rating counts for, and then any other that it names.
        """
        narrower = []
        if self._on_ratings:
            pairs = (users.astype(np.int64) << 32 | service for service in services)
            narrower += [_look_up(pair, self._on_ratings) for pair in pairs]
        if self._on_ids and rating_ids is not None:
            narrower.append(_look_up(rating_ids, self._on_ids))
        ruling = self.on_users(users)
        for own in narrower:
            ruling = np.where(own != 0, own, ruling)
        return ruling


def _look_up(keys: Ints, rulings: dict[int, int]) -> Ints:
    return pl.Series(keys).replace_strict(rulings, default=0, return_dtype=pl.Int8).to_numpy()
