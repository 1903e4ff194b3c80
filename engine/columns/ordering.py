"""Sort rows, and find the first few without sorting.

A key is read as a sequence of integers, most significant first. Each one is read only for the rows
that those before it left tied, so long strings and late keys cost little.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.columns import widths
from engine.columns.prefixes import BYTES_PER_WORD, StringWords
from engine.columns.rows import all_rows, blank_rows, gather, true_rows
from engine.columns.vector import Coded, Constant, Vector
from engine.columns.words import as_bytes, as_counted
from engine.kernels import reduce
from engine.kernels.jit import Array

# To sort one row in so many costs less than to read another key.
_FEW_TIES = 128


class Direction(NamedTuple):
    descending: bool = False
    nulls_first: bool = False


def sort_rows(keys: Sequence[Vector], directions: Sequence[Direction], rows: int) -> Array:
    """The row numbers in the order of `keys`. Ties keep their order."""
    return _Sort(keys, directions, rows, find_ties=False).order


def ordinals(vector: Vector) -> Array:
    """An integer for each row that orders it among the vector's other rows, NULLs aside."""
    if isinstance(vector, Constant):
        return np.zeros(len(vector), np.int8)
    if isinstance(vector, Coded) and vector.saves_work:
        return gather(vector.of_dictionary(ordinals), vector.codes)
    if not (vector.type.is_bytes or vector.type.is_nested):
        if not widths.is_wide(values := as_counted(vector).values):
            return values
    done = _Sort([vector], [Direction()], len(vector), find_ties=True)
    ranks = blank_rows(len(vector))
    ranks[done.order] = np.cumsum(done.starts)
    return ranks


def leading_words(key: Vector, direction: Direction) -> Array:
    """Integers that ascend in `direction`, and may be equal where the values are not."""
    # Where there may be NULLs, the first words tell only those from the rest.
    valid, words = key.valid, _Tied().words(key, direction)
    leading = next(itertools.islice(words, valid is not None, None), np.zeros(len(key), np.int8))
    if valid is None:
        return leading
    return np.where(valid, leading, np.int64(-(2**63) if direction.nulls_first else 2**63 - 1))


def contenders(
    keys: Iterable[Vector], directions: Iterable[Direction], rows: int, count: int
) -> Array:
    """A mask of the first `count` rows, of more, with their ties and perhaps a few others."""
    mask, tied = np.zeros(rows, np.bool_), _Tied()
    for words in itertools.chain.from_iterable(map(tied.words, keys, directions, strict=True)):
        edge = np.partition(words, count - 1)[count - 1]
        ahead, level = tied.rows_at(true_rows(words < edge)), true_rows(words == edge)
        mask[ahead], count = True, count - len(ahead)
        tied.keep(level)
        if len(level) <= count + rows // _FEW_TIES:
            break
    mask[slice(None) if tied.rows is None else tied.rows] = True
    return mask


def extreme_rows(key: Vector, groups: Array, count: int, greatest: bool) -> Array:
    """Of each of `count` groups, the first row with the least or greatest key; else 0."""
    tied = _Tied()
    for words in tied.words(key, Direction(descending=greatest)):
        words = widths.at_least(words, 4)
        least = np.full(count, np.iinfo(words.dtype).max, words.dtype)
        if count == 1:
            level = true_rows(words == words.min(initial=least[0]))
        else:
            reduce.keep_least(groups, words, least)
            level = true_rows(words == gather(least, groups))
        tied.keep(level)
        groups = gather(groups, level)
    best = np.zeros(count, np.int32)
    best[groups[::-1]] = tied.rows_at(all_rows(len(groups)))[::-1]
    return best


class _Tied:
    """The rows that the words read so far have not told apart."""

    def __init__(self) -> None:
        self.rows: Array | None = None
        """None stands for all of them, in their order."""

    def rows_at(self, places: Array) -> Array:
        return places if self.rows is None else gather(self.rows, places)

    def keep(self, places: Array) -> None:
        self.rows = self.rows_at(places)

    def words(self, key: Vector, direction: Direction) -> Iterator[Array]:
        """Integers that ascend in `direction`, each for the rows that are tied when it is read."""
        if isinstance(key, Constant):
            return
        valid = key.valid
        if valid is not None:
            yield self._of(valid if direction.nulls_first else ~valid).view(np.int8)
        for words in self._ascending(key):
            words = ~words if direction.descending else words
            if valid is not None and len(words):
                words = np.where(present := self._of(valid), words, words[present.argmax()])
            yield words

    def _ascending(self, key: Vector) -> Iterator[Array]:
        if isinstance(key, Coded) and key.saves_work:
            yield gather(key.of_dictionary(ordinals), self._of(key.codes))
        elif key.type.is_bytes or key.type.is_nested:
            strings, skip = StringWords(as_bytes(key) if key.type.is_nested else key), 0
            while skip < (longest := int(strings.lengths(self.rows).max(initial=0))):
                yield strings.word(skip, longest, self.rows)
                skip += BYTES_PER_WORD
            # Only this tells a string that ends in a zero byte from one that ends before it.
            yield strings.lengths(self.rows)
        elif widths.is_wide(values := as_counted(key).values):
            yield self._of(values)["high"].copy()
            yield self._of(values)["low"].view(np.int64) ^ np.int64(-(2**63))
        else:
            yield self._of(values)

    def _of(self, values: Array) -> Array:
        return values if self.rows is None else gather(values, self.rows)


class _Sort:
    """Sorts in rounds. A round packs into one word the row's run of ties, as many of its next key
    bits as fit, and its place: NumPy sorts plain words several times as fast as it ranks them."""

    def __init__(
        self, keys: Sequence[Vector], directions: Sequence[Direction], rows: int, find_ties: bool
    ) -> None:
        self.order = all_rows(rows)
        self.starts = np.zeros(rows, np.bool_)
        """With `find_ties`, where in the order a row differs from the one before."""
        self._tied = _Tied()
        self._words = itertools.chain.from_iterable(
            map(self._tied.words, keys, directions, strict=True)
        )
        self._digits, self._bits_left = np.zeros(0, np.uint64), 0
        self._exhausted = False
        slots: Array | slice = slice(None)
        runs = np.zeros(rows, np.uint64)
        while len(runs) > 1 and not self._exhausted:
            places, words = self._sort_round(runs)
            self.order[slots] = self._tied.rows_at(places)
            if self._exhausted and not find_ties:
                break
            differs = np.ones(len(words) + 1, np.bool_)
            np.not_equal(words[1:], words[:-1], out=differs[1:-1])
            self.starts[slots] |= differs[:-1]
            tied = true_rows(~(differs[:-1] & differs[1:]))
            runs = np.cumsum(gather(differs, tied), dtype=np.uint64)
            slots = tied if isinstance(slots, slice) else gather(slots, tied)
            self._tied.keep(places := gather(places, tied))
            if self._bits_left:
                self._digits = gather(self._digits, places)

    def _sort_round(self, words: Array) -> tuple[Array, Array]:
        """The places of the tied rows in their new order, and the words that they sorted by."""
        place_bits = (len(words) - 1).bit_length()
        room = 64 - place_bits - int(words[-1]).bit_length()
        while room and (self._bits_left or self._read_digits()):
            taken = min(room, self._bits_left)
            room, self._bits_left = room - taken, self._bits_left - taken
            words <<= taken
            words |= self._digits >> self._bits_left if self._bits_left else self._digits
            if self._bits_left:
                self._digits &= (1 << self._bits_left) - 1
        if (words[1:] >= words[:-1]).all():
            return all_rows(len(words)), words
        words <<= place_bits
        words |= np.arange(len(words), dtype=np.uint32)
        words.sort()
        places = words.astype(np.int32) & np.int32((1 << place_bits) - 1)
        words >>= place_bits
        return places, words

    def _read_digits(self) -> bool:
        for words in self._words:
            low, high = widths.bounds_of(words)
            if low < high:
                self._digits = np.subtract(words, np.int64(low), dtype=np.int64).view(np.uint64)
                self._bits_left = (high - low).bit_length()
                return True
        self._exhausted = True
        return False
