"""Variance, covariance, regression and shape.

A group's state is its count, its means, and sums of products of deviations from those means. Sums
of plain squares would be simpler to merge, but lose all digits when the mean dwarfs the spread.
"""

import functools
import itertools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from engine import types
from engine.columns import nested
from engine.columns.grouping import Groups
from engine.columns.rows import gather
from engine.columns.vector import Numbers, Vector
from engine.functions.aggregate_registry import AggregateBuilder, aggregate, derived_aggregate
from engine.functions.aggregates import add_floats, same_type
from engine.functions.coerce import cast
from engine.functions.registry import call, fixed, scalar
from engine.kernels.jit import Array
from engine.plan.expr import Expr, Literal
from engine.types import DOUBLE, SqlType

# A field "x" is the mean of x, and "xxy" the sum of (x - its mean)^2 * (y - its mean).
_STATES = {
    "$spread": ("x", "xx"),
    "$shape": ("x", "xx", "xxx", "xxxx"),
    "$relation": ("y", "x", "yy", "xx", "xy"),
}


def _state_type(state: str) -> SqlType:
    return types.struct_of(*((field, DOUBLE) for field in ("n", *_STATES[state])))


def _arguments(state: str) -> tuple[SqlType, ...]:
    return tuple(DOUBLE for field in _STATES[state] if len(field) == 1)


def _fields(state: Vector) -> dict[str, Array]:
    parts = zip(state.type.fields, nested.struct_parts(state), strict=True)
    return {name: part.values for (name, _), part in parts}


def _of_rows(type: SqlType, groups: Groups, *values: Vector) -> Vector:
    means = zip(type.fields[1:], values, strict=False)
    return _combine(type, groups, {name: value.values for (name, _), value in means})


@aggregate("$merge_moments", typer=same_type, merge="$merge_moments")
def _of_states(type: SqlType, groups: Groups, states: Vector) -> Vector:
    parts = _fields(states)
    occupied = np.flatnonzero(parts["n"]).astype(np.int32)
    return _combine(type, groups.take(occupied), {k: v[occupied] for k, v in parts.items()})


def _combine(type: SqlType, groups: Groups, parts: dict[str, Array]) -> Vector:
    """The state of each group from those of its parts. A row is a part with only means."""
    weights = parts.get("n")
    count = groups.sizes.astype(np.float64) if weights is None else add_floats(groups, weights)
    results, deviations = [count], {}

    def each_row(values: Array) -> Array:
        return values if groups.count == 1 else gather(values, groups.ids)

    for name, _ in type.fields[1:]:
        if not len(groups.ids):
            results.append(np.zeros(groups.count))
        elif len(name) == 1:
            # Measured from one of its own values, a constant group has a spread of exactly 0.
            origin = gather(parts[name], groups.firsts)
            offsets = parts[name] - each_row(origin)
            shift = add_floats(groups, offsets if weights is None else offsets * weights) / count
            offsets -= each_row(shift)
            deviations[name] = offsets
            results.append(origin + shift)
        else:
            results.append(add_floats(groups, _recentred(name, parts, deviations)))
    return nested.structs(type, [Numbers(DOUBLE, each) for each in results])


def _recentred(name: str, parts: dict[str, Array], deviations: dict[str, Array]) -> Array:
    """Each part's sum of products about the group's means, by the binomial theorem."""
    total: Array = functools.reduce(np.multiply, (deviations[letter] for letter in name))
    if "n" not in parts:
        return total
    total = total * parts["n"]
    for own in itertools.product((False, True), repeat=len(name)):
        if sum(own) > 1:
            shifts = (
                deviations[letter] for letter, kept in zip(name, own, strict=True) if not kept
            )
            total += parts["".join(itertools.compress(name, own))] * math.prod(shifts)
    return total


def _skewness(s: Any) -> Array:
    return np.asarray(np.sqrt(s.n * (s.n - 1)) / (s.n - 2) * s.xxx / s.n / (s.xx / s.n) ** 1.5)


def _kurtosis(s: Any) -> Array:
    ratio = s.n * s.xxxx / s.xx**2
    return np.asarray((s.n - 1) * ((s.n + 1) * ratio - 3 * (s.n - 1)) / ((s.n - 2) * (s.n - 3)))


def _correlation(s: Any) -> Array:
    return np.asarray(s.xy / (np.sqrt(s.xx) * np.sqrt(s.yy)))


def _variance(s: Any, lost: int) -> Array:
    return np.where(s.n > 1, s.xx / (s.n - lost), 0.0)


def _statistic(
    names: str,
    state: str,
    doc: str,
    formula: Callable[[Any], Array],
    defined: Callable[[Any], Array] = lambda s: s.n > 0,
) -> None:
    finish = "$" + names.split()[0]

    @scalar(finish, args=(_state_type(state),), returns=DOUBLE, cheap=True)
    def compute(states: Vector) -> Vector:
        fields = SimpleNamespace(**_fields(states))
        return Numbers(DOUBLE, formula(fields), defined(fields))

    def of_one(aggregated: AggregateBuilder, x: Expr) -> Expr:
        return call(finish, aggregated(state, x))

    def of_two(aggregated: AggregateBuilder, y: Expr, x: Expr) -> Expr:
        return call(finish, aggregated(state, y, x))

    expand: Callable[..., Expr] = of_one if len(_arguments(state)) == 1 else of_two
    expand.__doc__ = doc
    derived_aggregate(*names.split(), typer=fixed(_arguments(state), DOUBLE))(expand)


for _state in _STATES:
    aggregate(_state, typer=fixed(_arguments(_state), _state_type(_state)), merge="$merge_moments")(
        _of_rows
    )

for _names, _doc, *_formulas in (
    ("var_samp variance", "The sample variance.", lambda s: _variance(s, 1), lambda s: s.n > 1),
    ("var_pop", "The population variance.", lambda s: _variance(s, 0)),
    (
        "stddev_samp stddev",
        "The sample standard deviation.",
        lambda s: np.sqrt(_variance(s, 1)),
        lambda s: s.n > 1,
    ),
    ("stddev_pop", "The population standard deviation.", lambda s: np.sqrt(_variance(s, 0))),
    ("sem", "The standard error of the mean.", lambda s: np.sqrt(_variance(s, 0) / s.n)),
):
    _statistic(_names, "$spread", _doc, *_formulas)

for _names, _doc, *_formulas in (
    ("skewness", "The sample skewness.", _skewness, lambda s: (s.n > 2) & (s.xx != 0)),
    ("kurtosis", "The sample excess kurtosis.", _kurtosis, lambda s: (s.n > 3) & (s.xx != 0)),
    (
        "kurtosis_pop",
        "The population excess kurtosis.",
        lambda s: s.n * s.xxxx / s.xx**2 - 3,
        lambda s: (s.n > 1) & (s.xx != 0),
    ),
):
    _statistic(_names, "$shape", _doc, *_formulas)

for _names, _doc, *_formulas in (
    ("covar_pop", "The population covariance.", lambda s: s.xy / s.n),
    ("covar_samp", "The sample covariance.", lambda s: s.xy / (s.n - 1), lambda s: s.n > 1),
    ("corr", "Pearson's correlation.", _correlation),
    ("regr_avgx", "The mean of x over the pairs (y, x).", lambda s: s.x),
    ("regr_avgy", "The mean of y over the pairs (y, x).", lambda s: s.y),
    ("regr_sxx", "The sum of the squared deviations of x.", lambda s: s.xx),
    ("regr_syy", "The sum of the squared deviations of y.", lambda s: s.yy),
    ("regr_sxy", "The sum of the products of the deviations.", lambda s: s.xy),
    ("regr_slope", "The slope of the least-squares line of y on x.", lambda s: s.xy / s.xx),
    (
        "regr_intercept",
        "The intercept of the least-squares line of y on x.",
        lambda s: s.y - s.x * s.xy / s.xx,
        lambda s: s.xx != 0,
    ),
    (
        "regr_r2",
        "The share of the variance of y that the line explains.",
        lambda s: np.where(s.yy != 0, _correlation(s) ** 2, 1.0),
        lambda s: s.xx != 0,
    ),
):
    _statistic(_names, "$relation", _doc, *_formulas)


@derived_aggregate("regr_count", typer=fixed((DOUBLE, DOUBLE), types.UINTEGER))
def pair_count(aggregated: AggregateBuilder, y: Expr, x: Expr) -> Expr:
    """The number of pairs without a NULL."""
    state = aggregated("$relation", y, x)
    return cast(call("struct_extract", state, Literal("n", types.VARCHAR)), types.UINTEGER)
