"""Put rows with equal keys in groups."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.columns.keys import WORD_LIMIT, Digits, encode_column, equal_to_leaders, pack
from engine.columns.rows import all_rows, blank_rows, gather
from engine.columns.vector import Coded, Constant, Vector
from engine.columns.widths import at_least
from engine.columns.word_index import index_words
from engine.columns.words import as_bytes, as_counted, hash_rows
from engine.kernels import numbering, reduce
from engine.kernels.jit import Array
from engine.types import BIGINT

_DIRECT_SLOTS = 1 << 18
_FEW_KEYS = 1 << 14
_TRIAL_ROWS = 1 << 12


@dataclass(frozen=True)
class Groups:
    """Each row's group, a number below `count`."""

    ids: Array
    count: int
    known_firsts: Array | None = None
    clustered: bool = False
    """Whether the rows came in the order of their keys."""

    @staticmethod
    def single(rows: int) -> Groups:
        """One group of all rows, also if there are none."""
        return Groups(np.zeros(rows, np.int32), 1, np.zeros(1, np.int32))

    @staticmethod
    def apart(rows: int) -> Groups:
        """Each row in a group of its own."""
        return Groups(all_rows(rows), rows, all_rows(rows))

    @functools.cached_property
    def firsts(self) -> Array:
        """The first row of each group; 0 for a group without rows."""
        if self.known_firsts is not None:
            return self.known_firsts
        firsts = np.zeros(self.count, np.int32)
        numbering.first_rows(self.ids, firsts)
        return firsts

    @functools.cached_property
    def sizes(self) -> Array:
        if self.count == 1:
            return np.array([len(self.ids)], np.int64)
        sizes = np.zeros(self.count, np.int64)
        reduce.count(self.ids, sizes)
        return sizes

    @functools.cached_property
    def occupied(self) -> Array | None:
        """A mask of the groups that have rows; None if all do."""
        if self.known_firsts is not None and len(self.ids):
            return None
        return None if self.sizes.all() else self.sizes > 0

    def take(self, rows: Array) -> Groups:
        """The same groups with only some of their rows."""
        return Groups(gather(self.ids, rows), self.count)


def group_rows(keys: Sequence[Vector], rows: int) -> Groups:
    """Group by `keys`, where NULL equals NULL. No keys make one group."""
    if not keys:
        return Groups.single(rows)
    if not rows:
        return Groups.apart(0)
    keys = [key for key in keys if not isinstance(key, Constant)]
    if not keys:
        return Groups.single(rows)
    groups, unchecked = _first_groups([as_bytes(k) if k.type.is_nested else k for k in keys], rows)
    for key in unchecked:
        if groups.count < rows and not _is_constant_within(groups, key):
            groups = _number([Digits(groups.ids, 0, groups.count), encode_column(key)[0]])
    return groups


def repeats_often(vector: Vector) -> bool:
    """Whether the first rows suggest that to find the distinct values would save much work."""
    head = vector.slice(0, _TRIAL_ROWS)
    return len(vector) >= 4 * _TRIAL_ROWS and group_rows([head], len(head)).count < 0.8 * len(head)


def _first_groups(keys: list[Vector], rows: int) -> tuple[Groups, list[Vector]]:
    """Groups that are seldom too large, and the keys that might yet part some of them."""
    # Names and addresses usually follow from an id beside them. Checking that beats hashing them.
    cheap = [key for key in keys if not _needs_hashing(key)] or [keys[0]]
    rest = [key for key in keys if key not in cheap]
    if len(keys) > 1 and rows >= 8 * _TRIAL_ROWS:
        trial = group_rows([key.slice(0, _TRIAL_ROWS) for key in cheap], _TRIAL_ROWS)
        free = [key for key in rest if not _is_constant_within(trial, key.slice(0, _TRIAL_ROWS))]
        # Each key that does not fit in the word would take a large table of its own.
        if 4 * trial.count > _TRIAL_ROWS and (free or _is_too_wide(cheap, rows)):
            index = index_words(hash_rows(cheap + free), BIGINT.limits)
            return Groups(index.ids, index.count, index.firsts), keys
    return _number([encode_column(key)[0] for key in cheap]), rest


def _needs_hashing(key: Vector) -> bool:
    return key.type.is_bytes and not (isinstance(key, Coded) and key.keeps_dictionary)


def _is_too_wide(keys: Sequence[Vector], rows: int) -> bool:
    bounds = [as_counted(key).bounds for key in keys if not key.type.is_bytes]
    spans = [high - low + 1 for low, high in bounds]
    return len(keys) > 1 and math.prod(spans) > WORD_LIMIT and max(spans) > 64 * rows


def _is_constant_within(groups: Groups, key: Vector) -> bool:
    leaders = gather(groups.firsts, groups.ids)

    def follows(values: Array) -> bool:
        return bool((gather(values, leaders) == values).all())

    if isinstance(key, Coded) and follows(key.codes):
        return True
    if (valid := key.valid) is not None:
        if not follows(valid):
            return False
        # What a NULL holds is arbitrary, so each is compared with itself.
        leaders = np.where(valid, leaders, all_rows(len(key)))
    return equal_to_leaders(key, leaders) if key.type.is_bytes else follows(as_counted(key).values)


def _without_dependents(columns: Sequence[Digits]) -> Sequence[Digits]:
    """A product's brand and category follow from the product, and would only widen the key."""
    rows = len(columns[0].values)
    leaders = [column for column in columns if _FEW_KEYS // 16 < column.span <= rows // 2]
    if not leaders or math.prod(column.span for column in columns) <= 16 * rows:
        return columns
    leader = max(leaders, key=lambda column: column.span)
    places = at_least(leader.values, 4)

    def follows(column: Digits) -> bool:
        values, seen = at_least(column.values, 4), np.zeros(leader.span, np.int64)
        return numbering.determines(places, leader.low, values, column.low, seen)

    return [column for column in columns if column is leader or not follows(column)]


def _number(columns: Sequence[Digits]) -> Groups:
    columns = _without_dependents(columns)
    few = len(columns) > 1 and math.prod(column.span for column in columns) <= _FEW_KEYS
    digits = _pack_few(columns) if few else pack(columns)[0]
    rows = len(digits.values)
    ids, firsts = blank_rows(rows), blank_rows(rows)
    if digits.span > _FEW_KEYS:
        count = numbering.number_runs(at_least(digits.values, 4), ids, firsts)
        if count >= 0:
            return Groups(ids, count, firsts[:count], clustered=True)
    if digits.span <= min(_DIRECT_SLOTS, 64 * rows):
        slots = np.zeros(digits.span, np.int32)
        count = numbering.number_directly(
            at_least(digits.values, 2), digits.low, slots, ids, firsts
        )
        return Groups(ids, count, firsts[:count])
    index = digits.index()
    return Groups(index.ids, index.count, index.firsts)


def _pack_few(columns: Sequence[Digits]) -> Digits:
    """As `pack`, in 16 bits. Values may wrap on the way there; their distances from `low` hold."""
    words, span = np.zeros(len(columns[0].values), np.int16), 1
    for column in columns:
        words *= column.span
        np.add(words, column.values, out=words, casting="unsafe", dtype=np.int16)
        words -= np.int64(column.low).astype(np.int16)
        span *= column.span
    return Digits(words, 0, span)
