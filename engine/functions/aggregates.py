"""The everyday aggregates, and running an aggregate over groups."""

from collections.abc import Sequence

import numpy as np

from engine import types
from engine.columns import exact, widths
from engine.columns.batch import Batch
from engine.columns.grouping import Groups, group_rows
from engine.columns.ordering import extreme_rows, sort_rows
from engine.columns.rows import true_rows
from engine.columns.vector import Constant, Numbers, Vector, both, constant, is_true
from engine.functions.aggregate_registry import (
    AggregateBuilder,
    aggregate,
    choose_aggregate,
    derived_aggregate,
)
from engine.functions.registry import Lenient, Signature, call, scalar
from engine.kernels import reduce
from engine.kernels.jit import Array
from engine.plan.expr import AggregateCall, Column, Expr
from engine.types import BIGINT, DOUBLE, HUGEINT, SqlType

_FEW_ROWS = 2048


def compute(call: AggregateCall, batch: Batch, groups: Groups) -> Vector:
    """The value of `call` for each group of the batch's rows."""
    function, _ = choose_aggregate(call.name, call.args)
    assert function.reduce is not None
    if call.order:
        keys, directions = [batch[k.column] for k in call.order], [k.direction for k in call.order]
        rows = sort_rows(keys, directions, batch.rows)
        batch, groups = batch.take(rows), groups.take(rows)
    args = batch.vectors(call.args)
    wanted = is_true(batch[call.filter]) if call.filter else None
    for arg in args if function.skips_nulls else ():
        wanted = both(wanted, arg.valid)
    if wanted is not None:
        groups, args = _only(true_rows(wanted), groups, args)
    if call.distinct:
        pairs = group_rows([Numbers(BIGINT, groups.ids), *args], len(groups.ids))
        groups, args = _only(pairs.firsts, groups, args)
    with np.errstate(all="ignore"):
        return function.reduce(call.output.type, groups, *args)


def merging_call(call: AggregateCall, partial: Column) -> AggregateCall | None:
    """The call that turns `partial`, the results of `call` on parts of groups, into its result."""
    merge = choose_aggregate(call.name, call.args)[0].merge
    return (
        AggregateCall(call.output, merge, (partial,))
        if merge and not (call.distinct or call.order)
        else None
    )


def value_over_no_rows(call: AggregateCall) -> Vector:
    read = (*call.args, call.filter) if call.filter else call.args
    return compute(call.replace(order=()), Batch.concat(read, []), Groups.single(0))


def _only(rows: Array, groups: Groups, args: list[Vector]) -> tuple[Groups, list[Vector]]:
    return groups.take(rows), [arg.take(rows) for arg in args]


def _counting(args: Sequence[Expr]) -> Signature | None:
    return Signature(tuple(arg.type for arg in args), BIGINT) if len(args) <= 1 else None


def _summing(args: Sequence[Expr]) -> Signature | None:
    type = args[0].type if len(args) == 1 else types.VARCHAR
    if type.is_decimal:
        return Signature((type,), types.decimal(types.MAX_PRECISION, type.scale))
    if type.is_integer or type is types.NULL:
        return Signature((type if type.is_integer else BIGINT,), HUGEINT)
    if type is types.BOOLEAN:
        return Lenient((types.TINYINT,), HUGEINT)
    return Signature((DOUBLE,), DOUBLE) if type.is_float else None


def _summing_floats(args: Sequence[Expr]) -> Signature | None:
    return _summing(args) if args and args[0].type.is_float else None


def _averaging(args: Sequence[Expr]) -> Signature | None:
    signature = _summing(args)
    return signature and Signature(signature.parameters, DOUBLE)


def same_type(args: Sequence[Expr]) -> Signature | None:
    return Signature((args[0].type,), args[0].type) if len(args) == 1 else None


@aggregate("count", "count_star", typer=_counting, merge="$sum0")
def count(type: SqlType, groups: Groups, _values: Vector | None = None) -> Vector:
    """The number of rows, or of values that are not NULL."""
    return Numbers(type, groups.sizes)


@aggregate("sum", typer=_summing, merge="sum")
@aggregate("sum", typer=_summing_floats, merge="sum", ordered=True)
def total(type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The sum. Integers and decimals are summed exactly, in 128 bits."""
    return total_or_zero(type, groups, values).masked(groups.occupied)


@aggregate("$sum0", typer=same_type, merge="$sum0")
def total_or_zero(type: SqlType, groups: Groups, values: Vector) -> Vector:
    if type.is_float:
        return Numbers(type, add_floats(groups, values.values))
    if exact.magnitude(values) * len(values) >= 2**63 or widths.is_wide(values.values):
        return _wide_total(type, groups, values.values)
    if groups.count == 1:
        return exact.checked(type, widths.whole_number(reduce.total(values.values)))
    sums = np.zeros(groups.count, np.int64)
    reduce.add_integers(groups.ids, values.values, sums)
    return exact.checked(type, sums)


def add_floats(groups: Groups, values: Array) -> Array:
    if len(values) <= _FEW_ROWS:
        # Added one after another, small tables' sums have just the digits of DuckDB's.
        return np.bincount(groups.ids, values, groups.count).astype(np.float64)
    if groups.count == 1:
        return np.asarray(values.sum(keepdims=True))
    sums = np.zeros(groups.count)
    reduce.add_floats(groups.ids, values, sums)
    return sums


def _wide_total(type: SqlType, groups: Groups, values: Array) -> Vector:
    """Sums of 32-bit limbs cannot overflow; the carries are passed up afterwards."""
    limbs = widths.limbs(values, np.uint32)
    sums = np.zeros((4, groups.count), np.int64)
    for place, limb in enumerate(limbs):
        signed = place == len(limbs) - 1
        addends = (limb.view(np.int32) if signed else limb).astype(np.int64)
        reduce.add_integers(groups.ids, addends, sums[place])
    for place in range(3):
        sums[place + 1] += sums[place] >> 32
    if (sums[3] != sums[3].astype(np.int32)).any():
        raise exact.overflow(type)
    return exact.checked(type, sums.T.astype(np.uint32, order="C").view(widths.WIDE).ravel())


@aggregate("min", typer=same_type, merge="min")
def minimum(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The least value."""
    return value_at_extreme(groups, values, values, greatest=False)


@aggregate("max", typer=same_type, merge="max")
def maximum(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The greatest value."""
    return value_at_extreme(groups, values, values, greatest=True)


def value_at_extreme(groups: Groups, values: Vector, keys: Vector, greatest: bool) -> Vector:
    """For each group, the value in the row that has its least or greatest key."""
    if not len(values):
        return constant(values.type, None, groups.count)
    if isinstance(values, Constant):
        return Constant(values.one, groups.count).masked(groups.occupied)
    if values is keys and values.type.is_counted and not widths.is_wide(values.values):
        return _extreme_number(groups, values, greatest).masked(groups.occupied)
    best = extreme_rows(keys, groups.ids, groups.count, greatest)
    return values.take(best).compact().masked(groups.occupied)


def _extreme_number(groups: Groups, values: Vector, greatest: bool) -> Vector:
    """A whole number is its own sort key, so its row need not be found."""
    words = values.values
    if groups.count == 1:
        return Numbers(values.type, (words.max if greatest else words.min)(keepdims=True))
    words = widths.at_least(~words if greatest else words, 4)
    least = np.full(groups.count, words.max())
    reduce.keep_least(groups.ids, words, least)
    return Numbers(values.type, ~least if greatest else least)


@derived_aggregate("avg", "mean", typer=_averaging)
def average(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The arithmetic mean."""
    return call("$mean", aggregated("sum", value), aggregated("count", value))


@scalar("$mean", typer=lambda args: Signature((args[0].type, BIGINT), DOUBLE), cheap=True)
def mean(_type: SqlType, total: Vector, count: Vector) -> Array:
    # One division, so that a mean that a double can hold comes out exactly.
    sums = total.values if total.type.is_float else exact.to_floats(total)
    means: Array = sums / (exact.to_floats(count) * 10.0**total.type.scale)
    return means
