"""Functions that compute an expression, or an aggregate, over the elements of each list."""

from collections.abc import Sequence

from engine import types
from engine.columns import nested
from engine.columns.batch import Batch
from engine.columns.grouping import Groups
from engine.columns.rows import all_rows
from engine.columns.vector import Numbers, Vector, is_true
from engine.errors import BindError, did_you_mean
from engine.functions.aggregate_registry import AGGREGATES, choose_aggregate
from engine.functions.aggregates import compute
from engine.functions.coerce import cast
from engine.functions.evaluate import Evaluator, constant_value
from engine.functions.lists import filtered, list_type
from engine.functions.registry import Signature, macro, scalar
from engine.kernels.jit import Array
from engine.plan.expr import AggregateCall, Call, Column, Expr, Literal, is_call
from engine.types import BIGINT, BOOLEAN, NULL, VARCHAR, SqlType

TRANSFORMS = ("list_transform", "array_transform", "list_apply", "array_apply", "apply")
FILTERS = ("list_filter", "array_filter", "filter")
_LIST_AGGREGATES = """
    any_value approx_count_distinct avg bit_and bit_or bit_xor bool_and bool_or count entropy first
    histogram kurtosis kurtosis_pop last mad max median min mode product sem skewness stddev_pop
    stddev_samp string_agg sum var_pop var_samp
"""


def _as_given(args: Sequence[Expr]) -> Signature:
    return Signature(tuple(arg.type for arg in args), NULL)


def variables(name: str, lists: Expr) -> tuple[Expr, Expr]:
    """What stands for a list's element and its position, inside the lambda with this name.

    They are calls, since a column would have to come from the plan, and volatile, so that no rule
    folds or moves them.
    """
    if (type := list_type(lists)) is None:
        raise BindError(f"a lambda needs a list, not {lists.type}")
    element = Call("$variable", (Literal(name, VARCHAR),), nested.element_type(type))
    return element, _position_of(element)


def _position_of(element: Call) -> Expr:
    return Call("$variable", (*element.args, Literal("position", VARCHAR)), BIGINT)


@scalar("$variable", typer=_as_given, strict=False, volatile=True)
def _variable(type: SqlType, batch: Batch, *name: Expr) -> Vector:
    return batch[Call("$variable", name, type)]


def _per_element(batch: Batch, lists: Vector, element: Expr) -> tuple[Array, Vector, Evaluator]:
    assert isinstance(element, Call)
    offsets, elements = nested.list_parts(lists)
    owners = nested.owners(offsets)
    positions = Numbers(BIGINT, all_rows(len(owners)) - offsets[owners] + 1)
    own = Batch(len(owners), {element: elements, _position_of(element): positions})
    return offsets, elements, Evaluator(batch.take(owners).beside(own))


def with_lambda(name: str, lists: Expr, element: Expr, body: Expr) -> Expr:
    lists = cast(lists, types.list_of(element.type))
    if name in FILTERS:
        return Call(FILTERS[0], (lists, element, cast(body, BOOLEAN)), lists.type)
    return Call(TRANSFORMS[0], (lists, element, body), types.list_of(body.type))


def _with_variable(args: Sequence[Expr]) -> Signature | None:
    return _as_given(args) if len(args) == 3 and is_call(args[1], "$variable") else None


@scalar(*TRANSFORMS, typer=_with_variable, strict=False, volatile=True)
def transform(type: SqlType, batch: Batch, source: Expr, element: Expr, body: Expr) -> Vector:
    """What a lambda gives for each element, as in `list_transform(l, lambda x: x + 1)` or
    `[x + 1 FOR x IN l]`."""
    lists = Evaluator(batch)(source)
    offsets, _, evaluate = _per_element(batch, lists, element)
    return nested.lists(type, offsets, evaluate(body), lists.valid)


@scalar(*FILTERS, typer=_with_variable, strict=False, volatile=True)
def keep(type: SqlType, batch: Batch, source: Expr, element: Expr, body: Expr) -> Vector:
    """The elements for which a lambda is true."""
    lists = Evaluator(batch)(source)
    offsets, elements, evaluate = _per_element(batch, lists, element)
    return filtered(type, offsets, elements, is_true(evaluate(body))).masked(lists.valid)


@macro("list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate")
def aggregate_list(lists: Expr, name: Expr, *others: Expr) -> Expr:
    """An aggregate, by its name, of each list's elements."""
    spelled = str(constant_value(name, VARCHAR, "the name of the aggregate")).lower()
    if spelled not in AGGREGATES or spelled.startswith("$"):
        raise BindError(f'"{spelled}" is no aggregate', hint=did_you_mean(spelled, AGGREGATES))
    element, _ = variables(spelled, lists)
    lists = cast(lists, types.list_of(element.type))

    def aggregated(name: str, *args: Expr) -> Expr:
        function, signature = choose_aggregate(name, args)
        args = signature.cast_arguments(args)
        if function.expand:
            return function.expand(aggregated, *args)
        return Call(
            "$aggregate", (lists, element, Literal(name, VARCHAR), *args), signature.returns
        )

    return aggregated(spelled, element, *others)


@scalar("$aggregate", typer=_as_given, strict=False, volatile=True)
def _aggregate(
    type: SqlType, batch: Batch, source: Expr, element: Expr, name: Literal, *args: Expr
) -> Vector:
    lists = Evaluator(batch)(source)
    offsets, elements, evaluate = _per_element(batch, lists, element)
    columns = tuple(Column("element", arg.type) for arg in args)
    rows = Batch.of(len(elements), columns, map(evaluate, args))
    call = AggregateCall(Column("result", type), name.value, columns)
    return compute(call, rows, Groups(nested.owners(offsets), len(lists))).masked(lists.valid)


def _declare_list_aggregate(name: str) -> None:
    def expand(lists: Expr) -> Expr:
        return aggregate_list(lists, Literal(name, VARCHAR))

    expand.__doc__ = "The aggregate of that name over a list's elements."
    macro(f"list_{name}")(expand)


for _name in _LIST_AGGREGATES.split():
    _declare_list_aggregate(_name)
