"""What operators have ruled in catalog events: moderation, and removed services."""

import json
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints
from workers.ratings import BLOCKED, TRUSTED

_STATUS = {"blocked": BLOCKED, "trusted": TRUSTED, None: 0}
_TYPES = '"type":"(moderation|remove_service)"'


@dataclass
class Affected:
    services: list[int] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)
    """Services that were removed, or are shown again."""
    spellings: list[int] = field(default_factory=list)
    """Users in every category."""


class Moderation:
    def __init__(self, users: Ids, services: Ids) -> None:
        self._users, self._services = users, services
        self._on_users: dict[int, int] = {}
        self._on_ratings: dict[int, int] = {}
        self.removed: set[int] = set()

    def apply(self, events: pl.DataFrame, categories: Ints) -> Affected:
        """Take in the catalog events that now stand."""
        affected = Affected()
        events = events.with_columns(code=categories).filter(pl.col("key").str.contains(_TYPES))
        bodies = [json.loads(body) for body in events["body"]]
        users, services = (
            ids.intern(
                events["code"].to_numpy(), pl.Series([b.get(name) for b in bodies], dtype=pl.String)
            )
            for ids, name in ((self._users, "user_id"), (self._services, "service_id"))
        )
        for body, retracted, user, service in zip(
            bodies, events["retracted"], users.tolist(), services.tolist(), strict=True
        ):
            status = _STATUS[body.get("status")]
            if service >= 0:
                affected.services.append(service)
                if body["type"] == "moderation":
                    self._on_ratings[user << 32 | service] = status
                    continue
                affected.hidden.append(service)
                if retracted:
                    self.removed.discard(service)
                else:
                    self.removed.add(service)
                continue
            spelling = int(self._users.spelling(np.array([user]))[0])
            self._on_users[spelling] = status
            affected.spellings.append(spelling)
        return affected

    @property
    def blocked_users(self) -> set[int]:
        return {spelling for spelling, status in self._on_users.items() if status == BLOCKED}

    def of(self, users: Ints, services: Ints) -> Ints:
        """The ruling on each rating. One on the rating itself goes before one on its user."""
        ruling: Ints = np.zeros(len(users), np.int8)
        if self._on_users:
            ruling = _look_up(self._users.spelling(users), self._on_users)
        if self._on_ratings:
            own = _look_up(users.astype(np.int64) << 32 | services, self._on_ratings)
            ruling = np.where(own != 0, own, ruling)
        return ruling


def _look_up(keys: Ints, rulings: dict[int, int]) -> Ints:
    return pl.Series(keys).replace_strict(rulings, default=0, return_dtype=pl.Int8).to_numpy()
