"""How many rows a relation has, and how many different values a column takes."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from engine.optimizer.selectivity import guess, scan_selectivity, statistics_of
from engine.optimizer.volcano.memo import RelSubset
from engine.plan.expr import NOT_DISTINCT, Call, Column, Expr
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
from engine.plan.rel import Rel

_LEAST_ANTI_SHARE = 0.1
_UNKNOWN_ROWS = 1000.0


class Estimator:
    """Estimates for the nodes of one query. Ask for a node's rows before its columns."""

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions
        self._rows: dict[Rel, float] = {}
        self._origins: dict[Column, Rel] = {}
        self._domains: dict[Column, float] = {}

    def rows(self, rel: Rel) -> float:
        if isinstance(rel, RelSubset):
            rel = rel.set.original
        if (rows := self._rows.get(rel)) is None:
            for input in rel.inputs:
                self.rows(input)
            for column in rel.defines:
                self._origins.setdefault(column, rel)
            rows = self._rows[rel] = min(max(rows_of(rel, self), 1.0), 1e30)
        return rows

    def domain(self, expr: Expr) -> float:
        """How many values `expr` takes before any filter."""
        if not isinstance(expr, Column):
            distinct = self._combinations(expr.columns)
            # A function tends to merge values; a cast or a sum does not.
            keeps_apart = isinstance(expr, Call) and expr.name in (
                "cast",
                "+",
                "-",
                "*",
                "coalesce",
            )
            return distinct if keeps_apart else math.sqrt(distinct)
        if expr not in self._domains:
            origin = self._origins.get(expr)
            self._domains[expr] = domain_of(origin, expr, self) if origin else 1.0
        return self._domains[expr]

    def groups(self, rows: float, keys: Iterable[Column]) -> float:
        return min(rows, self._combinations(keys))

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
        shares = (scan_selectivity(scan, each) for scan, each in by_scan.items())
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
        matches = right * selectivity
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
    return min(taken, groups * estimator.partitions) if is_partial else groups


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
    return statistics_of(scan, column).distinct


@domain_of.register
def _(project: Project, column: Column, estimator: Estimator) -> float:
    return estimator.domain(dict(project.items)[column])


@domain_of.register
def _(union: UnionAll, column: Column, estimator: Estimator) -> float:
    place = union.outputs.index(column)
    return max(estimator.domain(source[place]) for source in union.sources)


def equated(conjunct: Expr) -> tuple[Expr, Expr] | None:
    """The two sides of an equality."""
    if isinstance(conjunct, Call) and conjunct.name in ("=", NOT_DISTINCT):
        return conjunct.args[0], conjunct.args[1]
    return None
