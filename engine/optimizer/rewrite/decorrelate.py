"""Turn dependent joins into plain ones, after Neumann and Kemper's "Unnesting Arbitrary Queries".

A subquery is evaluated for all values of its outer columns at once. A relation of those values,
the domain, is pushed down until nothing below reads an outer column; the values then travel up as
ordinary columns, and the join matches on them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from engine import types
from engine.functions.aggregates import value_over_no_rows
from engine.functions.registry import is_volatile
from engine.optimizer.rewrite.share import is_repeatable
from engine.plan.expr import (
    NOT_DISTINCT,
    AggregateCall,
    Call,
    Column,
    Expr,
    Literal,
    columns_of,
    predicate,
    substitute,
)
from engine.plan.logical import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Limit,
    Project,
    UnionAll,
    as_columns,
    duplicate,
    extend,
    filtered,
    one_row,
    replace_columns,
)
from engine.plan.multiply import Repeat, Unnest
from engine.plan.rel import Rel
from engine.plan.sharing import (
    RecursiveUnion,
    Share,
    WorkTable,
    is_self_contained,
    work_tables_read,
)
from engine.plan.window import Window, WindowCall

_MOST_ROWS = types.BIGINT.limits[1]


def decorrelate(rel: Rel) -> Rel:
    """Outer subqueries go first, so that no domain itself depends on an outer column."""
    # Holding on to each finished node keeps its id from being used again.
    finished: dict[int, Rel] = {}

    def visit(rel: Rel) -> Rel:
        if id(rel) in finished:
            return rel
        if isinstance(rel, Join) and _is_dependent(rel):
            return visit(_unnest(rel.replace(left=visit(rel.left))))
        rel = rel.with_inputs([visit(input) for input in rel.inputs])
        return finished.setdefault(id(rel), rel)

    return visit(rel)


def _is_dependent(join: Join) -> bool:
    return not join.right.outer_columns.isdisjoint(join.left.column_set)


def _unnest(join: Join) -> Rel:
    left, right = join.left, join.right
    outer = tuple(column for column in left.columns if column in right.outer_columns)
    if not outer:
        return join
    if join.kind is JoinKind.INNER and (grafted := _grafted(right, left)):
        return filtered(grafted, join.conjuncts)
    pushdown = _Pushdown(left, outer)
    if join.kind in (JoinKind.SINGLE, JoinKind.INNER, JoinKind.LEFT) and not join.conjuncts:
        if isinstance(right, Project) and _has_one_row(right):
            return extend(_unnest(Join(left, right.input, JoinKind.INNER)), right.items)
        if isinstance(right, Aggregate) and not right.keys:
            grouped = pushdown.push(right.input)
            return pushdown.aggregate_onto(_Pushed(pushdown.source, outer), right, grouped)
    rest, conjuncts = _hoist(right, frozenset(outer))
    if rest.outer_columns.isdisjoint(outer):
        return join.replace(right=rest, conjuncts=(*join.conjuncts, *conjuncts))
    pushed = pushdown.push(right)
    conjuncts = [*join.conjuncts, *pushdown.matching(outer, pushed.values)]
    return Join(pushdown.source, pushed.rel, join.kind, tuple(conjuncts), join.mark)


def _grafted(subquery: Rel, rows: Rel) -> Rel | None:
    """A subquery that works row by row on no table can work on the outer rows themselves."""
    if subquery == one_row():
        return rows
    if not isinstance(subquery, Project | Filter | Repeat | Unnest):
        return None
    if (input := _grafted(subquery.input, rows)) is None:
        return None
    if isinstance(subquery, Project):
        return Project(input, (*((column, column) for column in rows.columns), *subquery.items))
    return subquery.with_inputs([input])


def _has_one_row(rel: Rel) -> bool:
    if isinstance(rel, Project):
        return _has_one_row(rel.input)
    return (isinstance(rel, Aggregate) and not rel.keys) or rel == one_row()


def _hoist(rel: Rel, outer: frozenset[Column]) -> tuple[Rel, list[Expr]]:
    """Take out the correlated conjuncts that could as well be tested above `rel`."""
    if rel.outer_columns.isdisjoint(outer):
        return rel, []
    match rel:
        case Filter():
            input, hoisted = _hoist(rel.input, outer)
            hoisted += [each for each in rel.conjuncts if each.columns & outer]
            return filtered(input, (each for each in rel.conjuncts if each not in hoisted)), hoisted
        case Project():
            input, hoisted = _hoist(rel.input, outer)
            read = columns_of(hoisted) - rel.column_set
            passed = tuple((column, column) for column in input.columns if column in read)
            return Project(input, rel.items + passed), hoisted
        case Join(kind=JoinKind.INNER):
            (left, from_left), (right, from_right) = (_hoist(side, outer) for side in rel.inputs)
            own = [each for each in rel.conjuncts if each.columns & outer]
            rest = tuple(each for each in rel.conjuncts if each not in own)
            return Join(left, right, rel.kind, rest), from_left + from_right + own
        case Join() if not rel.kind.keeps_unmatched_right:
            left, hoisted = _hoist(rel.left, outer)
            return rel.replace(left=left), hoisted
    return rel, []


class _Pushed(NamedTuple):
    """A subquery's rows for every outer value, and the columns that say for which."""

    rel: Rel
    values: tuple[Column, ...]


class _Pushdown:
    def __init__(self, source: Rel, outer: tuple[Column, ...]) -> None:
        self.source, self._outer = source, outer
        """The outer rows. If two runs of them might differ, taking a domain makes them a share."""
        self._work_tables: set[int] = set()
        self._uses_domain = False

    def push(self, rel: Rel) -> _Pushed:
        if not self._is_correlated(rel):
            domain, values = self._domain()
            return _Pushed(Join(rel, domain, JoinKind.INNER), values)
        match rel:
            case WorkTable():
                values = self._fresh()
                return _Pushed(WorkTable(rel.id, rel.outputs + values), values)
            case Filter():
                return self._by_equalities(rel) or self._through(rel)
            case Project():
                project, values = self._through(rel)
                assert isinstance(project, Project)
                passed = tuple((each, each) for each in values if each not in project.column_set)
                return _Pushed(Project(project.input, project.items + passed), values)
            case Aggregate() if rel.keys:
                input, values = self.push(rel.input)
                return _Pushed(Aggregate(input, (*rel.keys, *values), rel.calls), values)
            case Aggregate():
                every = self._domain()
                return _Pushed(self.aggregate_onto(every, rel, self.push(rel.input)), every.values)
            case Join():
                return self._join(rel)
            case UnionAll() | RecursiveUnion():
                return self._union(rel)
            case Window():
                input, values = self.push(rel.input)
                return _Pushed(rel.replace(input=input, partition=rel.partition + values), values)
            case Limit():
                return self._limit(rel)
        return self._through(rel)

    def aggregate_onto(self, target: _Pushed, aggregate: Aggregate, source: _Pushed) -> Rel:
        """Give each row of `target` its result of an aggregate without keys over `source`.

        Such an aggregate has a row even where its input has none, and there COUNT is 0, not NULL.
        """
        (rel, values), (input, keys) = target, source
        calls, repairs = [], []
        for call in aggregate.calls:
            empty = Literal(value_over_no_rows(call).item(0), call.output.type)
            calls.append(call if empty.value is None else call.replace(output=call.output.fresh()))
            repairs.append((call.output, Call("coalesce", (calls[-1].output, empty), empty.type)))
        grouped = Aggregate(input, keys, tuple(calls))
        return extend(Join(rel, grouped, JoinKind.LEFT, self.matching(values, keys)), repairs)

    def matching(self, left: tuple[Column, ...], right: tuple[Column, ...]) -> tuple[Expr, ...]:
        # NULL is a value of the domain like any other. An equality never lets it through.
        name = NOT_DISTINCT if self._uses_domain else "="
        return tuple(predicate(name, *pair) for pair in zip(left, right, strict=True))

    def _through(self, rel: Rel) -> _Pushed:
        input, values = self.push(rel.inputs[0])
        return _Pushed(self._localised(rel.with_inputs([input]), values), values)

    def _union(self, union: UnionAll | RecursiveUnion) -> _Pushed:
        if isinstance(union, RecursiveUnion):
            self._work_tables.add(union.id)
            self._uses_domain = True
        branches, values = [self.push(branch) for branch in union.branches], self._fresh()
        wider = union.replace(
            branches=tuple(branch.rel for branch in branches),
            sources=tuple(s + b.values for s, b in zip(union.sources, branches, strict=True)),
            outputs=union.outputs + values,
        )
        return _Pushed(wider, values)

    def _limit(self, limit: Limit) -> _Pushed:
        input, values = self.push(limit.input)
        number = Column("$row", types.BIGINT)
        call = WindowCall(AggregateCall(number, "row_number", ()))
        last = None if limit.fetch is None else min(limit.offset + limit.fetch, _MOST_ROWS)
        tests = [predicate(">", number, Literal(limit.offset, types.BIGINT))] * bool(limit.offset)
        tests += [] if last is None else [predicate("<=", number, Literal(last, types.BIGINT))]
        return _Pushed(filtered(Window(input, values, limit.order, (call,)), tests), values)

    def _by_equalities(self, filter: Filter) -> _Pushed | None:
        """If each outer column is equated with something inside, that stands in for the domain."""
        rest, conjuncts = _hoist(filter, frozenset(self._outer))
        found = {
            outer: (inner, by) for by in conjuncts for outer, inner in self._equations(by, rest)
        }
        if self._is_correlated(rest) or len(found) < len(self._outer):
            return None
        values = self._fresh()
        rest = extend(rest, ((v, found[o][0]) for v, o in zip(values, self._outer, strict=True)))
        used = [by for _, by in found.values()]
        tests = [each for each in conjuncts if each not in used]
        tests += [predicate("not", predicate("is null", value)) for value in values]
        return _Pushed(self._localised(Filter(rest, tuple(tests)), values), values)

    def _equations(self, conjunct: Expr, inside: Rel) -> Iterator[tuple[Expr, Expr]]:
        if isinstance(conjunct, Call) and conjunct.name == "=" and not is_volatile(conjunct):
            for outer, inner in (conjunct.args, conjunct.args[::-1]):
                if outer in self._outer and inner.columns <= inside.column_set:
                    if inner.type is outer.type and not inner.type.is_float:
                        yield outer, inner

    def _join(self, join: Join) -> _Pushed:
        if _is_dependent(join) and not self._reads_work_table(join.right):
            # The inner subquery finds the outer values in the rows that it depends on anyway.
            left, values = self.push(join.left)
            right = replace_columns(join.right, dict(zip(self._outer, values, strict=True)))
            return _Pushed(self._localised(join.replace(left=left, right=right), values), values)
        if not self._is_correlated(join.right) and not join.kind.keeps_unmatched_right:
            left, values = self.push(join.left)
            return _Pushed(self._localised(join.replace(left=left), values), values)
        if not self._is_correlated(join.left) and not join.kind.tracks_left:
            right, values = self.push(join.right)
            return _Pushed(self._localised(join.replace(right=right), values), values)
        left, values = self.push(join.left)
        right, right_values = self.push(join.right)
        conjuncts = (*join.conjuncts, *self.matching(values, right_values))
        both = self._localised(join.replace(left=left, right=right, conjuncts=conjuncts), values)
        if not join.kind.keeps_unmatched_right:
            return _Pushed(both, values)
        either = [
            Call("coalesce", pair, pair[0].type) for pair in zip(values, right_values, strict=True)
        ]
        return _Pushed(*as_columns(both, either))

    def _localised(self, rel: Rel, values: tuple[Column, ...]) -> Rel:
        """One node, reading `values` where it read the outer columns."""
        renaming = dict(zip(self._outer, values, strict=True))
        return rel.with_expressions(lambda expr: substitute(expr, renaming))

    def _domain(self) -> _Pushed:
        self._uses_domain = True
        source = self.source
        # More values than are needed do no harm, so earlier subqueries' joins need not be copied.
        while _keeps_first_input(source) and source.inputs[0].column_set.issuperset(self._outer):
            source = source.inputs[0]
        if not is_repeatable(source) and is_self_contained(self.source):
            rel, fresh = duplicate(self.source)
            share = Share("domain", rel, tuple(fresh[column] for column in self.source.columns))
            source = self.source = share.read_as(self.source.columns)
        copy, fresh = duplicate(source)
        values = tuple(fresh[column] for column in self._outer)
        return _Pushed(Aggregate(copy, values), values)

    def _fresh(self) -> tuple[Column, ...]:
        return tuple(column.fresh() for column in self._outer)

    def _is_correlated(self, rel: Rel) -> bool:
        return not rel.outer_columns.isdisjoint(self._outer) or self._reads_work_table(rel)

    def _reads_work_table(self, rel: Rel) -> bool:
        """The work table of a correlated recursion holds the rows for all outer values."""
        return bool(self._work_tables) and not self._work_tables.isdisjoint(work_tables_read(rel))


def _keeps_first_input(rel: Rel) -> bool:
    if isinstance(rel, Join):
        return rel.kind in (JoinKind.MARK, JoinKind.SINGLE, JoinKind.LEFT)
    return isinstance(rel, Project | Window)
