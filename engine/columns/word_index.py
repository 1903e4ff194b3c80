"""Number the distinct integers of an array, and find them again: by bitmap, or by hash table."""

import functools
from abc import ABC, abstractmethod

import numpy as np

from engine.columns.rows import blank_rows, gather
from engine.columns.widths import Bounds, at_least
from engine.kernels import numbering
from engine.kernels.jit import Array

_BITS_PER_KEY = 64
_FIRST_TABLE_SLOTS = 1 << 16


class WordIndex(ABC):
    """Distinct words, numbered 0 to `count - 1`."""

    count: int

    @property
    @abstractmethod
    def ids(self) -> Array:
        """The number of each word that the index was built from."""

    @abstractmethod
    def find(self, words: Array) -> tuple[Array, Array]:
        """The rows of `words` that are in the index, and their numbers."""

    def rows_in(self, words: Array) -> Array:
        return self.find(words)[0]

    def number(self, words: Array) -> Array:
        """The number of each word, or -1."""
        return scatter_ids(len(words), *self.find(words))

    @functools.cached_property
    def firsts(self) -> Array:
        """For each number, the first row that has it."""
        firsts = blank_rows(self.count)
        numbering.first_rows(self.ids, firsts)
        return firsts


def index_words(words: Array, bounds: Bounds, spare_bits: int = 0) -> WordIndex:
    """The best index for `words`. One that will be searched often is worth `spare_bits` more."""
    low, high = bounds
    if high - low < _BITS_PER_KEY * len(words) + spare_bits:
        return _Bitmap(words, low, high - low + 1)
    return _HashTable(words)


def population(distinct: int, draws: int) -> int:
    """About how many equally likely values would repeat so seldom. Too few, if most draws do."""
    return draws * draws // (2 * (draws - distinct) + 1)


def scatter_ids(length: int, rows: Array, ids: Array) -> Array:
    if len(rows) == length:
        return ids
    numbers = np.full(length, -1, np.int32)
    numbers[rows] = ids
    return numbers


class _Bitmap(WordIndex):
    """A bit for each possible word. It is a hash table with no collisions, at 1/128 the size."""

    def __init__(self, words: Array, low: int, span: int) -> None:
        self._words, self._low, self._span = at_least(words, 4), low, span
        self._bits = np.zeros(span // 64 + 1, np.uint64)
        self._before = blank_rows(len(self._bits))
        numbering.set_bits(self._words, low, self._bits)
        self.count = numbering.count_bits(self._bits, self._before)

    @functools.cached_property
    def ids(self) -> Array:
        return self._rank(self._words)

    def find(self, words: Array) -> tuple[Array, Array]:
        rows = self.rows_in(words)
        return rows, self._rank(words if len(rows) == len(words) else gather(words, rows))

    def rows_in(self, words: Array) -> Array:
        rows = blank_rows(len(words))
        words = at_least(words, 2)
        return rows[: numbering.rows_in_bitmap(words, self._low, self._span, self._bits, rows)]

    def _rank(self, words: Array) -> Array:
        ids = blank_rows(len(words))
        numbering.rank_in_bitmap(at_least(words, 4), self._low, self._bits, self._before, ids)
        return ids


class _HashTable(WordIndex):
    def __init__(self, words: Array) -> None:
        words = at_least(words, 8)
        self._ids = blank_rows(len(words))
        self._table = _empty_table(min(_FIRST_TABLE_SLOTS, 4 * len(words)))
        row, self.count = numbering.insert_keys(words, 0, self._table, 0, self._ids)
        start = known = 0
        while row < len(words):
            # New keys seldom come faster later on, so the present pace is the most to expect.
            at_this_pace = (self.count - known) * (len(words) - row) // (row - start)
            likely = max(4 * self.count, population(self.count, row))
            expected = max(min(likely, self.count + at_this_pace), self.count * 5 // 4 + 1)
            full, self._table = self._table, _empty_table(min(expected * 5 // 2, 2 * len(words)))
            start, known = row, self.count
            numbering.move_keys(full, self._table)
            row, self.count = numbering.insert_keys(words, row, self._table, self.count, self._ids)

    @property
    def ids(self) -> Array:
        return self._ids

    def find(self, words: Array) -> tuple[Array, Array]:
        rows, ids = blank_rows(len(words)), blank_rows(len(words))
        found = numbering.find_keys(at_least(words, 8), self._table, rows, ids)
        return rows[:found], ids[:found]


def _empty_table(slots: int) -> Array:
    return np.zeros(2 * max(slots, 4), np.int64)
