"""Share review examples through files beside the checkpoints, so that every worker sees all."""

import contextlib
import hashlib
import threading
from collections.abc import Iterable
from functools import cache
from itertools import islice

import msgspec

from stream_app.engine.profiles.reviews import MOST_LENDERS, ReviewExamples
from stream_app.storage.store import Store


class SharedReviewExamples:
    """This holds the examples of one partition's categories, and reads those of the others.

    The files are plain JSON and hold users' texts. So a category's owner deletes any file of it
    that is not from its own last retraining, whoever wrote that.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._syncing = threading.Lock()
        # By category: the name of its file, which is empty if it has none, and its examples.
        self._ours: dict[str, tuple[str, ReviewExamples]] = {}
        self._puts = 0
        self._synced_puts = -1

    @property
    def is_synced(self) -> bool:
        """Whether the store has had exactly our examples since the last `put`."""
        return self._synced_puts == self._puts

    def put(self, category: str, examples: ReviewExamples) -> None:
        name = ""
        if examples:
            name = f"{_stem(category)}.{_digest(msgspec.json.encode(examples))}.json"
        name_before, _ = self._ours.get(category, ("", None))
        self._ours[category] = name, examples
        self._puts += name != name_before

    def lenders(self, borrowers: Iterable[str]) -> dict[str, ReviewExamples]:
        """Return enough examples for these categories to borrow: ours first, then the store's."""
        ours = self._ours.copy()
        own_examples = ((category, some) for category, (_, some) in ours.items() if some)
        # One more than are needed, since a category does not borrow from itself.
        found = dict(islice(own_examples, MOST_LENDERS + 1))
        if len(found) > MOST_LENDERS:
            return found
        known = set(map(_stem, [*borrowers, *ours]))
        # Grades do not depend on borrowed examples, so they go on while the store is down.
        with contextlib.suppress(OSError):
            for name in self._store.listing():
                is_other = name.endswith(".json") and name.partition(".")[0] not in known
                if is_other and len(found) <= MOST_LENDERS:
                    # Its owner may be replacing it at this moment.
                    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
                        found[name] = msgspec.json.decode(
                            self._store.read(name), type=ReviewExamples
                        )
        return found

    def sync(self, categories: Iterable[str]) -> None:
        """Make the store's files of these categories equal ours."""
        with self._syncing:
            puts = self._puts
            wanted = {name: examples for name, examples in self._ours.copy().values() if name}
            stored = self._store.listing()
            if unwanted := stored.keys() - wanted.keys():
                ours = set(map(_stem, categories))
                for name in unwanted:
                    if name.partition(".")[0] in ours:
                        self._store.delete(name)
            for name in wanted.keys() - stored.keys():
                self._store.create(name, msgspec.json.encode(wanted[name]))
            self._synced_puts = puts


@cache
def _stem(category: str) -> str:
    return _digest(category.encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
