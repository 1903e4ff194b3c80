"""Bind the functions that stand in FROM and make rows: range, generate_series and UNNEST."""

from collections.abc import Sequence

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.calendar import DAY
from engine.functions.coerce import cast, implicit_cost
from engine.functions.evaluate import fold
from engine.functions.registry import call, is_volatile
from engine.plan.expr import Call, Column, Expr, Literal, connect
from engine.plan.logical import Filter, Project, as_columns, extend, one_row
from engine.plan.multiply import Repeat, Unnest
from engine.plan.rel import Rel
from engine.plan.sharing import RecursiveUnion, WorkTable, new_id
from engine.sql.bind_expr import ExprBinder
from engine.sql.scope import Relation, Scope
from engine.sql.syntax import consume, name_of, unsupported
from engine.types import BIGINT, HUGEINT, INTERVAL, TIMESTAMP, TIMESTAMPTZ

TABLE_FUNCTIONS = ("range", "generate_series", "unnest")


def function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.GenerateSeries):
        return "range" if node.args.get("is_end_exclusive") else "generate_series"
    return name_of(node).lower() if isinstance(node, exp.Anonymous) else node.key


def bind_table_function(node: exp.Expr, numbered: bool, scope: Scope) -> Relation:
    """The function's rows; if `numbered`, with a last column that counts them from 1."""
    name, bind = function_name(node), ExprBinder(scope.nested(), "FROM")
    if name not in TABLE_FUNCTIONS:
        raise unsupported(f'the table function "{name}"', node)
    given = node.expressions
    if isinstance(node, exp.GenerateSeries):
        consume(node, "start", "end", "step", "is_end_exclusive")
        given = [node.args[key] for key in ("start", "end", "step") if node.args.get(key)]
    args = [bind(arg) for arg in given]
    rel = bind.subqueries.join_to(one_row(), args)
    if name == "unnest":
        if len(args) != 1:
            raise BindError("UNNEST in FROM takes one list")
        rel = unnest = unnested(rel, args)
        value, number = unnest.elements[0], unnest.number
    else:
        rel, value, number = _series(name, rel, [_folded(arg) for arg in args])
    ordinality = Column("ordinality", BIGINT)
    rel = extend(rel, [(ordinality, call("+", number, Literal(1, BIGINT)))])
    return Relation.of(rel, [value, ordinality] if numbered else [value])


def unnested(rel: Rel, lists: Sequence[Expr], elements: Sequence[Column] = ()) -> Unnest:
    """The rows of `rel`, with the elements of `lists`, by default under new columns."""
    elements = elements or [Column("unnest", element_type(each)) for each in lists]
    typed = (cast(each, types.list_of(e.type)) for each, e in zip(lists, elements, strict=True))
    return Unnest(*as_columns(rel, typed), tuple(elements), Column("$place", BIGINT))


def element_type(value: Expr) -> types.SqlType:
    if value.type is types.NULL:
        return types.INTEGER
    if value.type.name != "LIST":
        raise BindError(f"a list is needed here, not {value.type}")
    return value.type.fields[0][1]


def _series(name: str, rel: Rel, args: list[Expr]) -> tuple[Rel, Column, Column]:
    inclusive = Literal(name != "range", types.BOOLEAN)
    if 1 <= len(args) <= 3 and all(implicit_cost(arg, BIGINT) is not None for arg in args):
        zero, one = Literal(0, BIGINT), Literal(1, BIGINT)
        start, stop, step = [zero, *args, one] if len(args) == 1 else [*args, one][:3]
        return _evenly(rel, Column(name, BIGINT), start, stop, step, inclusive)
    type = TIMESTAMPTZ if any(arg.type is TIMESTAMPTZ for arg in args) else TIMESTAMP
    parameters = type, type, INTERVAL
    if len(args) != 3 or None in map(implicit_cost, args, parameters, strict=True):
        raise BindError(f'"{name}" takes one to three integers, or two timestamps and an interval')
    start, stop, step = map(_folded, map(cast, args, parameters, strict=True))
    value = Column(name, type)
    if isinstance(step, Literal) and step.value is not None and not step.value.months:
        micros = Literal(step.value.days * DAY + step.value.nanoseconds // 1000, BIGINT)
        return _evenly(rel, value, call("$ticks", start), call("$ticks", stop), micros, inclusive)
    return _stepwise(rel, value, (start, stop, step), inclusive.value)


def _evenly(
    rel: Rel, value: Column, start: Expr, stop: Expr, step: Expr, inclusive: Expr
) -> tuple[Rel, Column, Column]:
    number = Column("$place", BIGINT)
    count = _folded(call("$series_length", start, stop, step, inclusive))
    result: Expr = number
    if step != Literal(1, BIGINT):
        result = call("*", cast(number, HUGEINT), step)
    if start != Literal(0, BIGINT):
        result = call("+", result, start)
    result = cast(result, BIGINT)
    if value.type is not BIGINT:
        result = call("$from_ticks", result, Literal(None, value.type))
    return extend(Repeat(rel, count, number), [(value, result)]), value, number


def _stepwise(
    rel: Rel, value: Column, args: tuple[Expr, Expr, Expr], inclusive: bool
) -> tuple[Rel, Column, Column]:
    """Months differ in length, so each value is worked out from the one before."""

    def in_range(rel: Rel, values: Sequence[Expr]) -> tuple[Rel, tuple[Column, ...]]:
        columns = tuple(column.fresh() for column in outputs)
        current, stop, step, _ = columns
        following, equal = call("+", current, step), "=" * inclusive
        ways = (
            connect(
                "and", [call(towards, current, following), call(towards + equal, current, stop)]
            )
            for towards in "<>"
        )
        project = Project(rel, tuple(zip(columns, values, strict=True)))
        return Filter(project, (connect("or", ways),)), columns

    outputs = (value, value.fresh(), Column("$step", INTERVAL), Column("$place", BIGINT))
    work = WorkTable(new_id(), tuple(column.fresh() for column in outputs))
    last, stop, step, number = work.outputs
    advanced = call("+", last, step), stop, step, call("+", number, Literal(1, BIGINT))
    first, rest = in_range(rel, (*args, Literal(0, BIGINT))), in_range(work, advanced)
    union = RecursiveUnion((first[0], rest[0]), (first[1], rest[1]), outputs, work.id, False)
    return union, value, outputs[-1]


def _folded(expr: Expr) -> Expr:
    return (
        fold(expr)
        if isinstance(expr, Call) and not expr.columns and not is_volatile(expr)
        else expr
    )
