"""Compute expressions over a batch."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from engine.columns import widths
from engine.columns.batch import Batch
from engine.columns.combine import choose, concat, interleave
from engine.columns.convert import from_arrow
from engine.columns.rows import all_rows, gather, true_rows
from engine.columns.vector import (
    Coded,
    Constant,
    Numbers,
    Vector,
    booleans,
    both,
    constant,
    is_boxed,
    is_true,
)
from engine.errors import BindError, DataError
from engine.functions.casts import cast_vector
from engine.functions.infinity import around_infinity
from engine.functions.membership import is_in
from engine.functions.registry import SCALARS, is_volatile, overload_of
from engine.functions.user import UserFunction
from engine.kernels.jit import Array
from engine.plan.expr import Call, Column, Expr, Literal
from engine.types import SqlType

_SPARSE_SHARE = 1 / 16
_FEW_BRANCHES = 5
_NULL_AT_INFINITY = ("last_day", "dayname", "monthname")


class Evaluator:
    """Evaluates expressions over one batch; what they share is computed once."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._known: dict[Expr, Vector] = {}

    def __call__(self, expr: Expr) -> Vector:
        if isinstance(expr, Column):
            return self._batch[expr]
        if isinstance(expr, Literal):
            return Constant(expr.vector, self._batch.rows)
        assert isinstance(expr, Call)
        if expr not in self._known:
            if not self._batch.rows:
                return concat(expr.type, [])
            if expr.name in SCALARS and overload_of(expr).volatile:
                return self._volatile(expr)
            self._known[expr] = self._call(expr)
        return self._known[expr]

    def _call(self, call: Call) -> Vector:
        match call.name:
            case "and" | "or":
                return _connective(call.name == "and", [self(arg) for arg in call.args])
            case "case":
                return self._case(call)
            case "coalesce":
                return self._coalesce(call)
            case "in":
                value = self(call.args[0])
                return _apply(lambda each: is_in(each, call), call.type, [value], cheap=True)
            case "cast" | "try_cast":
                value, lenient = self(call.args[0]), call.name == "try_cast"
                cheap = value.type.is_numeric and call.type.is_numeric
                convert = functools.partial(cast_vector, target=call.type, lenient=lenient)
                return _apply(convert, call.type, [value], cheap, strict=False)
            case UserFunction() as function:
                return function.run(self._batch.rows, [self(arg) for arg in call.args])
        return self._function(call)

    def _function(self, call: Call) -> Vector:
        overload, args = overload_of(call), [self(arg) for arg in call.args]

        def run(*vectors: Vector) -> Vector:
            try:
                with np.errstate(all="ignore"):
                    return _as_vector(overload.run(call.type, *vectors), call.type)
            except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
                raise DataError(f"{call.name}: {error}") from None

        def run_on_finite(*vectors: Vector) -> Vector:
            return around_infinity(run, call.type, vectors, call.name not in _NULL_AT_INFINITY)

        compute = run_on_finite if overload.on_calendar else run
        return _apply(compute, call.type, args, overload.cheap, overload.strict)

    def _volatile(self, call: Call) -> Vector:
        return _as_vector(overload_of(call).run(call.type, self._batch, *call.args), call.type)

    def _case(self, call: Call) -> Vector:
        """Each result is computed only for the rows that choose it, so no other row can raise."""
        conditions, results = call.args[:-1:2], (*call.args[1::2], call.args[-1])
        if _can_blend(results) and all(map(is_plain_test, conditions[1:])):
            blend = self(results[-1])
            for condition, result in zip(conditions[::-1], results[-2::-1], strict=True):
                blend = choose(is_true(self(condition)), self(result), blend)
            return blend
        parts: list[tuple[Array, Vector]] = []
        rows, rest = all_rows(self._batch.rows), self._batch
        for condition, result in zip(conditions, results, strict=False):
            mask = is_true((Evaluator(rest) if parts else self)(condition))
            chosen, others = true_rows(mask), true_rows(~mask)
            if len(chosen):
                parts.append((gather(rows, chosen), Evaluator(rest.take(chosen))(result)))
                rows, rest = gather(rows, others), rest.take(others)
            if not len(rows):
                break
        else:
            parts.append((rows, Evaluator(rest)(call.args[-1])))
        return parts[0][1] if len(parts) == 1 else interleave(call.type, self._batch.rows, parts)

    def _coalesce(self, call: Call) -> Vector:
        if len(call.args) == 2 and _can_blend(call.args[1:]):
            value, other = map(self, call.args)
            return value if (present := value.valid) is None else choose(present, value, other)
        parts: list[tuple[Array, Vector]] = []
        rows, rest = all_rows(self._batch.rows), self._batch
        for arg in call.args:
            vector = Evaluator(rest)(arg)
            if (valid := vector.valid) is None or valid.all():
                if not parts:
                    return vector
                parts.append((rows, vector))
                break
            kept, absent = true_rows(valid), true_rows(~valid)
            parts.append((gather(rows, kept), vector.take(kept)))
            rows, rest = gather(rows, absent), rest.take(absent)
        return interleave(call.type, self._batch.rows, parts)


def _can_blend(results: Sequence[Expr]) -> bool:
    """Whether they are a few numbers that cannot raise, so that no rows need be set aside."""
    are_plain = all(isinstance(each, Column | Literal) for each in results)
    return are_plain and len(results) <= _FEW_BRANCHES and not is_boxed(results[0].type)


def select(batch: Batch, conjuncts: Sequence[Expr]) -> Batch:
    """The rows for which every conjunct is TRUE. One that might raise sees only the rows that
    those before it let through."""
    mask: Array | None = None
    for conjunct in conjuncts:
        if mask is not None:
            sparse = np.count_nonzero(mask) < _SPARSE_SHARE * batch.rows
            if sparse or not is_plain_test(conjunct):
                batch, mask = batch.filter(mask), None
        if not batch.rows:
            return batch
        mask = both(mask, is_true(Evaluator(batch)(conjunct)))
    return batch if mask is None else batch.filter(mask)


def is_plain_test(expr: Expr) -> bool:
    """Whether a predicate cannot raise, and is so fast that skipping rows would gain nothing."""
    if not isinstance(expr, Call):
        return True
    plain = ("=", "<>", "<", "<=", ">", ">=", "in", "and", "or", "not", "is null")
    return expr.name in plain and all(map(is_plain_test, expr.args))


def fold(expr: Expr) -> Literal:
    """The value of an expression that reads no column."""
    return Literal(Evaluator(Batch(1, {}))(expr).item(0), expr.type)


def constant_value(expr: Expr, type: SqlType, role: str) -> Any:
    """The value of an argument that is needed before the query runs."""
    if expr.columns or is_volatile(expr):
        raise BindError(f"{role} must be a constant")
    return cast_vector(Evaluator(Batch(1, {}))(expr), type).item(0)


def _apply(
    run: Callable[..., Vector], type: SqlType, args: list[Vector], cheap: bool, strict: bool = True
) -> Vector:
    """Run a function on as few values as will do."""
    compute = _skipping_nulls(run, type) if strict else run
    varying = [arg for arg in args if not isinstance(arg, Constant)]
    if not varying:
        return Constant(compute(*(arg.slice(0, 1) for arg in args)), len(args[0]))
    if len(varying) == 1 and (few := _few_values(varying[0], cheap)):
        codes, values = few
        # The failure may come from a value that no row has.
        with contextlib.suppress(DataError):
            shortened = (
                Constant(arg.one, len(values)) if isinstance(arg, Constant) else values
                for arg in args
            )
            return _expand(compute(*shortened), codes)
    return compute(*args)


def _few_values(vector: Vector, cheap: bool) -> tuple[Array, Vector] | None:
    """Codes into a short list of values, for a vector that has one or is in a short range."""
    if isinstance(vector, Coded):
        return (vector.codes, vector.dictionary) if vector.saves_work else None
    if cheap or not vector.type.is_counted or vector.valid is not None:
        return None
    low, high = vector.bounds
    if 4 * (high - low + 1) > len(vector) or widths.is_wide(vector.values) or high >= 2**62:
        return None
    codes = (vector.values - np.int64(low)).astype(np.int32)
    return codes, Numbers(vector.type, widths.shrink(np.arange(low, high + 1))[0])


def _expand(results: Vector, codes: Array) -> Vector:
    if isinstance(results, Numbers) and results.values.dtype == np.bool_ and results.valid is None:
        # One comparison of the codes is ten times as fast as looking each up.
        for wanted in (True, False):
            if len(matching := np.flatnonzero(results.values == wanted)) == 1:
                code = int(matching[0])
                return booleans(codes == code if wanted else codes != code)
    return results.take(codes)


def _skipping_nulls(run: Callable[..., Vector], type: SqlType) -> Callable[..., Vector]:
    def compute(*args: Vector) -> Vector:
        valid = None
        for arg in args:
            valid = both(valid, arg.valid)
        if valid is None:
            return run(*args)
        if not valid.any():
            return constant(type, None, len(valid))
        # The failure may come from what a NULL happens to hold.
        with contextlib.suppress(DataError):
            return run(*args).masked(valid)
        rows = true_rows(valid)
        return interleave(type, len(valid), [(rows, run(*(arg.take(rows) for arg in args)))])

    return compute


def _as_vector(result: Vector | Array | pa.Array, type: SqlType) -> Vector:
    if isinstance(result, Vector):
        return result
    return Numbers(type, result) if isinstance(result, np.ndarray) else from_arrow(result, type)


def _connective(conjunction: bool, args: list[Vector]) -> Vector:
    """AND or OR. One FALSE decides an AND, and one TRUE an OR, whatever else is NULL."""
    decided, known = np.zeros(len(args[0]), np.bool_), None
    for arg in args:
        decisive, valid = ~arg.values if conjunction else arg.values, arg.valid
        decided |= decisive if valid is None else decisive & valid
        known = both(known, valid)
    return booleans(
        ~decided if conjunction else decided, None if known is None else known | decided
    )
