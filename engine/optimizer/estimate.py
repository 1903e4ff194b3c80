"""How many rows a relation has, and how many different values a column takes."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from engine.catalog.statistics import distinct_values
from engine.optimizer.selectivity import guess, scan_selectivity, share_within, statistics_of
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
from engine.plan.physical import AggPrel, FirstDistinctPrel, LimitPrel, Phase, TopNPrel
from engine.plan.rel import Alternatives, Rel
from engine.plan.table import Field, Table
from engine.settings.definition import Settings
from engine.settings.planner import JOIN_ROW_FACTOR, USE_STATISTICS

_LEAST_ANTI_SHARE = 0.1
_UNMATCHED_SHARE = 0.5
_SELDOM = 0.05
_UNKNOWN_ROWS = 1000.0
# Other functions tend to merge values.
_KEEPING_APART = (
    "cast",
    "+",
    "-",
    "*",
    "coalesce",
    "lower",
    "upper",
    "trim",
    "||",
    "concat",
    "concat_ws",
    "md5",
    "hash",
    "row",
    "struct_pack",
    "list_value",
)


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
        self._filters: dict[Rel | None, Filter] = {}
        """By scan, the filter directly above it."""
        self._key_factors: dict[tuple[Expr, Expr], float] = {}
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
            if isinstance(expr, Call) and expr.name in _KEEPING_APART:
                return min(distinct, math.prod(map(self.domain, expr.args)))
            return math.sqrt(distinct)
        if expr not in self._domains:
            origin = self._origins.get(expr)
            self._domains[expr] = domain_of(origin, expr, self) if origin else 1.0
        return self._domains[expr]

    def groups(self, rows: float, keys: Sequence[Column]) -> float:
        """Keys tend to go together, so many of them seldom make each row a group of its own."""
        fewest = min(rows, max(map(self._values_left, keys), default=1))
        return min(self.combinations(keys), math.cbrt(rows * rows * fewest))

    def combinations(self, keys: Iterable[Column]) -> float:
        """The most groups that some keys can make."""
        return self._combinations(keys, filtered=True)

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

    def selectivity(self, conjuncts: Iterable[Expr], at_scan: bool = False) -> float:
        """The share of rows, or of pairs of rows, that pass."""
        share = 1.0
        by_scan: dict[Scan, list[Expr]] = defaultdict(list)
        equalities: list[tuple[Expr, Expr]] = []
        for conjunct in conjuncts:
            origin = self._origin(conjunct)
            if is_call(conjunct, "is null") and not at_scan:
                # This far from the scan, it most likely looks for rows that an outer join pads.
                share *= _UNMATCHED_SHARE
            elif isinstance(origin, Scan):
                by_scan[origin].append(conjunct)
            elif (sides := equated(conjunct)) and sides[0].columns and sides[1].columns:
                equalities.append(sides)
            else:
                share *= guess(conjunct)
        shares = (self._scan_share(scan, tuple(each)) for scan, each in by_scan.items())
        return share * math.prod(shares) * self.equality_selectivity(equalities)

    def equality_selectivity(self, pairs: Iterable[tuple[Expr, Expr]]) -> float:
        domains: dict[frozenset[Rel | None], list[float]] = defaultdict(list)
        share = 1.0
        for left, right in pairs:
            share *= self._key_factor(left, right) * self._key_factor(right, left)
            between = frozenset((self._source(left), self._source(right)))
            domains[between].append(max(self.domain(left), self.domain(right)))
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
        if isinstance(rel, Filter) and isinstance(rel.input, Scan):
            if rel.uses and rel.uses <= rel.input.column_set:
                self._filters.setdefault(self._origins[rel.input.outputs[0]], rel)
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

    def _key_factor(self, key: Expr, other: Expr) -> float:
        """What it does to a join that `other` takes only a narrow range of a filtered key."""
        if (key, other) not in self._key_factors:
            scan, partner, factor = self._origin(key), self._origin(other), 1.0
            if (
                self.settings[USE_STATISTICS]
                and (isinstance(key, Column) and isinstance(other, Column))
                and (isinstance(scan, Scan) and isinstance(partner, Scan) and scan in self._filters)
                and (wide := statistics_of(scan, key).bounds)
                and (narrow := statistics_of(partner, other).bounds)
                and narrow[1] - narrow[0] < (wide[1] - wide[0]) / 2
            ):
                tests = [each for each in self._filters[scan].conjuncts if each.columns]
                factor = share_within(scan, tests, key, narrow)
            self._key_factors[key, other] = factor
        return self._key_factors[key, other]

    def _values_left(self, column: Column) -> float:
        """The values of a column that its table's filter lets through."""
        scan = self._origin(column)
        if not isinstance(scan, Scan) or scan not in self._filters:
            return self.domain(column)
        tests = tuple(each for each in self._filters[scan].conjuncts if each.columns == {column})
        return max(self.domain(column) * (self._scan_share(scan, tests) if tests else 1), 1)

    def _combinations(self, columns: Iterable[Column], filtered: bool = False) -> float:
        by_origin: dict[Rel | None, list[float]] = defaultdict(list)
        for column in columns:
            values = self._values_left(column) if filtered else self.domain(column)
            by_origin[self._source(column)].append(values)
        sizes = []
        for origin, each in by_origin.items():
            source = self._filters.get(origin, origin) if filtered else origin
            # Sorted, so that rounding does not depend on the order of a set.
            sizes.append(min(math.prod(sorted(each)), self.rows(source) if source else math.inf))
        return math.prod(sorted(sizes))

    def _source(self, expr: Expr) -> Rel | None:
        """As `_origin`, and it looks through projections."""
        origin = self._origin(expr)
        if isinstance(origin, Project) and isinstance(expr, Column):
            return self._source(dict(origin.items)[expr]) or origin
        return origin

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
    below = filter.input
    while isinstance(below, Project | Filter | RelSubset):
        below = below.set.original if isinstance(below, RelSubset) else below.input
    at_scan = isinstance(below, Scan)
    return estimator.rows(filter.input) * estimator.selectivity(filter.conjuncts, at_scan)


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


@rows_of.register
def _(first: FirstDistinctPrel, estimator: Estimator) -> float:
    groups = estimator.groups(estimator.rows(first.input), first.keys)
    tasks = estimator.partitions if first.traits.distribution.is_partitioned else 1
    return min(groups, first.count) * tasks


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
