"""Compare two answers to a query, without a loop over their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from engine.validate.values import EXACT, Array, Tolerance, floats_in, joined, plain, row_numbers

ROUNDING = Tolerance()

_SAMPLE_ROWS = 3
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
        same = pair.same(wanted, got)
        if same.all():
            return None
        if ordered:
            return pair.sampled(f"row {same.argmin() + 1} differs", wanted[~same], got[~same])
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

    def same(self, wanted: Array, got: Array) -> Array:
        """For each expected row in `wanted`, whether the actual row in `got` equals it."""
        same = np.ones(len(wanted), np.bool_)
        for column in self.columns:
            both = column.take(np.append(wanted, got + len(self.expected)))
            if not both[: len(wanted)].equals(both[len(wanted) :]):
                same &= _same_halves(both, self.tolerance)
        return same

    def unpaired(self, runs: Array) -> tuple[Array, Array]:
        """The expected and the actual rows that have no equal of their own in the same run."""
        wanted, got = np.arange(len(self.expected)), np.arange(len(self.actual))
        # Identical rows pair off first, so that rounding cannot part a row from its twin.
        for tolerance in (EXACT, self.tolerance):
            if not len(wanted) or not len(got):
                break
            rows = np.append(wanted, got + len(self.expected))
            columns = [column.take(rows) for column in (pa.array(runs), *self.columns)]
            numbers = row_numbers(columns, len(rows), tolerance)
            floats = [c for c in columns if pa.types.is_floating(c.type) and tolerance != EXACT]
            first, second = _partners(numbers, floats, len(wanted))
            if tolerance != EXACT:
                close = self.same(wanted[first], got[second])
                first, second = first[close], second[close]
            wanted, got = np.delete(wanted, first), np.delete(got, second)
        return wanted, got

    def sampled(self, summary: str, wanted: Array, got: Array) -> Mismatch:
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


def _same_halves(both: pa.Array, tolerance: Tolerance) -> Array:
    half = len(both) // 2
    numbers = row_numbers([both], len(both), tolerance)
    same: Array = numbers[:half] == numbers[half:]
    # A long chain of close floats shares a number, though its ends are not close.
    rows = np.flatnonzero(same)
    halves = (floats_in(both.take(rows + start)) for start in (0, half))
    for (first, holders), (second, _) in zip(*halves, strict=True):
        same[rows[holders[~tolerance.close(first, second)]]] = False
    return same


def _partners(numbers: Array, floats: Sequence[pa.Array], split: int) -> tuple[Array, Array]:
    """Pair the nth row with some number before `split` with the nth that has it after."""
    keys = [*(column.to_numpy(zero_copy_only=False) for column in reversed(floats)), numbers]
    order = np.lexsort(keys) if floats else np.argsort(numbers)
    first, second = order[order < split], order[order >= split]
    size = int(numbers.max()) + 1
    offered, asked = (np.bincount(numbers[side], minlength=size) for side in (first, second))
    number = numbers[second]
    rank = np.arange(len(second)) - (np.cumsum(asked) - asked)[number]
    found = rank < offered[number]
    return first[((np.cumsum(offered) - offered)[number] + rank)[found]], second[found] - split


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
    except (OverflowError, ValueError):
        return "..."
    text = repr(item) if isinstance(item, str) and not dated else str(item)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
