"""Compare two answers to a query, without a loop over their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.validate.values import (
    EXACT,
    Array,
    Tolerance,
    floats_in,
    has_floats,
    joined,
    plain,
    row_numbers,
)

ROUNDING = Tolerance()

_SAMPLE_ROWS = 3
_SEARCHED_ROWS = 100_000
_LONGEST_VALUE = 80


@dataclass(frozen=True)
class Mismatch:
    """How two answers differ, with a few of the rows that only one of them has."""

    summary: str
    expected: tuple[str, ...] = ()
    actual: tuple[str, ...] = ()

    def __str__(self) -> str:
        sides = (("expected", self.expected), ("got", self.actual))
        return "; ".join((self.summary, *(f"{side} {rows[0]}" for side, rows in sides if rows)))


def difference(expected: pa.Table, actual: pa.Table, *, ordered: bool = False) -> str | None:
    """The first difference, in words; None if there is none. Floats may differ by rounding.

    `ordered` compares row by row. To allow for ties, use a `Reference`.
    """
    found = mismatch(expected, actual, ordered=ordered)
    return str(found) if found else None


def mismatch(
    expected: pa.Table, actual: pa.Table, *, ordered: bool = False, tolerance: Tolerance = ROUNDING
) -> Mismatch | None:
    pair = _pair(expected, actual, tolerance)
    if isinstance(pair, Mismatch):
        return pair
    wanted, got = np.arange(len(expected)), np.arange(len(actual))
    if len(wanted) == len(got):
        same = _same_halves(pair.columns, len(wanted), tolerance)
        if same.all():
            return None
        if ordered:
            row = np.flatnonzero(~same)[:1]
            return pair.sampled(f"row {row[0] + 1} differs", row, row)
    missing, extra = pair.unpaired(np.zeros(len(wanted) + len(got), np.int64))
    if len(wanted) != len(got):
        return pair.sampled(f"expected {len(wanted)} rows, got {len(got)}", missing, extra)
    return (
        pair.sampled(f"{len(extra)} of {len(got)} rows differ", missing, extra)
        if len(extra)
        else None
    )


def mismatch_among_ties(
    candidates: pa.Table, runs: Array, actual: pa.Table, places: Array, tolerance: Tolerance
) -> Mismatch | None:
    """Each actual row must be one of the candidates that tie for its place, and no two the same.

    `runs` numbers the candidates' runs of ties, and `places` gives the run for each actual row.
    """
    pair = _pair(candidates, actual, tolerance)
    if isinstance(pair, Mismatch):
        return pair
    spare, extra = pair.unpaired(np.append(runs, places))
    if not len(extra):
        return None
    spare = spare[np.isin(runs[spare], places[extra])]
    return pair.sampled(f"row {extra[0] + 1} is wrong, or out of order", spare, extra)


@dataclass(frozen=True)
class _Pair:
    expected: pa.Table
    actual: pa.Table
    columns: Sequence[pa.Array]
    """The expected rows, and then the actual ones."""
    tolerance: Tolerance

    def unpaired(self, runs: Array) -> tuple[Array, Array]:
        """The expected and the actual rows that have no equal of their own in the same run."""
        split = len(self.expected)
        loose = [column for column in self.columns if has_floats(column.type)]
        exact = [column for column in self.columns if not has_floats(column.type)]
        groups = row_numbers([pa.array(runs), *exact], len(runs), EXACT)
        # Identical rows pair off first, so that rounding cannot part a row from its twin.
        numbers = row_numbers([pa.array(groups), *loose], len(runs), EXACT) if loose else groups
        rows = _without(np.arange(len(runs)), *_partners(numbers, [], split))
        if loose and 0 < (rest := int(np.searchsorted(rows, split))) < len(rows):
            loose = [column.take(rows) for column in loose]
            numbers = row_numbers([pa.array(groups[rows]), *loose], len(rows), self.tolerance)
            first, second = _partners(numbers, loose, rest)
            pairs = [column.take(np.append(first, second)) for column in loose]
            close = _same_halves(pairs, len(first), self.tolerance)
            rows = _without(rows, first[close], second[close])
        return rows[rows < split], rows[rows >= split] - split

    def sampled(self, summary: str, wanted: Array, got: Array) -> Mismatch:
        """Beside each actual row goes the expected one that has most in common with it."""
        wanted, likes = wanted[:_SEARCHED_ROWS], []
        for row in got[: min(_SAMPLE_ROWS, len(wanted))] + len(self.expected):
            both = np.append(wanted, np.full(len(wanted), row))
            shared = [
                _same_halves([c.take(both)], len(wanted), self.tolerance) for c in self.columns
            ]
            likes.append(wanted[place := np.sum(shared, axis=0).argmax()])
            wanted = np.delete(wanted, place)
        wanted = np.append(np.array(likes, np.int64), wanted)
        return Mismatch(summary, _spelled(self.expected, wanted), _spelled(self.actual, got))


def _pair(expected: pa.Table, actual: pa.Table, tolerance: Tolerance) -> _Pair | Mismatch:
    if expected.num_columns != actual.num_columns:
        return Mismatch(f"expected {expected.num_columns} columns, got {actual.num_columns}")
    columns = []
    for place, (wanted, got) in enumerate(zip(expected.columns, actual.columns, strict=True), 1):
        if (both := joined(plain(wanted), plain(got))) is None:
            return Mismatch(f"column {place} should be {wanted.type}, not {got.type}")
        columns.append(both)
    return _Pair(expected, actual, columns, tolerance)


def _same_halves(columns: Sequence[pa.Array], half: int, tolerance: Tolerance) -> Array:
    """For each row of the first half, whether the row at its place in the second equals it."""
    same = np.ones(half, np.bool_)
    for column in columns:
        first, second = column[:half], column[half:]
        if first.equals(second):
            continue
        if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
            numbers = row_numbers([column], len(column), tolerance)
            same &= numbers[:half] == numbers[half:]
        else:
            alike = pc.equal(first.is_null(), second.is_null())
            if not pa.types.is_floating(column.type):
                alike = pc.coalesce(pc.equal(first, second), alike)
            same &= alike.to_numpy(zero_copy_only=False)
        # A long chain of close floats shares a number, though its ends are not close.
        rows = np.flatnonzero(same)
        floats = (floats_in(each.take(rows)) for each in (first, second))
        for (wanted, holders), (got, _) in zip(*floats, strict=True):
            same[rows[holders[~tolerance.close(wanted, got)]]] = False
    return same


def _partners(numbers: Array, columns: Sequence[pa.Array], split: int) -> tuple[Array, Array]:
    """Pair the nth row with some number before `split` with the nth that has it after. Rows with
    one number are taken in the order of their floats."""
    size = int(numbers.max(initial=0)) + 1
    offered, asked = (np.bincount(side, minlength=size) for side in np.split(numbers, [split]))
    floats = (each for each in columns if pa.types.is_floating(each.type))
    keys = [each.to_numpy(zero_copy_only=False) for each in floats]
    is_crowded = keys and max(offered.max(), asked.max()) > 1
    order = np.lexsort([*reversed(keys), numbers]) if is_crowded else np.argsort(numbers)
    first, second = order[order < split], order[order >= split]
    number = numbers[second]
    rank = np.arange(len(second)) - (np.cumsum(asked) - asked)[number]
    found = rank < offered[number]
    return first[((np.cumsum(offered) - offered)[number] + rank)[found]], second[found]


def _without(rows: Array, *places: Array) -> Array:
    return np.delete(rows, np.concatenate(places))


def _spelled(table: pa.Table, rows: Array) -> tuple[str, ...]:
    return tuple(
        f"({', '.join(_spelling(column[row]) for column in table.columns)})"
        for row in rows[:_SAMPLE_ROWS].tolist()
    )


def _spelling(value: Any) -> str:
    if not value.is_valid:
        return "NULL"
    # Python has no date beyond the year 9999, and no nanoseconds.
    dated = pa.types.is_temporal(value.type) and not pa.types.is_interval(value.type)
    shown = value.cast(pa.string()) if dated else value
    try:
        item = shown.as_py()
    except OverflowError, ValueError:
        return "..."
    text = repr(item) if isinstance(item, str) and not dated else str(item)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
