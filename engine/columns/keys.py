"""Reduce keys of any types, and any number of columns, to one integer a row.

Each column becomes a digit with a small range, and the digits are packed into a word. Joins and
grouping then need only an index of words.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine import types
from engine.columns import widths
from engine.columns.prefixes import BYTES_PER_WORD, StringWords
from engine.columns.rows import all_rows, gather, true_rows
from engine.columns.vector import Coded, Constant, Numbers, Vector, both, string_parts
from engine.columns.word_index import WordIndex, index_words, scatter_ids
from engine.columns.words import as_bytes, as_counted, hash_strings
from engine.kernels import numbering, text
from engine.kernels.jit import Array

WORD_LIMIT = 2**62
_SEARCH_BITS = 1 << 26
_SHORT_BYTES = 3 * BYTES_PER_WORD
_TRIAL_ROWS = 256


@dataclass(frozen=True)
class Digits:
    """An integer for each row, from `low` up to but not including `low + span`."""

    values: Array
    low: int
    span: int

    def index(self, spare_bits: int = 0) -> WordIndex:
        return index_words(self.values, (self.low, self.low + self.span - 1), spare_bits)


# Gives other rows the digits of the equal rows seen at first, and one out of range if none is.
Encoder = Callable[[Vector], Array]


class KeyIndex:
    """The distinct keys of some rows, for other rows to look up. NULL equals NULL here."""

    def __init__(self, keys: Sequence[Vector]) -> None:
        digits, self._encoders = zip(*map(encode_column, keys), strict=True)
        self._lacks_null = [key.valid is None or bool(key.valid.all()) for key in keys]
        packed, self._pack = pack(digits)
        self.words = packed.index(_SEARCH_BITS)

    def find(self, keys: Sequence[Vector]) -> tuple[Array, Array]:
        """The rows whose key is in the index, and those keys' numbers."""
        words, valid = self._words_of(keys)
        rows, ids = self.words.find(words)
        if (real := _places_within(valid, rows)) is None:
            return rows, ids
        return gather(rows, real), gather(ids, real)

    def rows_in(self, keys: Sequence[Vector]) -> Array:
        words, valid = self._words_of(keys)
        rows = self.words.rows_in(words)
        return rows if (real := _places_within(valid, rows)) is None else gather(rows, real)

    def _words_of(self, keys: Sequence[Vector]) -> tuple[Array, Array | None]:
        """And the rows that may match. A NULL that can match nothing is looked up by whatever it
        holds, since to drop it from the few matches is less work than to encode it."""
        digits, valid = [], None
        for key, encode, lacks_null in zip(keys, self._encoders, self._lacks_null, strict=True):
            if lacks_null and isinstance(key, Numbers) and key.valid is not None:
                valid, key = both(valid, key.valid), Numbers(key.type, key.values)
            digits.append(encode(key))
        return self._pack(digits), valid


def _places_within(mask: Array | None, rows: Array) -> Array | None:
    """None stands for all."""
    if mask is None or (within := gather(mask, rows)).all():
        return None
    return true_rows(within)


def pack(columns: Sequence[Digits]) -> tuple[Digits, Callable[[Sequence[Array]], Array]]:
    """Several digits as one, and the function that packs other rows' digits in the same way."""
    if len(columns) == 1:
        return columns[0], lambda others: others[0]
    words, span = np.zeros(len(columns[0].values), np.int64), 1
    steps: list[tuple[WordIndex | None, WordIndex | None, int, int]] = []
    for column in columns:
        # When the word is full, numbering its distinct values makes room.
        earlier = own = None
        if span * column.span > WORD_LIMIT and span > len(words):
            earlier = Digits(words, 0, span).index()
            words, span = earlier.ids.astype(np.int64), earlier.count
        if span * column.span > WORD_LIMIT:
            own = column.index()
            column = Digits(own.ids, 0, own.count)
        numbering.append_digit(words, widths.at_least(column.values, 4), column.low, column.span)
        span *= column.span
        steps.append((earlier, own, column.low, column.span))

    def pack_others(others: Sequence[Array]) -> Array:
        words = np.zeros(len(others[0]), np.int64)
        for (earlier, own, low, span), digits in zip(steps, others, strict=True):
            words = earlier.number(words).astype(np.int64) if earlier else words
            digits = own.number(digits) if own else widths.at_least(digits, 4)
            numbering.append_digit(words, digits, low, span)
        return words

    return Digits(words, 0, max(span, 1)), pack_others


def encode_column(vector: Vector) -> tuple[Digits, Encoder]:
    """A digit for each row that is equal where the values are, and the encoder for other rows."""
    if isinstance(vector, Constant):
        vector = vector.spread()
    if isinstance(vector, Coded) and vector.keeps_dictionary:
        entries, encode = vector.of_dictionary(_encode_dictionary)
        return Digits(gather(entries.values, vector.codes), entries.low, entries.span), encode
    if vector.type.is_nested:
        spelled, encode_bytes = encode_column(as_bytes(vector))
        return spelled, lambda other: encode_bytes(as_bytes(other))
    present, encode = _encode_strings(vector) if vector.type.is_bytes else _encode_numbers(vector)
    valid, absent = vector.valid, np.int64(present.low - 1)
    null, digits = absent, present
    if valid is not None and valid.all():
        valid = None
    if valid is not None:
        null = np.int64(present.low + present.span)
        narrow = widths.whole_number(int(null))
        digits = Digits(np.where(valid, present.values, narrow), present.low, present.span + 1)

    def encode_others(other: Vector) -> Array:
        if isinstance(other, Coded) and other.saves_work:
            return gather(encode_others(other.dictionary), other.codes)
        values = encode(other)
        if valid is not None:
            values = np.where(values == null, absent, values)
        return values if other.valid is None else np.where(other.valid, values, null)

    return digits, encode_others


def _encode_dictionary(dictionary: Vector) -> tuple[Digits, Encoder]:
    entries, encode = encode_column(dictionary)
    if entries.span > len(dictionary):
        entries, encode = _numbered(entries, encode)
    return Digits(widths.shrink(entries.values)[0], entries.low, entries.span), encode


def _numbered(digits: Digits, encode: Encoder) -> tuple[Digits, Encoder]:
    """The same digits, with no unused values between them."""
    index = digits.index()
    return Digits(index.ids, 0, max(index.count, 1)), lambda other: index.number(encode(other))


def equal_strings(left: Vector, left_rows: Array, right: Vector, right_rows: Array) -> Array:
    equal = np.empty(len(left_rows), np.bool_)
    text.equal_at(*string_parts(left), left_rows, *string_parts(right), right_rows, equal)
    return equal


def equal_to_leaders(strings: Vector, leaders: Array) -> bool:
    """Whether each row has the same string as the row that is its leader."""
    followers = true_rows(leaders != all_rows(len(leaders)))
    return all(
        equal_strings(strings, rows, strings, gather(leaders, rows)).all()
        for rows in (followers[:_TRIAL_ROWS], followers[_TRIAL_ROWS:])
    )


def _encode_numbers(vector: Vector) -> tuple[Digits, Encoder]:
    vector = as_counted(vector)
    if widths.is_wide(vector.values):
        halves = KeyIndex(_halves(vector))
        digits = Digits(halves.words.ids, 0, halves.words.count)
        return digits, lambda other: scatter_ids(len(other), *halves.find(_halves(other)))
    low, high = vector.bounds
    index = None
    if max(-low, high) < WORD_LIMIT // 2:
        digits = Digits(vector.values, low, high - low + 1)
    else:
        index = index_words(vector.values, (low, high))
        digits = Digits(index.ids, 0, index.count)

    def encode(other: Vector) -> Array:
        values = as_counted(other).values
        if not widths.is_wide(values):
            return index.number(values) if index else values
        narrow = Numbers(types.BIGINT, widths.resize(values, np.dtype(np.int64)))
        return np.where(widths.fits_64_bits(values), encode(narrow), np.int64(digits.low - 1))

    return digits, encode


def _halves(vector: Vector) -> list[Vector]:
    wide = widths.resize(as_counted(vector).values, widths.WIDE)
    return [Numbers(types.BIGINT, wide[half].astype(np.int64)) for half in ("high", "low")]


def _encode_short_strings(vector: Vector) -> tuple[Digits, Encoder] | None:
    """Codes and identifiers differ in few bytes. Those bytes are then the key, with no hashing."""
    strings = StringWords(vector)
    # The first few rows show most strings to be too varied, before all are read.
    for rows in (all_rows(min(len(vector), _TRIAL_ROWS)), None):
        lengths = strings.lengths(rows)
        if not 0 < (longest := int(lengths.max(initial=0))) <= _SHORT_BYTES:
            return None
        skips = range(0, longest, BYTES_PER_WORD)
        parts = [_spanned(w) for w in (lengths, *(strings.word(s, longest, rows) for s in skips))]
        if math.prod(part.span for part in parts) > WORD_LIMIT // 2:
            return None
    packed, pack_others = pack(parts)

    def encode(other: Vector) -> Array:
        strings = StringWords(other)
        return pack_others([strings.lengths(), *(strings.word(skip, longest) for skip in skips)])

    return packed, encode


def _spanned(values: Array) -> Digits:
    low, high = widths.bounds_of(values)
    return Digits(values, low, high - low + 1)


def _encode_strings(vector: Vector) -> tuple[Digits, Encoder]:
    if short := _encode_short_strings(vector):
        return short
    # Strings are numbered by their hashes. Should two collide, another seed parts them.
    for seed in itertools.count():
        index = index_words(hash_strings(vector, seed), types.BIGINT.limits)
        if index.count == len(vector):
            break
        if equal_to_leaders(vector, gather(index.firsts, index.ids)):
            break

    def encode(other: Vector) -> Array:
        found, ids = index.find(hash_strings(other, seed))
        same = equal_strings(other, found, vector, gather(index.firsts, ids))
        return scatter_ids(len(other), found[same], ids[same])

    return Digits(index.ids, 0, max(index.count, 1)), encode
