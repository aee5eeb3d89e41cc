"""Keep which services have been merged into which.

Whether a merge closes a cycle depends on other events, so it cannot be refused on arrival. The
latest merge of each cycle is left out instead, whatever the order in which they came.
"""

import numpy as np

from stream_app.engine.catalog.parser import Entry
from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints


class Merges:
    """This says which service each service's events count for."""

    def __init__(self, services: Ids) -> None:
        self._services = services
        self._entries: dict[int, Entry] = {}
        self.into: dict[int, int] = {}
        """The merges that apply. Another may lead on from where one ends."""
        self.refused: list[Entry] = []
        """The merges that would close a cycle."""
        self._target: Ints = np.empty(0, np.int32)

    def target(self, services: Ints) -> Ints:
        """Return the service that each one counts for, which is usually itself."""
        if not self.into:
            return services
        self._target = self._grown(self._target)
        return self._target[services]

    def after(self, entries: list[Entry]) -> Merges:
        """Return the merges that stand once these have come, and leave this object as it is."""
        merges = Merges(self._services)
        latest = self._entries | {entry.service: entry for entry in entries}
        merges._entries = {code: entry for code, entry in latest.items() if not entry.is_retracted}
        merges.into = {code: entry.into for code, entry in merges._entries.items()}
        merges._leave_out_cycles()
        merges._target = merges._ends_of_chains()
        return merges

    def differences(self, other: Merges) -> Ints:
        """Return the services that count for another one under the other merges."""
        return np.flatnonzero(self._grown(self._target) != self._grown(other._target))

    def _leave_out_cycles(self) -> None:
        visited_from: dict[int, int] = {}
        for start in list(self.into):
            path = []
            service = start
            while service in self.into and service not in visited_from:
                visited_from[service] = start
                path.append(service)
                service = self.into[service]
            if path and visited_from.get(service) == start:
                cycle = (self._entries[code] for code in path[path.index(service) :])
                self.refused.append(max(cycle, key=lambda entry: (entry.version, entry.encoded)))
                del self.into[self.refused[-1].service]

    def _ends_of_chains(self) -> Ints:
        target = np.arange(len(self._services), dtype=np.int32)
        target[list(self.into)] = list(self.into.values())
        while not np.array_equal(further := target[target], target):
            target = further
        return target

    def _grown(self, target: Ints) -> Ints:
        if len(target) == len(self._services):
            return target
        return np.append(target, np.arange(len(target), len(self._services), dtype=np.int32))
