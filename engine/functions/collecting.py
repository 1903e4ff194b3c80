"""Aggregates that pick, gather or fold values."""

import functools
from collections.abc import Sequence

import numpy as np

from engine import types
from engine.columns import exact, nested, widths
from engine.columns.grouping import Groups, group_rows
from engine.columns.ordering import Direction, sort_rows
from engine.columns.rows import all_rows, sort_by_bucket, true_rows
from engine.columns.vector import Numbers, Vector, constant
from engine.columns.words import hash_words
from engine.errors import BindError
from engine.functions.aggregate_registry import AggregateBuilder, aggregate, derived_aggregate
from engine.functions.aggregates import same_type, value_at_extreme
from engine.functions.bits import integers
from engine.functions.calendar import DAY, interval_parts, intervals, longs
from engine.functions.evaluate import constant_value
from engine.functions.quantiles import Ranking
from engine.functions.registry import Lenient, Signature, call, fixed, scalar
from engine.functions.strings import join_lists
from engine.functions.structs import pack
from engine.kernels import hashing
from engine.kernels.jit import Array
from engine.plan.expr import Call, Expr, Literal
from engine.types import BIGINT, BOOLEAN, DOUBLE, HUGEINT, INTERVAL, VARCHAR, SqlType

# So many least hashes estimate a distinct count to about 1.6%.
_SKETCH_SIZE = 4096
_SKETCH = types.list_of(BIGINT)


def in_runs(groups: Groups, values: Vector) -> tuple[Array, Vector]:
    """The values group by group, each in its order, and the offsets of the groups."""
    if groups.count > 1:
        values = values.take(sort_by_bucket(groups.ids, groups.count)[0])
    return nested.offsets_of(groups.sizes), values


def _field(value: Expr, name: str) -> Expr:
    return call("struct_extract", value, Literal(name, VARCHAR))


@aggregate("$first", typer=same_type, merge="$first", ordered=True)
def _first_present(type: SqlType, groups: Groups, values: Vector) -> Vector:
    if not len(values):
        return constant(type, None, groups.count)
    return values.take(groups.firsts).compact().masked(groups.occupied)


@aggregate("$last", typer=same_type, merge="$last", ordered=True)
def _last_present(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    return value_at_extreme(groups, values, Numbers(BIGINT, all_rows(len(values))), greatest=True)


@derived_aggregate("any_value", typer=same_type, ordered=True)
def any_value(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The first value that is not NULL."""
    return aggregated("$first", value)


@derived_aggregate("first", "arbitrary", typer=same_type, ordered=True)
def first(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The first value, NULL or not."""
    # Inside a struct, a NULL differs from a part of the group that had no rows.
    return _field(aggregated("$first", pack(value=value)), "value")


@derived_aggregate("last", typer=same_type, ordered=True)
def last(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The last value, NULL or not."""
    return _field(aggregated("$last", pack(value=value)), "value")


def _keyed(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2:
        return None
    value, key = (arg.type for arg in args)
    return Signature((value, key), types.struct_of(("value", value), ("key", key)))


def _pick(greatest: bool, type: SqlType, groups: Groups, values: Vector, keys: Vector) -> Vector:
    rows = value_at_extreme(groups, Numbers(BIGINT, all_rows(len(keys))), keys, greatest)
    if not len(keys):
        return constant(type, None, groups.count)
    best = rows.values.astype(np.int32)
    return nested.structs(type, [values.take(best), keys.take(best)], rows.valid)


def _pick_again(greatest: bool, _type: SqlType, groups: Groups, pairs: Vector) -> Vector:
    return value_at_extreme(groups, pairs, nested.struct_parts(pairs)[1], greatest)


def _declare_extreme(end: str, word: str) -> None:
    greatest, state, merge = end == "max", f"$arg_{end}", f"$merge_arg_{end}"
    aggregate(state, typer=_keyed, merge=merge, ordered=True)(functools.partial(_pick, greatest))
    aggregate(merge, typer=same_type, merge=merge)(functools.partial(_pick_again, greatest))

    def present(aggregated: AggregateBuilder, value: Expr, key: Expr) -> Expr:
        return _field(aggregated(state, value, key), "value")

    def nullable(aggregated: AggregateBuilder, value: Expr, key: Expr) -> Expr:
        return _field(present(aggregated, pack(value=value), key), "value")

    def top(aggregated: AggregateBuilder, value: Expr, key: Expr, count: Expr) -> Expr:
        limit = constant_value(count, BIGINT, "the number of values")
        if not limit or limit < 0:
            raise BindError("the number of values must be positive")
        return aggregated("$top", value, key, Literal(-limit if greatest else limit, BIGINT))

    def top_keys(aggregated: AggregateBuilder, key: Expr, count: Expr) -> Expr:
        return top(aggregated, key, key, count)

    present.__doc__ = f"The first argument where the second is {word}; given n, a list of n."
    nullable.__doc__ = f"As `arg_{end}`, but the value may be NULL."
    top_keys.__doc__ = f"Given n, a list of the n {word}."
    names = f"arg_{end}", f"arg{end}", f"{end}_by"
    derived_aggregate(*names, typer=_keyed, ordered=True)(present)
    derived_aggregate(f"arg_{end}_null", typer=_keyed, ordered=True)(nullable)
    derived_aggregate(*names, typer=_limited)(top)
    derived_aggregate(end, typer=functools.partial(_limited, arity=2))(top_keys)


def _limited(args: Sequence[Expr], arity: int = 3) -> Signature | None:
    if len(args) != arity:
        return None
    return Signature((*(arg.type for arg in args[:-1]), BIGINT), types.list_of(args[0].type))


@aggregate("$top", typer=_limited, merge=None)
def _top(type: SqlType, groups: Groups, values: Vector, keys: Vector, count: Vector) -> Vector:
    """A negative count asks for the greatest."""
    limit = count.item(0) if len(count) else 0
    directions = [Direction(), Direction(descending=limit < 0)]
    rows = sort_rows([Numbers(BIGINT, groups.ids), keys], directions, len(keys))
    sizes = groups.sizes.clip(0, abs(limit))
    kept = rows[nested.spans(nested.offsets_of(groups.sizes)[:-1], sizes)]
    return nested.lists(type, nested.offsets_of(sizes), values.take(kept), groups.occupied)


_declare_extreme("min", "least")
_declare_extreme("max", "greatest")


def _listing(args: Sequence[Expr]) -> Signature | None:
    return Signature((args[0].type,), types.list_of(args[0].type)) if len(args) == 1 else None


@aggregate("list", "array_agg", typer=_listing, merge="$lists", skips_nulls=False, ordered=True)
def collect(type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The values as a list, NULLs included."""
    return nested.lists(type, *in_runs(groups, values), groups.occupied)


@aggregate("$lists", typer=same_type, merge="$lists", ordered=True)
def _collect_again(type: SqlType, groups: Groups, parts: Vector) -> Vector:
    offsets, elements = nested.list_parts(parts)
    return collect(type, groups.take(nested.owners(offsets)), elements)


def _joining(args: Sequence[Expr]) -> Signature | None:
    return Lenient((VARCHAR,) * len(args), VARCHAR) if len(args) in (1, 2) else None


@derived_aggregate("string_agg", "group_concat", "listagg", typer=_joining, ordered=True)
def string_agg(aggregated: AggregateBuilder, value: Expr, separator: Expr | None = None) -> Expr:
    """The values as text, with a comma or the given separator between them."""
    between = constant_value(separator, VARCHAR, "the separator") if separator else ","
    # Each value brings its separator along, so that parts of a group are simply joined.
    joined = aggregated("$join", call("||", Literal(between, VARCHAR), value))
    return call("substring", joined, Literal(len(between or "") + 1, BIGINT))


@aggregate("$join", typer=same_type, merge="$join", ordered=True)
def _join(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    return join_lists(*in_runs(groups, values), "").masked(groups.occupied)


@derived_aggregate("bool_and", typer=fixed((BOOLEAN,), BOOLEAN))
def every(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """Whether all are true."""
    return aggregated("min", value)


@derived_aggregate("bool_or", typer=fixed((BOOLEAN,), BOOLEAN))
def some(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """Whether any is true."""
    return aggregated("max", value)


@derived_aggregate(
    "count_if",
    "countif",
    typer=lambda args: Lenient((BOOLEAN,), HUGEINT) if len(args) == 1 else None,
)
def count_if(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """How many are true."""
    return aggregated("sum", value)


def _fold(combine: np.ufunc, type: SqlType, groups: Groups, values: Vector) -> Vector:
    if not len(values):
        return constant(type, None, groups.count)
    offsets, ordered = in_runs(groups, values)
    words, occupied = ordered.values, true_rows(groups.sizes > 0)
    out = np.zeros(groups.count, words.dtype)
    if widths.is_wide(words):
        for half in ("low", "high"):
            out[half][occupied] = combine.reduceat(words[half], offsets[occupied])
    else:
        out[occupied] = combine.reduceat(words, offsets[occupied])
    return Numbers(type, out, groups.occupied)


for _name, _combine, _doc in (
    ("bit_and", np.bitwise_and, "The bits that are set in every value."),
    ("bit_or", np.bitwise_or, "The bits that are set in any value."),
    ("bit_xor", np.bitwise_xor, "The bits that are set in an odd number of values."),
    ("product", np.multiply, "The product."),
):
    _reduce = functools.partial(_fold, _combine)
    _reduce.__doc__ = _doc
    _typer = (
        fixed((DOUBLE,), DOUBLE) if _name == "product" else functools.partial(integers, arity=1)
    )
    aggregate(_name, typer=_typer, merge=_name)(_reduce)


@derived_aggregate("fsum", "kahan_sum", "sumkahan", typer=fixed((DOUBLE,), DOUBLE))
def float_sum(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """`sum` as a DOUBLE."""
    return aggregated("sum", value)


@derived_aggregate("geomean", "geometric_mean", typer=fixed((DOUBLE,), DOUBLE))
def geometric_mean(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The geometric mean."""
    return call("exp", aggregated("avg", call("ln", value)))


@derived_aggregate("weighted_avg", "wavg", typer=fixed((DOUBLE, DOUBLE), DOUBLE))
def weighted_mean(aggregated: AggregateBuilder, value: Expr, weight: Expr) -> Expr:
    """The mean of the first, weighted by the second."""
    counted = Call("case", (call("is null", value), Literal(0.0, DOUBLE), weight), DOUBLE)
    return call("/", aggregated("sum", call("*", value, weight)), aggregated("sum", counted))


def _timing(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 1 or not args[0].type.is_temporal:
        return None
    type = types.TIMESTAMP_NS if args[0].type is types.DATE else args[0].type
    return Signature((type,), type)


@derived_aggregate("avg", "mean", typer=_timing)
def mean_moment(aggregated: AggregateBuilder, value: Expr) -> Expr:
    total = aggregated("sum", Call("$same_number", (value,), BIGINT))
    return Call("$mean_ticks", (total, aggregated("count", value)), value.type)


@scalar("$same_number", typer=lambda args: Signature((args[0].type,), BIGINT), cheap=True)
def _ticks(_type: SqlType, value: Vector) -> Array:
    return value.values


@scalar("$mean_ticks", args=(HUGEINT, BIGINT), returns=BIGINT, cheap=True)
def _mean_ticks(total: Vector, count: Vector) -> Array:
    """Halves are rounded down."""
    half = Numbers(BIGINT, (longs(count) - 1) // 2)
    return longs(exact.divide(BIGINT, exact.add(HUGEINT, total, half), count))


@derived_aggregate("avg", "mean", typer=fixed((INTERVAL,), INTERVAL))
def mean_interval(aggregated: AggregateBuilder, value: Expr) -> Expr:
    parts = (call("$interval_part", value, Literal(place, BIGINT)) for place in range(3))
    totals = (aggregated("sum", part) for part in parts)
    return call("$mean_interval", *totals, aggregated("count", value))


@scalar("$interval_part", args=(INTERVAL, BIGINT), returns=BIGINT, cheap=True)
def _interval_part(value: Vector, place: Vector) -> Array:
    return interval_parts(value)[int(place.item(0))]


@scalar("$mean_interval", args=(HUGEINT, HUGEINT, HUGEINT, BIGINT), returns=INTERVAL, cheap=True)
def _mean_interval(months: Vector, days: Vector, micros: Vector, count: Vector) -> Vector:
    """What a part's division leaves goes to the next. Like DuckDB, this adds what the microseconds
    leave without dividing it."""

    def divided(total: Vector, unit: int = 1) -> tuple[Array, Array]:
        total = exact.multiply(HUGEINT, total, exact.whole(unit, len(total)))
        quotient, rest = (each(BIGINT, total, count) for each in (exact.divide, exact.remainder))
        return longs(quotient), longs(rest)

    own_months, months_left = divided(months)
    own_days, days_left = divided(days)
    more_days, more_left = divided(Numbers(BIGINT, months_left), 30)
    more_micros, _ = divided(Numbers(BIGINT, days_left + more_left), DAY)
    return intervals(own_months, own_days + more_days, more_micros + np.add(*divided(micros)))


def _sketching(args: Sequence[Expr]) -> Signature | None:
    return Signature((args[0].type,), _SKETCH) if len(args) == 1 else None


@derived_aggregate("approx_count_distinct", typer=_sketching)
def approximate_count(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The number of distinct values: exact below 4,096, and beyond that within about 2%."""
    return call("$estimate", aggregated("$sketch", value))


@aggregate("$sketch", typer=_sketching, merge="$merge_sketches")
def _sketch(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    hashes = np.zeros(len(values), np.int64)
    hashing.mix_in(widths.at_least(hash_words(values), 4), hashes)
    # One round of mixing leaves consecutive numbers too evenly spaced.
    hashing.mix_in(hashes >> 29, hashes)
    return _least_hashes(groups, hashes & (2**61 - 1))


@aggregate("$merge_sketches", typer=same_type, merge="$merge_sketches")
def _merge_sketches(_type: SqlType, groups: Groups, sketches: Vector) -> Vector:
    offsets, hashes = nested.list_parts(sketches)
    return _least_hashes(groups.take(nested.owners(offsets)), longs(hashes))


def _least_hashes(groups: Groups, hashes: Array) -> Vector:
    if not len(hashes):
        return nested.lists(_SKETCH, nested.offsets_of(groups.sizes), Numbers(BIGINT, hashes))
    # Where values are many, a small share of the range already holds enough of them.
    share = min(2 * _SKETCH_SIZE / max(groups.sizes.min(), 1), 1)
    while True:
        rows = true_rows(hashes < int(share * 2**61))
        keys = [Numbers(BIGINT, each[rows]) for each in (groups.ids, hashes)]
        rows = rows[group_rows(keys, len(rows)).firsts]
        owners, distinct = groups.take(rows), Numbers(BIGINT, hashes[rows])
        if share == 1 or owners.sizes.min() >= _SKETCH_SIZE:
            break
        share = min(8 * share, 1)
    last = Ranking(owners, distinct).nth(owners.sizes.clip(1, _SKETCH_SIZE) - 1)
    kept = true_rows(distinct.values <= last.values[owners.ids])
    return nested.lists(_SKETCH, *in_runs(owners.take(kept), distinct.take(kept)))


@scalar("$estimate", args=(_SKETCH,), returns=BIGINT)
def _estimate(sketches: Vector) -> Array:
    """The more values there are, the smaller the greatest of their least hashes."""
    offsets, hashes = nested.list_parts(sketches)
    counts = np.diff(offsets)
    full = np.flatnonzero(counts == _SKETCH_SIZE)
    greatest = longs(hashes)[nested.spans(offsets[full], counts[full])].reshape(-1, _SKETCH_SIZE)
    counts[full] = np.rint((_SKETCH_SIZE - 1) * 2.0**61 / greatest.max(axis=1))
    return counts
