"""Put rows with equal keys in groups."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.columns.keys import Digits, encode_column, equal_to_leaders, pack
from engine.columns.rows import all_rows, blank_rows, gather
from engine.columns.vector import Coded, Constant, Vector
from engine.columns.widths import at_least
from engine.kernels import numbering, reduce
from engine.kernels.jit import Array

_DIRECT_SLOTS = 1 << 18
_FEW_KEYS = 1 << 14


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
    cheap = [key for key in keys if not _needs_hashing(key)] or [keys[0]]
    groups = _number([encode_column(key)[0] for key in cheap])
    # Names and addresses usually follow from an id beside them. Checking that beats hashing them.
    for key in keys:
        if groups.count < rows and not any(key is each for each in cheap):
            if not _is_constant_within(groups, key):
                groups = _number([Digits(groups.ids, 0, groups.count), encode_column(key)[0]])
    return groups


def _needs_hashing(key: Vector) -> bool:
    return key.type.is_bytes and not (isinstance(key, Coded) and key.keeps_dictionary)


def _is_constant_within(groups: Groups, key: Vector) -> bool:
    leaders = gather(groups.firsts, groups.ids)
    if isinstance(key, Coded) and (gather(key.codes, leaders) == key.codes).all():
        return True
    return key.valid is None and equal_to_leaders(key, leaders)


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
