"""Keep the verdicts on alerts, and find which service each one is about."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from reputed.events import Verdict
from stream_app.engine.catalog.alert_ids import AlertId, service_digest
from stream_app.engine.catalog.parser import Entry
from stream_app.engine.tables.columns import Columns
from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints


@dataclass(frozen=True)
class Resolution:
    """This is a `resolution` event that stands."""

    alert: AlertId
    verdict: Verdict
    keys: Ints | None
    """Its `rating_keys`, as numbers."""
    version: tuple[float, ...]
    """It starts with its `updated_at`."""
    row: int
    """Its row in the catalog's table."""


class Resolutions:
    """This holds the resolutions of all partitions, and knows those of this ledger's services."""

    def __init__(self, categories: Ids, services: Ids) -> None:
        self._categories = categories
        self._services = services
        self.by_id: dict[str, Resolution] = {}
        self.malformed: set[int] = set()
        """The catalog's rows of those whose id cannot be any alert's."""
        self._rows: dict[int, set[int]] = defaultdict(set)
        self._known = Columns(digest=(np.uint64, 0))
        self._by_service: dict[int, list[Resolution]] | None = {}

    def apply(self, entries: list[Entry]) -> Ints:
        """Take in the resolutions among the entries, and return the services that they concern."""
        digests = []
        for entry in entries:
            if entry.type != "resolution":
                continue
            if not (alert := AlertId.parse(entry.fields["alert_id"])):
                (self.malformed.discard if entry.is_retracted else self.malformed.add)(entry.row)
                continue
            self._rows[alert.service].add(entry.row)
            digests.append(alert.service)
            self.by_id.pop(str(alert), None)
            if not entry.is_retracted:
                keys = entry.fields.get("rating_keys")
                numbers = None if keys is None else np.array([int(k, 16) for k in keys], np.uint64)
                verdict = entry.fields["verdict"]
                self.by_id[str(alert)] = Resolution(
                    alert, verdict, numbers, entry.version, entry.row
                )
        if digests:
            self._by_service = None
        return self.services_with(digests)

    @property
    def by_service(self) -> dict[int, list[Resolution]]:
        """Each service's resolutions, the earliest first."""
        has_new_services = self.by_id and len(self._known) < len(self._services)
        if self._by_service is None or has_new_services:
            by_digest = defaultdict(list)
            for resolution in sorted(self.by_id.values(), key=lambda r: (r.version, r.alert)):
                by_digest[resolution.alert.service].append(resolution)
            services = self.services_with(list(by_digest))
            digests = self._known["digest"][services].tolist()
            self._by_service = {
                s: by_digest[d] for s, d in zip(services.tolist(), digests, strict=True)
            }
        return self._by_service

    @property
    def strays(self) -> int:
        """How many are about none of this ledger's services."""
        return len(self.malformed) + len(self.by_id) - sum(map(len, self.by_service.values()))

    def rows_on(self, services: Ints) -> list[int]:
        """Return the catalog's rows of these services' resolutions, undone ones too."""
        categories = self._categories.names(self._services.category[services])
        digests = map(service_digest, categories, self._services.names(services), strict=True)
        return [row for digest in digests for row in self._rows.get(digest, ())]

    def services_with(self, digests: list[int]) -> Ints:
        """Each service is hashed once, and none until one is looked for."""
        if not digests:
            return np.empty(0, np.int64)
        new = np.arange(len(self._known), len(self._services))
        categories = self._categories.names(self._services.category[new])
        hashed = map(service_digest, categories, self._services.names(new), strict=True)
        self._known.grow_to(len(self._services))
        self._known["digest"][new] = np.fromiter(hashed, np.uint64)
        return np.flatnonzero(np.isin(self._known["digest"], np.array(digests, np.uint64)))
