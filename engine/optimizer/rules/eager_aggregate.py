"""Aggregate below a join too, so that it sees one row for many (after Yan and Larson).

The side that has all the arguments is grouped by whatever else is read of it. The join then
repeats a group's result as often as it would have repeated each of its rows, and the aggregation
on top merges those results.
"""

from collections.abc import Iterator, Mapping

from engine.functions.aggregate_registry import choose_aggregate
from engine.functions.registry import is_volatile
from engine.optimizer.context import Search
from engine.optimizer.overflow import cannot_fail
from engine.optimizer.rewrite.drill_logical import as_logical
from engine.optimizer.rule import Pattern, Stage, rule
from engine.optimizer.rules.aggregate import Phases, in_phases
from engine.plan.expr import (
    AggregateCall,
    Column,
    Expr,
    columns_of,
    expressions_in,
    map_expressions,
    substitute,
)
from engine.plan.logical import Aggregate, Filter, Join, JoinKind, Project, as_columns
from engine.plan.rel import Rel
from engine.settings.planner import ENABLE_EAGER_AGG

# Estimates of groups are rough, so it must look clearly worth while.
_LEAST_REDUCTION = 4


@rule(Pattern(Aggregate), ENABLE_EAGER_AGG, stage=Stage.EXPLORE)
def aggregate_join_transpose(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    is_own_result = aggregate in search.planner.derivations
    if not is_own_result and (phases := in_phases(aggregate.calls)):
        arguments = {column: column for column in _arguments_of(aggregate.calls)}
        pusher = _Pusher(search, phases)
        for input in pusher.below(aggregate.input, frozenset(aggregate.keys), arguments):
            yield as_logical(Aggregate(input, aggregate.keys, phases.merges))


class _Pusher:
    """Rebuilds the way down from an aggregation, with a partial one at its foot.

    On the way, `read` are the columns that the nodes above need apart from the calls, and
    `arguments` says how each argument is computed here.
    """

    def __init__(self, search: Search, phases: Phases) -> None:
        self._search, self._calls = search, phases.partials
        self._results = tuple(call.output for call in phases.partials)
        self._visited: set[Rel] = set()

    def below(
        self, rel: Rel, read: frozenset[Column], arguments: Mapping[Column, Expr]
    ) -> Iterator[Rel]:
        if rel in self._visited:
            return
        self._visited.add(rel)
        for member in self._search.planner.memo.set_of(rel).logical:
            node = member.rel
            if not isinstance(node, Project | Filter | Join):
                continue
            if any(map(is_volatile, expressions_in(node.attributes))):
                continue
            if isinstance(node, Project):
                yield from self._through_project(node, read, arguments)
            elif isinstance(node, Filter):
                for input in self.below(node.input, read | node.uses, arguments):
                    yield as_logical(Filter(input, node.conjuncts))
            elif node.pattern_class is Join:
                yield from self._through_join(node, read | node.uses, arguments)

    def _through_project(
        self, project: Project, read: frozenset[Column], arguments: Mapping[Column, Expr]
    ) -> Iterator[Rel]:
        """An argument that might fail stays above the joins, which may drop the row."""
        definitions = dict(project.items)
        sources = {key: substitute(expr, definitions) for key, expr in arguments.items()}
        if all(map(cannot_fail, sources.values())):
            kept = [item for item in project.items if item[0] in read]
            items = (*kept, *((column, column) for column in self._results))
            for input in self.below(project.input, columns_of(e for _, e in kept), sources):
                yield as_logical(Project(input, items))

    def _through_join(
        self, join: Join, read: frozenset[Column], arguments: Mapping[Column, Expr]
    ) -> Iterator[Rel]:
        for place, side in enumerate(join.inputs):
            has_arguments = side.column_set >= columns_of(arguments.values())
            if has_arguments and self._may_enter(join, place, arguments):
                own = read & side.column_set
                for input in (*self._at(side, own, arguments), *self.below(side, own, arguments)):
                    inputs = (input, join.right) if place == 0 else (join.left, input)
                    yield join.with_inputs(inputs)

    def _may_enter(self, join: Join, place: int, arguments: Mapping[Column, Expr]) -> bool:
        kind = join.kind
        if place == 1 and (kind is JoinKind.SINGLE or not kind.emits_pairs):
            return False
        is_padded = kind.keeps_unmatched_left if place == 1 else kind.keeps_unmatched_right
        become_null = all(expr.columns for expr in arguments.values())
        return not is_padded or (become_null and all(map(_skips_padding, self._calls)))

    def _at(
        self, side: Rel, read: frozenset[Column], arguments: Mapping[Column, Expr]
    ) -> Iterator[Rel]:
        search, keys = self._search, tuple(column for column in side.columns if column in read)
        # Without keys, there would be a row even for no input.
        if not keys or (search.is_small(side) and not search.exhaustive):
            return
        if search.estimator.rows(side) >= search.estimator.combinations(keys) * _LEAST_REDUCTION:
            input, columns = as_columns(side, arguments.values())
            renaming = dict(zip(arguments, columns, strict=True))
            calls = map_expressions(self._calls, lambda expr: substitute(expr, renaming))
            yield as_logical(Aggregate(input if input is side else as_logical(input), keys, calls))


def _arguments_of(calls: tuple[AggregateCall, ...]) -> list[Column]:
    return [column for call in calls for column in (*call.args, call.filter) if column]


def _skips_padding(call: AggregateCall) -> bool:
    """A row padded with NULLs must count for as little as the NULL that is now its result."""
    return bool(call.args) and choose_aggregate(call.name, call.args)[0].skips_nulls
