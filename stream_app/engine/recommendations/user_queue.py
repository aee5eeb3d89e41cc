"""Choose whose lists are made next."""

import numpy as np

from stream_app.codec.layouts import RATINGS
from stream_app.engine.recommendations.user_batch import UserLists
from stream_app.engine.state.dirty import CHANGED, OUTDATED, URGENT
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.columns import Columns
from workers.arrays import Flags, Ints, kernel

# A batch of this size takes about half a second.
_BATCH_USERS = 4_000


class UserQueue:
    """This serves first the users whose lists show what they must not, then those who have changed,
    and then the rest of a category that has a new recommender. It remembers each published list."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._dirty = ledger.dirty
        self._top = max(ledger.settings.top, 1)
        self._lists = Columns(service=(np.int32, -1))
        self._rows_checked = len(ledger.tables[RATINGS])
        self._has_lists = False
        self._last_served = dict.fromkeys((URGENT, CHANGED, OUTDATED), -1)

    def outdate(self, categories: list[int]) -> None:
        users = np.flatnonzero(np.isin(self._ledger.users.category, categories))
        self._dirty.mark_users(users, OUTDATED)

    def outdated_categories(self) -> Ints:
        return np.unique(self._ledger.users.category[self._dirty.urgency == OUTDATED])

    def take_off(self, services: Ints) -> None:
        """Hurry the users whose lists have any of these services."""
        unwanted = np.zeros(len(self._ledger.services) + 1, np.bool_)
        unwanted[services] = True
        self._dirty.mark_users(np.flatnonzero(_listing_any(self._listed, unwanted)), URGENT)

    def record(self, lists: UserLists) -> None:
        """These lists are about to be shown. Their users may have changed while they were made."""
        self._listed[lists.users] = lists.services
        self._has_lists = True
        self._dirty.mark_users(lists.users[self._dirty.urgency[lists.users] >= CHANGED], URGENT)

    def next_users(self, categories: Flags, only_urgent: bool) -> Ints:
        """Take the next batch from among these categories."""
        self._hurry_those_who_rated_a_listed_service()
        self._dirty.clear_users(np.flatnonzero(self._ledger.guests.flags))
        waiting = np.flatnonzero(self._dirty.urgency)
        waiting = waiting[categories[self._ledger.users.category[waiting]]]
        urgency = self._dirty.urgency[waiting]
        chosen = self._in_turn(waiting[urgency == URGENT], URGENT, 4 * _BATCH_USERS)
        room = _BATCH_USERS - len(chosen)
        if room > 0 and not only_urgent:
            outdated = waiting[urgency == OUTDATED]
            most_changed = max(room // 2, room - len(outdated))
            changed = self._in_turn(waiting[urgency == CHANGED], CHANGED, most_changed)
            outdated = self._in_turn(outdated, OUTDATED, room - len(changed))
            chosen = np.concatenate([chosen, changed, outdated])
        self._dirty.clear_users(chosen)
        return np.sort(chosen)

    def _hurry_those_who_rated_a_listed_service(self) -> None:
        # A first rating of a service always takes a new row.
        table = self._ledger.tables[RATINGS]
        new = self._rows_checked + np.flatnonzero(table["retracted"][self._rows_checked :] == 0)
        self._rows_checked = len(table)
        if self._has_lists:
            services = self._ledger.merges.target(table["service_id"][new])
            users = _rating_a_listed(table["user_id"][new], services, self._listed)
            self._dirty.mark_users(users, URGENT)

    def _in_turn(self, users: Ints, level: int, most: int) -> Ints:
        """Carry on from where the last batch stopped, so that nobody waits for ever."""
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
