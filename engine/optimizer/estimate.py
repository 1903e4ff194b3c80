"""How many rows a relation has, and how many different values a column takes."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from engine.catalog.statistics import distinct_values
from engine.optimizer.selectivity import guess, scan_selectivity, statistics_of
from engine.optimizer.volcano.memo import RelSubset
from engine.plan.expr import NOT_DISTINCT, Call, Column, Expr, is_call
from engine.plan.logical import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Limit,
    Project,
    Scan,
    UnionAll,
    Values,
)
from engine.plan.physical import AggPrel, LimitPrel, Phase, TopNPrel
from engine.plan.rel import Alternatives, Rel
from engine.plan.table import Field, Table
from engine.settings.definition import Settings
from engine.settings.planner import JOIN_ROW_FACTOR, USE_STATISTICS

_LEAST_ANTI_SHARE = 0.1
_SELDOM = 0.05
_UNKNOWN_ROWS = 1000.0


class StatisticsProvider:
    """Override what you know better than Tephra. None leaves a question to the next provider."""

    def rows(self, rel: Rel) -> float | None:
        """The rows of a logical node."""
        return None

    def distinct(self, table: Table, field: Field) -> float | None:
        return None

    def selectivity(self, table: Table, conjuncts: Sequence[Expr]) -> float | None:
        """The share of a table's rows that pass a filter."""
        return None


class Estimator:
    """Estimates for the nodes of one query. Ask for a node's rows before its columns."""

    def __init__(
        self, partitions: int, settings: Settings, providers: Sequence[StatisticsProvider] = ()
    ) -> None:
        self.partitions, self.settings, self.providers = partitions, settings, providers
        self._shares: dict[tuple[Expr, ...], float] = {}
        self._rows: dict[Rel, float] = {}
        self._origins: dict[Column, Rel] = {}
        self._padded: set[Column] = set()
        self._domains: dict[Column, float] = {}

    def rows(self, rel: Rel) -> float:
        if (rows := self._rows.get(rel)) is None:
            rows = self.rows(rel.set.original) if isinstance(rel, RelSubset) else self._count(rel)
            self._rows[rel] = rows
        return rows

    def domain(self, expr: Expr) -> float:
        """How many values `expr` takes before any filter."""
        if not isinstance(expr, Column):
            distinct = self._combinations(expr.columns)
            # A function tends to merge values; a cast or a sum does not.
            keeps_apart = is_call(expr, "cast", "+", "-", "*", "coalesce")
            return distinct if keeps_apart else math.sqrt(distinct)
        if expr not in self._domains:
            origin = self._origins.get(expr)
            self._domains[expr] = domain_of(origin, expr, self) if origin else 1.0
        return self._domains[expr]

    def groups(self, rows: float, keys: Iterable[Column]) -> float:
        return min(rows, self._combinations(keys))

    def is_clustered(self, column: Column) -> bool:
        """Whether its table stores equal values together, so that one task reads all of them."""
        origin = self._origins.get(column)
        if not (isinstance(origin, Scan) and self.settings[USE_STATISTICS]):
            return False
        return statistics_of(origin, column).clustered

    def is_seldom_null(self, column: Column) -> bool:
        """False if that is not known."""
        origin = self._origins.get(column)
        if not isinstance(origin, Scan) or column in self._padded:
            return False
        nulls = origin.table.null_count(origin.fields[origin.outputs.index(column)])
        return nulls is not None and nulls <= _SELDOM * origin.table.rows

    def selectivity(self, conjuncts: Iterable[Expr]) -> float:
        """The share of rows, or of pairs of rows, that pass."""
        share = 1.0
        by_scan: dict[Scan, list[Expr]] = defaultdict(list)
        equalities: list[tuple[Expr, Expr]] = []
        for conjunct in conjuncts:
            origin = self._origin(conjunct)
            if isinstance(origin, Scan):
                by_scan[origin].append(conjunct)
            elif (sides := equated(conjunct)) and sides[0].columns and sides[1].columns:
                equalities.append(sides)
            else:
                share *= guess(conjunct)
        shares = (self._scan_share(scan, tuple(each)) for scan, each in by_scan.items())
        return share * math.prod(shares) * self.equality_selectivity(equalities)

    def equality_selectivity(self, pairs: Iterable[tuple[Expr, Expr]]) -> float:
        domains: dict[frozenset[Rel | None], list[float]] = defaultdict(list)
        for left, right in pairs:
            between = frozenset((self._origin(left), self._origin(right)))
            domains[between].append(max(self.domain(left), self.domain(right)))
        share = 1.0
        for between, each in domains.items():
            # Several equalities between two tables are one compound key, of the smaller table.
            key_rows = min(self.rows(origin) if origin else math.inf for origin in between)
            share /= max(*each, min(math.prod(each), key_rows))
        return share

    def table_rows(self, expr: Expr) -> float:
        """The size of the relation that defines what `expr` reads."""
        origin = self._origin(expr)
        return self.rows(origin) if origin else 0.0

    def join_rows(self, kind: JoinKind, left: float, right: float, selectivity: float) -> float:
        matches = right * selectivity * self.settings[JOIN_ROW_FACTOR]
        match kind:
            case JoinKind.INNER:
                return left * matches
            case JoinKind.LEFT:
                return left * max(matches, 1)
            case JoinKind.RIGHT:
                return max(left * matches, right)
            case JoinKind.FULL:
                return max(left * matches, left, right)
            case JoinKind.SEMI:
                return left * min(matches, 1)
            case JoinKind.ANTI:
                return left * max(1 - matches, _LEAST_ANTI_SHARE)
        return left

    def _count(self, rel: Rel) -> float:
        for input in rel.inputs:
            self.rows(input)
        for column in rel.defines:
            self._origins.setdefault(column, rel)
        if isinstance(rel, Join) and rel.kind.emits_pairs:
            self._padded.update(rel.right.columns if rel.kind.keeps_unmatched_left else ())
            self._padded.update(rel.left.columns if rel.kind.keeps_unmatched_right else ())
        rows = _first_answer(provider.rows(rel) for provider in self.providers)
        return min(max(rows_of(rel, self) if rows is None else rows, 1.0), 1e30)

    def _scan_share(self, scan: Scan, conjuncts: tuple[Expr, ...]) -> float:
        if (share := self._shares.get(conjuncts)) is None:
            share = _first_answer(p.selectivity(scan.table, conjuncts) for p in self.providers)
            if share is None and self.settings[USE_STATISTICS]:
                share = scan_selectivity(scan, conjuncts)
            elif share is None:
                share = math.prod(map(guess, conjuncts))
            self._shares[conjuncts] = share
        return share

    def _combinations(self, columns: Iterable[Column]) -> float:
        by_origin: dict[Rel | None, list[float]] = defaultdict(list)
        for column in columns:
            by_origin[self._origin(column)].append(self.domain(column))
        # Sorted, so that rounding does not depend on the order of a set.
        sizes = (
            min(math.prod(sorted(each)), self.rows(origin) if origin else math.inf)
            for origin, each in by_origin.items()
        )
        return math.prod(sorted(sizes))

    def _origin(self, expr: Expr) -> Rel | None:
        """The one node that defines all that `expr` reads."""
        if isinstance(expr, Column):
            return self._origins.get(expr)
        origins: Sequence[Rel | None] = list({self._origins.get(c) for c in expr.columns})
        return origins[0] if len(origins) == 1 else None


@functools.singledispatch
def rows_of(rel: Rel, estimator: Estimator) -> float:
    """The rows of one node. By default, those of its inputs together."""
    return sum(map(estimator.rows, rel.inputs)) if rel.inputs else _UNKNOWN_ROWS


@rows_of.register
def _(alternatives: Alternatives, estimator: Estimator) -> float:
    return estimator.rows(alternatives.choices[0])


@rows_of.register
def _(scan: Scan, estimator: Estimator) -> float:
    return scan.table.rows


@rows_of.register
def _(values: Values, estimator: Estimator) -> float:
    return len(values.rows)


@rows_of.register
def _(filter: Filter, estimator: Estimator) -> float:
    return estimator.rows(filter.input) * estimator.selectivity(filter.conjuncts)


@rows_of.register
def _(join: Join, estimator: Estimator) -> float:
    left, right = map(estimator.rows, join.inputs)
    return estimator.join_rows(join.kind, left, right, estimator.selectivity(join.conjuncts))


@rows_of.register
def _(aggregate: Aggregate, estimator: Estimator) -> float:
    taken = estimator.rows(aggregate.input)
    groups = estimator.groups(taken, aggregate.keys)
    is_partial = isinstance(aggregate, AggPrel) and aggregate.phase is Phase.PARTIAL
    if is_partial and not any(map(estimator.is_clustered, aggregate.keys)):
        return min(taken, groups * estimator.partitions)
    return groups


@rows_of.register
def _(limit: Limit | LimitPrel, estimator: Estimator) -> float:
    left = estimator.rows(limit.input) - limit.offset
    return left if limit.fetch is None else min(left, limit.fetch)


@rows_of.register
def _(top: TopNPrel, estimator: Estimator) -> float:
    return min(estimator.rows(top.input), top.count * estimator.partitions)


@functools.singledispatch
def domain_of(origin: Rel, column: Column, estimator: Estimator) -> float:
    """How many values a column takes in the node that defines it. By default, one for each row."""
    return estimator.rows(origin)


@domain_of.register
def _(scan: Scan, column: Column, estimator: Estimator) -> float:
    table, field = scan.table, scan.fields[scan.outputs.index(column)]
    distinct = _first_answer(provider.distinct(table, field) for provider in estimator.providers)
    if distinct is None:
        distinct = distinct_values(table, field, may_read=estimator.settings[USE_STATISTICS])
    return max(distinct, 1.0)


@domain_of.register
def _(aggregate: Aggregate, column: Column, estimator: Estimator) -> float:
    groups = estimator.rows(aggregate)
    if aggregate.calls[aggregate.defines.index(column)].name != "count":
        return groups
    # To have the sizes 1 to n, groups need n (n + 1) / 2 rows.
    return min(groups, math.sqrt(2 * estimator.rows(aggregate.input)))


@domain_of.register
def _(project: Project, column: Column, estimator: Estimator) -> float:
    return estimator.domain(dict(project.items)[column])


@domain_of.register
def _(union: UnionAll, column: Column, estimator: Estimator) -> float:
    place = union.outputs.index(column)
    return max(estimator.domain(source[place]) for source in union.sources)


def _first_answer(answers: Iterable[float | None]) -> float | None:
    return next((answer for answer in answers if answer is not None), None)


def equated(conjunct: Expr) -> tuple[Expr, Expr] | None:
    """The two sides of an equality."""
    if isinstance(conjunct, Call) and conjunct.name in ("=", NOT_DISTINCT):
        return conjunct.args[0], conjunct.args[1]
    return None
