"""How many rows a relation has, and how many different values a column takes."""

from __future__ import annotations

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


class Estimator:
    """Estimates for the nodes of one query. Ask for a node's rows before its columns."""

    def __init__(self, partitions: int) -> None:
        self._partitions = partitions
        self._rows: dict[Rel, float] = {}
        self._origins: dict[Column, Rel] = {}
        self._domains: dict[Column, float] = {}

    def rows(self, rel: Rel) -> float:
        if isinstance(rel, RelSubset):
            rel = rel.set.original
        if (rows := self._rows.get(rel)) is None:
            inputs = [self.rows(input) for input in rel.inputs]
            for column in rel.defines:
                self._origins.setdefault(column, rel)
            rows = self._rows[rel] = min(max(self._estimate(rel, inputs), 1.0), 1e30)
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
            self._domains[expr] = self._column_domain(expr)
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

    def _estimate(self, rel: Rel, inputs: list[float]) -> float:
        match rel:
            case Scan():
                return rel.table.rows
            case Values():
                return len(rel.rows)
            case Filter():
                return inputs[0] * self.selectivity(rel.conjuncts)
            case Join():
                return self.join_rows(rel.kind, *inputs, self.selectivity(rel.conjuncts))  # type: ignore[call-arg]
            case AggPrel(phase=Phase.PARTIAL):
                return min(inputs[0], self.groups(inputs[0], rel.keys) * self._partitions)
            case Aggregate():
                return self.groups(inputs[0], rel.keys)
            case Limit() | LimitPrel():
                return min(inputs[0] - rel.offset, math.inf if rel.fetch is None else rel.fetch)
            case TopNPrel():
                return min(inputs[0], rel.count * self._partitions)
        return sum(inputs)

    def _column_domain(self, column: Column) -> float:
        match origin := self._origins.get(column):
            case Scan():
                return statistics_of(origin, column).distinct
            case Project():
                return self.domain(dict(origin.items)[column])
            case UnionAll():
                place = origin.outputs.index(column)
                return max(self.domain(source[place]) for source in origin.sources)
        return self.rows(origin) if origin else 1.0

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


def equated(conjunct: Expr) -> tuple[Expr, Expr] | None:
    """The two sides of an equality."""
    if isinstance(conjunct, Call) and conjunct.name in ("=", NOT_DISTINCT):
        return conjunct.args[0], conjunct.args[1]
    return None
