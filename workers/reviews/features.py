"""Turn texts in any language into rows of numbers.

The n-grams are hashed in a kernel, which is far faster than scikit-learn's vectorisers and, unlike
them, does not hold the GIL that a worker's agents need.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from workers.arrays import Floats, Ints, kernel

_BUCKETS = 1 << 20
# A review's sentiment and topics are clear well before this many characters.
_READ_CHARACTERS = 2_000
_LONGEST_GRAM = 5
# Embeddings lie in a narrow cone. Centred and at this length, they suit the same C as n-grams.
_EMBEDDING_LENGTH = 0.2
_OTHER, _LETTER, _UNSPACED = range(3)
# Thai to Myanmar, Khmer, kana and Chinese: written without spaces, so each character is a word.
_UNSPACED_RANGES = ((0x0E00, 0x10A0), (0x1780, 0x1800), (0x3040, 0xA000), (0x20000, 0x32000))
_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class NGrams:
    """This turns texts into TF-IDF rows of hashed n-grams.

    With `rich` it counts word 1-2-grams and character 2-5-grams sublinearly, and otherwise words.
    """

    def __init__(self, rich: bool) -> None:
        self._rich = rich

    def fit_transform(self, texts: Sequence[str]) -> Any:
        counts = self._counts(texts)
        self._seen = [np.flatnonzero(np.bincount(c.indices, minlength=1)) for c in counts]
        self._seen = [seen if len(seen) else np.zeros(1, int) for seen in self._seen]
        self._weighting = [
            TfidfTransformer(sublinear_tf=self._rich).fit(c[:, seen])
            for c, seen in zip(counts, self._seen, strict=True)
        ]
        return self._weighted(counts)

    def transform(self, texts: Sequence[str]) -> Any:
        return self._weighted(self._counts(texts))

    def _weighted(self, counts: list[Any]) -> Any:
        parts = zip(counts, self._seen, self._weighting, strict=True)
        rows = sparse.hstack([idf.transform(c[:, seen]) for c, seen, idf in parts], "csr")
        return rows / np.sqrt(len(counts))

    def _counts(self, texts: Sequence[str]) -> list[Any]:
        plain = [
            f" {' '.join(unicodedata.normalize('NFKC', text[:_READ_CHARACTERS]).lower().split())} "
            for text in texts
        ]
        points = np.frombuffer("".join(plain).encode("utf-32-le", "replace"), np.uint32)
        starts = np.cumsum([0, *map(len, plain)])
        kinds = _kinds()[points]
        grams = [_word_grams(points, kinds, starts, self._rich)]
        if self._rich:
            grams.append(_character_grams(points, kinds, starts))
        counts = []
        for columns, ends in grams:
            counts.append(
                sparse.csr_matrix((np.ones(len(columns)), columns, ends), (len(texts), _BUCKETS))
            )
            counts[-1].sum_duplicates()
        return counts


class Embeddings:
    """This turns texts into centred embeddings, with the named sentence-transformers model."""

    def __init__(self, model: str) -> None:
        self._model = model

    def fit_transform(self, texts: Sequence[str]) -> Floats:
        rows = self._encode(texts)
        self._centre = rows.mean(axis=0)
        self._length = np.linalg.norm(rows - self._centre, axis=1).mean() / _EMBEDDING_LENGTH or 1.0
        centred: Floats = (rows - self._centre) / self._length
        return centred

    def transform(self, texts: Sequence[str]) -> Floats:
        centred: Floats = (self._encode(texts) - self._centre) / self._length
        return centred

    def _encode(self, texts: Sequence[str]) -> Floats:
        prefix = "query: " if "e5" in self._model else ""
        rows = _encoder(self._model).encode([prefix + t for t in texts], normalize_embeddings=True)
        return np.asarray(rows, np.float64)


@cache
def _encoder(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError("embeddings need the extra: pip install 'reputed[embeddings]'") from None
    return SentenceTransformer(model)


@cache
def _kinds() -> Ints:
    kinds = np.zeros(sys.maxunicode + 1, np.int8)
    # Marks are the vowels of Indic scripts.
    kinds[:0x10000] = [unicodedata.category(chr(point))[0] in "LMN" for point in range(0x10000)]
    for first, end in _UNSPACED_RANGES:
        kinds[first:end] = _UNSPACED
    return kinds


@kernel
def _bucket(code: np.uint64) -> int:
    return int((code * _GOLDEN) >> np.uint64(44))


@kernel
def _word_grams(points: Ints, kinds: Ints, starts: Ints, pairs: bool) -> tuple[Ints, Ints]:
    columns = np.empty(2 * len(points), np.int32)
    ends = np.zeros(len(starts), np.int64)
    count = 0
    for text in range(len(starts) - 1):
        word = previous = np.uint64(0)
        # Each text ends with a space, so looking one ahead is safe.
        for i in range(starts[text], starts[text + 1] - 1):
            if kinds[i] == _OTHER:
                continue
            word = (word ^ np.uint64(points[i])) * _PRIME
            if kinds[i] == _UNSPACED or kinds[i + 1] != _LETTER:
                columns[count] = _bucket(word)
                count += 1
                if pairs and previous:
                    columns[count] = _bucket(previous * _GOLDEN + word)
                    count += 1
                previous = word
                word = np.uint64(0)
        ends[text + 1] = count
    return columns[:count], ends


@kernel
def _character_grams(points: Ints, kinds: Ints, starts: Ints) -> tuple[Ints, Ints]:
    columns = np.empty((_LONGEST_GRAM - 1) * len(points), np.int32)
    ends = np.zeros(len(starts), np.int64)
    count = 0
    for text in range(len(starts) - 1):
        for i in range(starts[text], starts[text + 1]):
            shortest, longest = (1, 2) if kinds[i] == _UNSPACED else (2, _LONGEST_GRAM)
            code = np.uint64(0)
            for length in range(1, min(longest, starts[text + 1] - i) + 1):
                code = (code ^ np.uint64(points[i + length - 1])) * _PRIME
                if length >= shortest:
                    columns[count] = _bucket(code)
                    count += 1
        ends[text + 1] = count
    return columns[:count], ends
