"""Put operators in the shape that the physical rules and the executor expect."""

from collections.abc import Iterator

from engine.functions.evaluate import is_plain_test
from engine.optimizer.context import Context
from engine.optimizer.estimate import equated
from engine.optimizer.rule import Pattern, rule
from engine.optimizer.rules.aggregate import Phases, in_phases
from engine.plan.expr import TRUE, AggregateCall, Call, Column, Expr, Literal
from engine.plan.logical import Aggregate, Filter, Join, Limit, as_columns, keep
from engine.plan.multiply import Expand
from engine.plan.rel import Rel


@rule(Pattern(Join))
def join_push_expressions(_: Context, join: Join) -> Iterator[Rel]:
    """Compute join keys below the join, so that an exchange can hash them."""
    inputs = [join.left, join.right]

    def on_columns(conjunct: Expr) -> Expr:
        sides = equated(conjunct)
        if not sides or all(isinstance(side, Column) for side in sides):
            return conjunct
        homes = [_home(side, join) for side in sides]
        if set(homes) != {0, 1}:
            return conjunct
        columns: list[Expr] = []
        for side, home in zip(sides, homes, strict=True):
            inputs[home], (column,) = as_columns(inputs[home], [side])
            columns.append(column)
        assert isinstance(conjunct, Call)
        return conjunct.replace(args=tuple(columns))

    def of_columns(test: Expr) -> Expr:
        """Ordering the joins may have put a left column's definition in its place. The join looks
        for NULLs in the columns that its test reads, and an expression makes its own."""
        if test.columns <= join.left.column_set:
            inputs[0], (column,) = as_columns(inputs[0], [test])
            return column
        return (
            test.replace(args=tuple(map(of_columns, test.args))) if isinstance(test, Call) else test
        )

    conjuncts, mark = tuple(map(on_columns, join.conjuncts)), join.mark
    if mark and mark.test:
        mark = mark.replace(test=of_columns(mark.test))
    if conjuncts != join.conjuncts or mark != join.mark:
        yield keep(Join(inputs[0], inputs[1], join.kind, conjuncts, mark), join.columns)


@rule(Pattern(Aggregate, where=lambda aggregate: any(call.distinct for call in aggregate.calls)))
def aggregate_expand_distinct(_: Context, aggregate: Aggregate) -> Iterator[Rel]:
    """Remove duplicates by grouping first, so that DISTINCT aggregates run in phases too."""
    distinct = [call for call in aggregate.calls if call.distinct]
    plain = in_phases([call for call in aggregate.calls if not call.distinct])
    if plain is None or any(call.order for call in distinct):
        return
    if len({call.args for call in distinct}) > 1 or any(call.filter for call in distinct):
        yield _over_copies(aggregate, distinct, plain)
        return
    keys = tuple(dict.fromkeys(aggregate.keys + distinct[0].args))
    above = (*(call.replace(distinct=False) for call in distinct), *plain.merges)
    yield Aggregate(Aggregate(aggregate.input, keys, plain.partials), aggregate.keys, above)


def _over_copies(aggregate: Aggregate, distinct: list[AggregateCall], plain: Phases) -> Rel:
    """Each row is copied for each list of DISTINCT arguments, and once for the other calls.
    A copy has only its own arguments, and a flag that its calls take as their filter."""
    lists = list(dict.fromkeys((call.args, call.filter) for call in distinct))
    copies = range(len(lists) + bool(plain.partials))
    values: dict[Column, list[Expr]] = {}

    def only_in(copy: int, value: Expr) -> Column:
        column = Column(value.name if isinstance(value, Column) else "$copy", value.type)
        values[column] = [value if each == copy else Literal(None, value.type) for each in copies]
        return column

    own = {
        (args, test): (tuple(only_in(copy, arg) for arg in args), only_in(copy, test or TRUE))
        for copy, (args, test) in enumerate(lists)
    }
    above = []
    for call in distinct:
        args, flag = own[call.args, call.filter]
        above.append(call.replace(args=args, distinct=False, filter=flag))
    if plain.partials:
        is_plain = only_in(len(lists), TRUE)
        above += [merge.replace(filter=is_plain) for merge in plain.merges]
    expand = Expand(aggregate.input, tuple(zip(*values.values(), strict=True)), tuple(values))
    below = Aggregate(expand, (*aggregate.keys, *values), plain.partials)
    return Aggregate(below, aggregate.keys, tuple(above))


@rule(Pattern(Join, where=lambda join: not (join.kind.emits_pairs or join.conjuncts)))
def exists_needs_one_row(_: Context, join: Join) -> Iterator[Rel]:
    """Without a condition, the subquery's first row decides for all rows."""
    if not (join.mark and join.mark.test) and not isinstance(join.right, Limit):
        yield join.replace(right=Limit(join.right, (), 0, 1))


@rule(Pattern(Filter))
def filter_plain_tests_first(_: Context, filter: Filter) -> Iterator[Rel]:
    """The others keep their order, since one may guard the next against an error."""
    conjuncts = tuple(sorted(filter.conjuncts, key=lambda conjunct: not is_plain_test(conjunct)))
    if conjuncts != filter.conjuncts:
        yield Filter(filter.input, conjuncts)


def _home(expr: Expr, join: Join) -> int:
    """Which input has all that `expr` reads: 0, 1, or -1 for neither."""
    homes = (n for n, input in enumerate(join.inputs) if expr.columns <= input.column_set)
    return next(homes, -1) if expr.columns else -1
