"""The share of a scan's rows that pass a filter: measured on a sample where that is fair."""

from __future__ import annotations

import math
from collections.abc import Sequence

from engine.catalog.statistics import ColumnStatistics, column_statistics
from engine.columns.batch import Batch
from engine.errors import Error
from engine.functions.evaluate import select
from engine.plan.expr import Call, Column, Expr, Literal, columns_of
from engine.plan.logical import Scan

_GUESSES = {"=": 0.1, "in": 0.2, "like": 0.2, "is null": 0.1, "<>": 0.9}
_DEFAULT_GUESS = 0.25
_RANGE_TESTS = ("=", "<", "<=", ">", ">=")


def guess(conjunct: Expr) -> float:
    match conjunct:
        case Call("not", (operand,)):
            return 1 - guess(operand)
        case Call("and", args):
            return math.prod(map(guess, args))
        case Call("or", args):
            return 1 - math.prod(1 - guess(arg) for arg in args)
        case Call(name):
            return _GUESSES.get(name, _DEFAULT_GUESS)
    return 0.5


def statistics_of(scan: Scan, column: Column) -> ColumnStatistics:
    return column_statistics(scan.table, scan.fields[scan.outputs.index(column)])


def scan_selectivity(scan: Scan, conjuncts: Sequence[Expr]) -> float:
    ranges: dict[Column, list[tuple[str, int]]] = {}
    sampled = []
    for conjunct in conjuncts:
        match conjunct:
            case Call(name, (Column() as column, Literal(int(value)))) if (
                name in _RANGE_TESTS and statistics_of(scan, column).clustered
            ):
                ranges.setdefault(column, []).append((name, value))
            case _:
                sampled.append(conjunct)
    shares = (_range_share(statistics_of(scan, column), tests) for column, tests in ranges.items())
    return math.prod(shares) * (_sample_share(scan, sampled) if sampled else 1)


def _range_share(statistics: ColumnStatistics, tests: list[tuple[str, int]]) -> float:
    assert statistics.bounds is not None
    least, most = statistics.bounds
    low = max([least, *(value for name, value in tests if name in ("=", ">", ">="))])
    high = min([most, *(value for name, value in tests if name in ("=", "<", "<="))])
    return max((high - low + 1) / (most - least + 1), 1 / statistics.distinct)


def _sample_share(scan: Scan, conjuncts: list[Expr]) -> float:
    statistics = {column: statistics_of(scan, column) for column in columns_of(conjuncts)}
    rows = min(len(each.sample) for each in statistics.values())
    if not rows:
        return math.prod(map(guess, conjuncts))
    sample = Batch(rows, {column: each.sample for column, each in statistics.items()})
    try:
        passed = select(sample, conjuncts).rows
    except Error:
        return math.prod(map(guess, conjuncts))
    return max(passed, 0.3) / rows
