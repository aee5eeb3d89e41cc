"""Whose list is made next: first those that show what they must not, then the changed, then the
rest after a new fit."""

import numpy as np

from stream_app.codec.layouts import RATINGS
from stream_app.engine.recommendations.user_batch import Advice
from stream_app.engine.state.ledger import CHANGED, OUTDATED, URGENT, Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints, kernel

# A turn of this size takes about half a second.
_TURN_USERS = 4_000


class Queue:
    def __init__(self, ledger: Ledger, top: int) -> None:
        self._ledger, self._top = ledger, top
        self._lists = Columns(service=(np.int32, -1))
        self._rows_checked = len(ledger.tables[RATINGS])
        self._has_lists = False
        self._last_served = dict.fromkeys((URGENT, CHANGED, OUTDATED), -1)

    def outdate(self, categories: list[int]) -> None:
        due = self._ledger.due
        np.maximum(due, OUTDATED * np.isin(self._ledger.users.category, categories), out=due)

    def outdated_categories(self) -> Ints:
        return np.unique(self._ledger.users.category[self._ledger.due == OUTDATED])

    def take_off(self, services: Ints) -> None:
        unwanted = np.zeros(len(self._ledger.services) + 1, np.bool_)
        unwanted[services] = True
        self._ledger.due[_listing_any(self._listed, unwanted)] = URGENT

    def record(self, advice: Advice) -> None:
        """These lists are about to be shown. Their users may have changed while they were made."""
        self._listed[advice.users], self._has_lists = advice.services, True
        changed = advice.users[self._ledger.due[advice.users] >= CHANGED]
        self._ledger.due[changed] = URGENT

    def next_users(self, categories: Flags, only_urgent: bool) -> Ints:
        ledger, table, due = self._ledger, self._ledger.tables[RATINGS], self._ledger.due
        # A first rating of a service always takes a new row.
        new = slice(self._rows_checked, len(table))
        self._rows_checked = len(table)
        if self._has_lists:
            rated = table["user_id"][new], table["service_id"][new]
            due[_rating_a_listed(*rated, self._listed)] = URGENT
        waiting = np.flatnonzero(due)
        waiting = waiting[categories[ledger.users.category[waiting]]]
        chosen = self._in_turn(waiting[due[waiting] == URGENT], URGENT, 4 * _TURN_USERS)
        if not only_urgent and (room := _TURN_USERS - len(chosen)) > 0:
            changed, outdated = (waiting[due[waiting] == level] for level in (CHANGED, OUTDATED))
            changed = self._in_turn(changed, CHANGED, max(room // 2, room - len(outdated)))
            outdated = self._in_turn(outdated, OUTDATED, room - len(changed))
            chosen = np.concatenate([chosen, changed, outdated])
        due[chosen] = 0
        return np.sort(chosen)

    def _in_turn(self, users: Ints, level: int, most: int) -> Ints:
        """Carry on from where the last turn stopped, so that nobody waits for ever."""
        users = np.roll(users, -np.searchsorted(users, self._last_served[level], "right"))[:most]
        if len(users):
            self._last_served[level] = int(users[-1])
        return users

    @property
    def _listed(self) -> Ints:
        self._lists.grow_to(len(self._ledger.users) * self._top)
        return self._lists["service"].reshape(-1, self._top)


@kernel
def _listing_any(listed: Ints, unwanted: Flags) -> Flags:
    found = np.zeros(len(listed), np.bool_)
    for user in range(len(listed)):
        for service in listed[user]:
            found[user] |= unwanted[service]
    return found


@kernel
def _rating_a_listed(user: Ints, service: Ints, listed: Ints) -> Ints:
    found = np.zeros(len(user), np.bool_)
    for row in range(len(user)):
        for place in range(listed.shape[1]):
            found[row] |= listed[user[row], place] == service[row]
    return user[found]
