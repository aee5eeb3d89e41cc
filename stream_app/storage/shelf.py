"""The shelf of review examples, beside the checkpoints, so that every worker sees all of it."""

import contextlib
import hashlib

import msgspec

from stream_app.engine.reviews import MOST_SOURCES, Shelf
from stream_app.storage.store import Store
from workers.reviews.signals import Source


class SharedShelf(Shelf):
    """Plain JSON, and only a cache: each retraining of a category writes its file again."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def put(self, category: str, source: Source) -> None:
        # A writer that was killed may have left a draft, and it holds users' texts.
        own = _name(category)
        for name in self._store.names():
            if name.startswith(own):
                self._store.delete(name)
        if source:
            self._store.create(own, msgspec.json.encode(source))

    def others(self, category: str) -> list[Source]:
        sources: list[Source] = []
        for name in self._store.names():
            if name.endswith(".json") and name != _name(category) and len(sources) < MOST_SOURCES:
                # Its owner may be replacing it at this moment.
                with contextlib.suppress(FileNotFoundError):
                    sources.append(msgspec.json.decode(self._store.read(name), type=Source))
        return sources


def _name(category: str) -> str:
    return f"{hashlib.sha256(category.encode()).hexdigest()[:32]}.json"
