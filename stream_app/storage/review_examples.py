"""The shelf of review examples, beside the checkpoints, so that every worker sees all of it."""

import contextlib
import hashlib
import threading
from collections.abc import Iterable
from functools import cache

import msgspec

from stream_app.engine.profiles.reviews import MOST_SOURCES, ReviewExamples
from stream_app.storage.store import Store
from workers.reviews.signals import Source


class SharedReviewExamples(ReviewExamples):
    """A cache of plain JSON that holds users' texts. So a category's owner deletes any file of it
    that is not from its own last retraining, whoever wrote that."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self._syncing = store, threading.Lock()
        self._names: dict[str, str] = {}
        self._puts, self._synced = 0, -1

    @property
    def is_synced(self) -> bool:
        """Whether the store has had exactly our examples since the last `put`."""
        return self._synced == self._puts

    def put(self, category: str, source: Source) -> None:
        super().put(category, source)
        name = f"{_stem(category)}.{_digest(msgspec.json.encode(source))}.json" if source else ""
        if name != self._names.get(category, ""):
            self._names[category] = name
            self._puts += 1

    def others(self, category: str) -> list[Source]:
        sources, ours = super().others(category), {*map(_stem, [category, *self._names])}
        for name in self._store.listing():
            is_other = name.endswith(".json") and name.partition(".")[0] not in ours
            if is_other and len(sources) < MOST_SOURCES:
                # Its owner may be replacing it at this moment.
                with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
                    sources.append(msgspec.json.decode(self._store.read(name), type=Source))
        return sources

    def sync(self, categories: Iterable[str]) -> None:
        """Make the store's files of these categories equal ours."""
        with self._syncing:
            puts, stored = self._puts, self._store.listing()
            wanted = {name: category for category, name in list(self._names.items()) if name}
            if strangers := stored.keys() - wanted.keys():
                ours = set(map(_stem, categories))
                for name in strangers:
                    if name.partition(".")[0] in ours:
                        self._store.delete(name)
            for name in wanted.keys() - stored.keys():
                self._store.create(name, msgspec.json.encode(self._sources[wanted[name]]))
            self._synced = puts


@cache
def _stem(category: str) -> str:
    return _digest(category.encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
