"""Turn services' attributes and users' interests into matrices over the same traits."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from reputed.preferences import Offer, plain
from workers.recommendations.histories import Sparse

_YES = ("true", "1", "yes")


class Traits:
    """This numbers a category's traits. A trait is one value of one attribute."""

    def __init__(self, offers: Sequence[Offer]) -> None:
        had = [[(name, v) for name, values in offer.items() for v in values] for offer in offers]
        pairs = sorted({pair for own in had for pair in own})
        self._numbers = {pair: number for number, pair in enumerate(pairs)}
        self.labels = [name if value in _YES else f"{name}: {value}" for name, value in pairs]
        self._by_word: dict[str, list[int]] = {}
        for number, (name, value) in enumerate(pairs):
            self._by_word.setdefault(name if value in _YES else value, []).append(number)
        self.of_services = self._matrix([{self._numbers[pair]: 1 for pair in own} for own in had])

    def declared(self, users: Sequence[int], interests: Mapping[int, Any]) -> Sparse:
        """Interests in what no service offers are left out."""
        if not interests:
            return sparse.csr_array((len(users), len(self.labels)), dtype=np.float32)
        return self._matrix([dict(self._weights(interests.get(user))) for user in users])

    def _weights(self, interests: Any) -> Iterator[tuple[int, float]]:
        if isinstance(interests, list):
            for word in interests:
                yield from ((number, 1) for number in self._by_word.get(plain(word), ()))
        for name, wanted in interests.items() if isinstance(interests, dict) else ():
            values = wanted if isinstance(wanted, list | dict) else [wanted]
            found = False
            for value in values:
                if (number := self._numbers.get((plain(name), plain(value)))) is not None:
                    found = True
                    yield number, wanted[value] if isinstance(wanted, dict) else 1
            # In {"thai": 2} the name is the value, and the number is its weight.
            if not found and isinstance(wanted, int | float):
                yield from ((number, wanted) for number in self._by_word.get(plain(name), ()))

    def _matrix(self, rows: Sequence[Mapping[int, float]]) -> Sparse:
        starts = np.cumsum([0, *map(len, rows)])
        traits = np.array([trait for row in rows for trait in row], np.int32)
        weights = np.array([weight for row in rows for weight in row.values()], np.float64)
        # Weights are relative, so one absurd weight must not overflow the sums.
        matrix = sparse.csr_array(
            (np.clip(weights, -1e6, 1e6).astype(np.float32), traits, starts),
            (len(rows), len(self.labels)),
        )
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix
