"""Turn dependent joins into plain ones, after Neumann and Kemper's "Unnesting Arbitrary Queries".

A subquery is evaluated for all values of its outer columns at once. A relation of those values,
the domain, is pushed down until nothing below reads an outer column; the values then travel up as
ordinary columns, and the join matches on them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from engine.errors import UnsupportedError
from engine.functions.aggregates import value_over_no_rows
from engine.functions.registry import is_volatile
from engine.plan.expr import (
    NOT_DISTINCT,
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
    Project,
    UnionAll,
    as_columns,
    duplicate,
    extend,
    filtered,
)
from engine.plan.rel import Rel


def decorrelate(rel: Rel) -> Rel:
    rel = rel.with_inputs([decorrelate(input) for input in rel.inputs])
    return _unnest(rel) if isinstance(rel, Join) else rel


def _unnest(join: Join) -> Rel:
    left, right = join.left, join.right
    outer = tuple(column for column in left.columns if column in right.outer_columns)
    if not outer:
        return join
    if join.kind is JoinKind.SINGLE and not join.conjuncts and _has_one_row(right):
        if isinstance(right, Project):
            return extend(_unnest(join.replace(right=right.input)), right.items)
        assert isinstance(right, Aggregate)
        return _Pushdown(left, outer).aggregate_onto(left, outer, right)
    rest, conjuncts = _hoist(right, frozenset(outer))
    if rest.outer_columns.isdisjoint(outer):
        return join.replace(right=rest, conjuncts=(*join.conjuncts, *conjuncts))
    pushdown = _Pushdown(left, outer)
    pushed = pushdown.push(right)
    matching = pushdown.matching(outer, pushed.values)
    return join.replace(right=pushed.rel, conjuncts=(*join.conjuncts, *matching))


def _has_one_row(rel: Rel) -> bool:
    if isinstance(rel, Project):
        return _has_one_row(rel.input)
    return isinstance(rel, Aggregate) and not rel.keys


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
        self._source, self._outer = source, outer
        self._uses_domain = False

    def push(self, rel: Rel) -> _Pushed:
        if not self._is_correlated(rel):
            domain, values = self._domain()
            return _Pushed(Join(rel, domain, JoinKind.INNER), values)
        match rel:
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
                domain, values = self._domain()
                return _Pushed(self.aggregate_onto(domain, values, rel), values)
            case Join():
                return self._join(rel)
            case UnionAll():
                branches = [self.push(branch) for branch in rel.branches]
                values = tuple(column.fresh() for column in self._outer)
                sources = tuple(s + b.values for s, b in zip(rel.sources, branches, strict=True))
                union = UnionAll(tuple(b.rel for b in branches), sources, rel.outputs + values)
                return _Pushed(union, values)
        raise UnsupportedError(f"{type(rel).__name__.upper()} in a correlated subquery")

    def aggregate_onto(self, rel: Rel, values: tuple[Column, ...], aggregate: Aggregate) -> Rel:
        """Give each row of `rel` its result of an aggregate without keys.

        Such an aggregate has a row even where its input has none, and there COUNT is 0, not NULL.
        """
        input, keys = self.push(aggregate.input)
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

    def _by_equalities(self, filter: Filter) -> _Pushed | None:
        """If each outer column is equated with something inside, that stands in for the domain."""
        rest, conjuncts = _hoist(filter, frozenset(self._outer))
        found = {
            outer: (inner, by) for by in conjuncts for outer, inner in self._equations(by, rest)
        }
        if self._is_correlated(rest) or len(found) < len(self._outer):
            return None
        values = tuple(column.fresh() for column in self._outer)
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
        source = self._source
        # More values than are needed do no harm, so earlier subqueries' joins need not be copied.
        while isinstance(source, Join | Project) and source.inputs[0].column_set >= set(
            self._outer
        ):
            if isinstance(source, Join) and source.kind not in (
                JoinKind.MARK,
                JoinKind.SINGLE,
                JoinKind.LEFT,
            ):
                break
            source = source.inputs[0]
        copy, fresh = duplicate(source)
        values = tuple(fresh[column] for column in self._outer)
        return _Pushed(Aggregate(copy, values), values)

    def _is_correlated(self, rel: Rel) -> bool:
        return not rel.outer_columns.isdisjoint(self._outer)
