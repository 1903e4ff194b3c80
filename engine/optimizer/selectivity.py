"""The share of a scan's rows that pass a filter: measured on a sample where that is fair."""

import math
from collections.abc import Sequence

from engine.catalog.analysis import Analysis, analysis_of
from engine.catalog.statistics import ColumnStatistics, column_statistics
from engine.columns.batch import Batch
from engine.columns.rows import all_rows
from engine.columns.vector import Numbers
from engine.errors import Error
from engine.functions.evaluate import select
from engine.plan.expr import Call, Column, Expr, Literal, columns_of, predicate
from engine.plan.logical import Scan
from engine.plan.table import Field
from engine.types import INTEGER

_GUESSES = {"=": 0.1, "in": 0.2, "like": 0.2, "is null": 0.1, "<>": 0.9}
_DEFAULT_GUESS = 0.25
_RANGE_TESTS = ("=", "<", "<=", ">", ">=")
_POINT = Column("point", INTEGER)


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
    """What ANALYZE knows of a column comes first. Columns that it knows count as independent."""
    fields: dict[Expr, Field] = dict(zip(scan.outputs, scan.fields, strict=True))
    analyzed: dict[Column, list[Expr]] = {}
    others = []
    for conjunct in conjuncts:
        column, *more = conjunct.columns
        if not more and analysis_of(scan.table, fields[column]):
            analyzed.setdefault(column, []).append(conjunct)
        else:
            others.append(conjunct)
    share = _measured_share(scan, others)
    for column, tests in analyzed.items():
        analysis = analysis_of(scan.table, fields[column])
        assert analysis is not None
        # Its shares are of the whole table, and the parts that these tests prune have none of them.
        whole = scan.table.whole
        left = whole.rows if whole is scan.table else whole.prune(tests, fields).rows
        share *= min(_analyzed_share(analysis, column, tests) * whole.rows / max(left, 1), 1)
    return share


def _analyzed_share(analysis: Analysis, column: Column, tests: list[Expr]) -> float:
    points = len(analysis.points)
    numbered = Batch(points, {column: analysis.points, _POINT: Numbers(INTEGER, all_rows(points))})
    try:
        passed = select(numbered, tests)[_POINT].values
    except Error:
        return math.prod(map(guess, tests))
    if listed := max(_values_listed(test, column) for test in tests):
        # A bucket stands for a range of values, so it says nothing of any one of them.
        passed = passed[passed < analysis.frequent]
        rare = max(listed - len(passed), 0)
        return float(analysis.shares[passed].sum()) + rare * analysis.rare_value_share
    return max(float(analysis.shares[passed].sum()), analysis.rare_value_share)


def _values_listed(test: Expr, column: Column) -> int:
    """If the test lets only certain values of the column pass, how many; else 0."""
    match test:
        case Call("=" | "in", (first, *items)) if first is column and not columns_of(items):
            return len(items)
        case Call("or", branches):
            counts = [_values_listed(branch, column) for branch in branches]
            return sum(counts) if all(counts) else 0
    return 0


def _measured_share(scan: Scan, conjuncts: Sequence[Expr]) -> float:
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


def share_within(
    scan: Scan, conjuncts: Sequence[Expr], key: Column, bounds: tuple[int, int]
) -> float:
    """How much likelier a row is to pass if its key is within `bounds`. A calendar has two
    centuries, and a filter picks one year of the five that the facts cover."""
    if statistics_of(scan, key).clustered:
        return 1.0
    low, high = (Literal(bound, key.type) for bound in bounds)
    within = [predicate(">=", key, low), predicate("<=", key, high)]
    both = _sample_share(scan, [*within, *conjuncts])
    return min(both / _sample_share(scan, within), 1) / _sample_share(scan, conjuncts)


def _sample_share(scan: Scan, conjuncts: Sequence[Expr]) -> float:
    statistics = {column: statistics_of(scan, column) for column in columns_of(conjuncts)}
    vectors = {column: each.whole for column, each in statistics.items() if each.whole is not None}
    if len(vectors) < len(statistics):
        vectors = {column: each.sample for column, each in statistics.items()}
    rows = min(map(len, vectors.values()))
    try:
        passed = select(Batch(rows, dict(vectors.items())), conjuncts).rows if rows else None
    except Error:
        passed = None
    return math.prod(map(guess, conjuncts)) if passed is None else max(passed, 0.3) / rows
