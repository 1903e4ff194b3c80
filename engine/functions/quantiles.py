"""Aggregates of a whole distribution. They need all of a group's values in one place."""

import bisect
import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

import numpy as np

from engine import types
from engine.columns import exact, nested, widths
from engine.columns.grouping import Groups, group_rows
from engine.columns.ordering import Direction, ordinals, sort_rows
from engine.columns.rows import all_rows, gather, sort_by_bucket
from engine.columns.vector import Numbers, Vector, constant
from engine.columns.words import as_counted
from engine.errors import BindError
from engine.functions.aggregate_registry import AggregateBuilder, aggregate, derived_aggregate
from engine.functions.aggregates import add_floats, same_type, value_at_extreme
from engine.functions.arithmetic import exact_distance
from engine.functions.calendar import longs
from engine.functions.casts import cast_vector
from engine.functions.evaluate import constant_value
from engine.functions.registry import Signature
from engine.functions.temporal import days_and_time
from engine.kernels import ranks
from engine.kernels.jit import Array
from engine.plan.expr import Expr, Literal
from engine.types import BIGINT, DOUBLE, HUGEINT, INTERVAL, SqlType

_FRACTIONS = types.list_of(DOUBLE)


class Ranked(Protocol):
    """Finds each group's nth least value."""

    def nth(self, places: Array) -> Vector:
        """Counted from 0. A group without rows gets any value."""

    def next_after(self, places: Array, wanted: Array) -> Vector:
        """Right after `nth`, the value that follows it where that is `wanted`."""


class Ranking:
    """Selects within the groups, where sorting would do more than is needed."""

    def __init__(self, groups: Groups, values: Vector) -> None:
        self._values, words = values, widths.at_least(ordinals(values), 8)
        if groups.count == 1:
            self._rows, self._words = all_rows(len(values)), words.copy()
        else:
            self._rows = sort_by_bucket(groups.ids, groups.count)[0]
            self._words = gather(words, self._rows)
        self._offsets = nested.offsets_of(groups.sizes)

    def nth(self, places: Array) -> Vector:
        starts, ends = self._offsets[:-1], self._offsets[1:]
        ranks.select(self._words, self._rows, starts, ends, starts + places)
        return self._at(starts + places)

    def next_after(self, places: Array, wanted: Array) -> Vector:
        starts = self._offsets[:-1] + places + wanted
        ranks.select(self._words, self._rows, starts, self._offsets[1:] * wanted, starts)
        return self._at(starts)

    def _at(self, places: Array) -> Vector:
        return self._values.take(self._rows.take(places, mode="clip"))


class _PlainRanking:
    """One group of machine numbers needs no row numbers, and NumPy selects it in vector steps."""

    def __init__(self, values: Vector) -> None:
        self._type, self._values = values.type, values.values.copy()
        self._settled = [-1, len(values)]

    def nth(self, places: Array) -> Vector:
        place, settled = int(places[0]), self._settled
        if place not in settled:
            bisect.insort(settled, place)
            before, _, after = settled[settled.index(place) - 1 :][:3]
            self._values[before + 1 : after].partition(place - before - 1)
        return Numbers(self._type, self._values[places])

    def next_after(self, places: Array, wanted: Array) -> Vector:
        return self.nth(places + wanted)


def _interpolated_type(type: SqlType) -> SqlType | None:
    if type.is_integer or type is types.NULL:
        return DOUBLE
    if type is types.DATE:
        return types.TIMESTAMP
    return type if type.is_numeric or type.is_temporal or type is INTERVAL else None


def _with_fractions(args: Sequence[Expr], continuous: bool = False) -> Signature | None:
    if len(args) != 2:
        return None
    type = _interpolated_type(args[0].type) if continuous else args[0].type
    if type is None:
        return None
    if args[1].type.is_nested:
        return Signature((args[0].type, _FRACTIONS), types.list_of(type))
    return Signature((args[0].type, DOUBLE), type)


_continuous = functools.partial(_with_fractions, continuous=True)


def _quantiles(type: SqlType, groups: Groups, values: Vector, given: Vector, blend: bool) -> Vector:
    if not len(values):
        return constant(type, None, groups.count)
    is_plain = (
        groups.count == 1 and isinstance(values, Numbers) and values.values.dtype.kind in "if"
    )
    ranking = _PlainRanking(values) if is_plain else Ranking(groups, values)
    return quantiles_of(type, ranking, groups.sizes, given, blend)


def quantiles_of(
    type: SqlType, ranking: Ranked, sizes: Array, given: Vector, blend: bool
) -> Vector:
    """Of groups of these sizes. A negative fraction counts from the greatest value."""
    results = []
    listed = given.type.is_nested
    element = nested.element_type(type) if listed else type
    for fraction in given.item(0).as_py() if listed else [given.item(0)]:
        if blend:
            results.append(interpolated(element, ranking, sizes, fraction))
            continue
        # As a decimal, so that 0.3 of ten rows is three rows and no more.
        share = Fraction(str(abs(fraction))).limit_denominator(10**9)
        places = (-(-sizes * share.numerator // share.denominator) - 1).clip(0)
        results.append(ranking.nth(sizes - 1 - places if fraction < 0 else places))
    whole = nested.zipped(type, results, len(sizes)) if listed else results[0].compact()
    return whole.masked(None if sizes.all() else sizes > 0)


def interpolated(type: SqlType, ranking: Ranked, sizes: Array, fraction: float) -> Vector:
    position = (sizes - 1).clip(0) * (fraction if fraction >= 0 else 1 + fraction)
    places = position.astype(np.int64)
    share = position - places
    low = cast_vector(ranking.nth(places), type)
    high = cast_vector(ranking.next_after(places, share > 0), type)
    if type.is_float:
        blend = low.values * (1 - share) + high.values * share
        return Numbers(type, np.where(share > 0, blend, low.values).astype(low.values.dtype))
    if type is INTERVAL:
        low, high = (exact.rescale(HUGEINT, as_counted(each), -3) for each in (low, high))
    if type.is_decimal and max(map(exact.magnitude, (low, high))) < 2**53:
        blend = exact.to_floats(low) * (1 - share) + exact.to_floats(high) * share
        return Numbers(type, blend.astype(np.int64).clip(low.values, high.values))
    step = np.floor(
        exact.to_floats(exact.subtract(HUGEINT, high, low)) * share + 0.5 * (not type.is_decimal)
    )
    result = exact.add(low.type, low, cast_vector(Numbers(DOUBLE, step), HUGEINT))
    return days_and_time(longs(result)) if type is INTERVAL else result


aggregate("$quantile_disc", typer=_with_fractions, merge=None)(
    functools.partial(_quantiles, blend=False)
)
aggregate("$quantile_cont", typer=_continuous, merge=None)(
    functools.partial(_quantiles, blend=True)
)


def _checked(fractions: Expr) -> Literal:
    value = constant_value(fractions, fractions.type, "the fraction of a quantile")
    each = value.as_py() if value is not None and fractions.type.is_nested else [value]
    if not all(fraction is not None and -1 <= fraction <= 1 for fraction in each):
        raise BindError("the fraction of a quantile must be from -1 to 1")
    return Literal(value, fractions.type)


@derived_aggregate(
    "quantile_disc", "quantile", "approx_quantile", "reservoir_quantile", typer=_with_fractions
)
def discrete(aggregated: AggregateBuilder, value: Expr, fractions: Expr) -> Expr:
    """The least value that a fraction of the values do not exceed; for a list of fractions, a list.
    All four are exact."""
    return aggregated("$quantile_disc", value, _checked(fractions))


@derived_aggregate("quantile_cont", typer=_continuous)
def continuous(aggregated: AggregateBuilder, value: Expr, fractions: Expr) -> Expr:
    """As `quantile_disc`, but interpolated between neighbours."""
    return aggregated("$quantile_cont", value, _checked(fractions))


@derived_aggregate("median", typer=same_type)
def median(aggregated: AggregateBuilder, value: Expr) -> Expr:
    """The middle value; between two numbers or times, their mean."""
    name = "$quantile_cont" if _interpolated_type(value.type) else "$quantile_disc"
    return aggregated(name, value, Literal(0.5, DOUBLE))


def _deviating(args: Sequence[Expr]) -> Signature | None:
    type = _interpolated_type(args[0].type) if len(args) == 1 else None
    if type is None or type is INTERVAL:
        return None
    type = types.TIMESTAMP if type is types.TIMESTAMP_NS else type
    return Signature((type,), INTERVAL if type.is_temporal else type)


@aggregate("mad", typer=_deviating, merge=None)
def median_deviation(type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The median distance from the median."""
    if not len(values):
        return constant(type, None, groups.count)
    given = values.type
    middle = interpolated(given, Ranking(groups, values), groups.sizes, 0.5).take(groups.ids)
    result = interpolated(given, Ranking(groups, distance(values, middle)), groups.sizes, 0.5)
    return as_deviation(type, result).masked(groups.occupied)


def distance(values: Vector, others: Vector) -> Vector:
    """In the values' own type, even for times."""
    type = values.type
    if type.is_float:
        return Numbers(type, np.abs(values.values - others.values))
    return exact_distance(type, exact.subtract(type, values, others))


def as_deviation(type: SqlType, distances: Vector) -> Vector:
    return days_and_time(longs(distances)) if type is INTERVAL else distances


def tally(groups: Groups, values: Vector) -> tuple[Groups, Vector, Array]:
    """Each group's distinct values, in the order of their first rows, and how often each occurs."""
    pairs = group_rows([Numbers(BIGINT, groups.ids), values], len(values))
    order = pairs.firsts.argsort()
    return groups.take(pairs.firsts[order]), values.take(pairs.firsts[order]), pairs.sizes[order]


@aggregate("mode", typer=same_type, merge=None, ordered=True)
def mode(_type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The most frequent value; among equals, the first."""
    owners, distinct, counts = tally(groups, values)
    return value_at_extreme(owners, distinct, Numbers(BIGINT, counts), greatest=True)


def _measuring(args: Sequence[Expr]) -> Signature | None:
    return Signature((args[0].type,), DOUBLE) if len(args) == 1 else None


@aggregate("entropy", typer=_measuring, merge=None)
def entropy(type: SqlType, groups: Groups, values: Vector) -> Vector:
    """The entropy of the values, in bits."""
    owners, _, counts = tally(groups, values)
    shares = counts / groups.sizes[owners.ids]
    return Numbers(type, add_floats(owners, shares * np.log2(1 / shares)))


def _counting_values(args: Sequence[Expr]) -> Signature | None:
    type = types.map_of(args[0].type, types.UBIGINT) if len(args) == 1 else None
    return Signature((type.fields[0][1],), type) if type else None


@aggregate("histogram", typer=_counting_values, merge=None)
def histogram(type: SqlType, groups: Groups, values: Vector) -> Vector:
    """A map from each value to how often it occurs."""
    owners, distinct, counts = tally(groups, values)
    rows = sort_rows([Numbers(BIGINT, owners.ids), distinct], [Direction()] * 2, len(counts))
    fields = [distinct.take(rows), Numbers(types.UBIGINT, counts[rows])]
    entries = nested.structs(nested.element_type(type), fields)
    return nested.lists(type, nested.offsets_of(owners.sizes), entries, owners.occupied)
