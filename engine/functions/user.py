"""Python functions that users add to a connection."""

import traceback
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from engine import types
from engine.columns.combine import interleave
from engine.columns.convert import from_arrow, to_arrow
from engine.columns.rows import true_rows
from engine.columns.vector import Vector, both, constant
from engine.errors import BindError, DataError
from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.registry import MACROS, SCALARS, Typer, choose, fixed
from engine.plan.expr import Call, Expr


class UserFunction(str):
    """The name of a call that carries its code, and so takes it through rewrites to the workers.

    It equals only itself and its copies: two connections may use one name for different code.
    """

    _identity: int
    _code: Callable[..., Any]
    _takes: tuple[pa.DataType, ...]
    _gives: pa.DataType

    def __new__(
        cls,
        name: str,
        code: Callable[..., Any],
        takes: Sequence[pa.DataType],
        gives: pa.DataType,
        identity: int | None = None,
    ) -> UserFunction:
        self = super().__new__(cls, name)
        self._code, self._takes, self._gives = code, tuple(takes), gives
        self._identity = identity or uuid.uuid4().int
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return UserFunction, (str(self), self._code, self._takes, self._gives, self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserFunction) and self._identity == other._identity

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def typer(self) -> Typer:
        return fixed(tuple(map(types.from_arrow, self._takes)), types.from_arrow(self._gives))

    def call(self, args: Sequence[Expr]) -> Call:
        _, signature = choose(str(self), [self], args)
        return Call(self, signature.cast_arguments(args), signature.returns)

    def run(self, rows: int, args: list[Vector]) -> Vector:
        """The code never sees a row with a NULL argument; such a row gives NULL."""
        type, valid = types.from_arrow(self._gives), None
        for arg in args:
            valid = both(valid, arg.valid)
        if valid is None or valid.all():
            return from_arrow(self._invoke(rows, args), type)
        if not valid.any():
            return constant(type, None, rows)
        kept = true_rows(valid)
        result = self._invoke(len(kept), [arg.take(kept) for arg in args])
        return interleave(type, rows, [(kept, from_arrow(result, type))])

    def _invoke(self, rows: int, args: list[Vector]) -> pa.Array | pa.ChunkedArray:
        try:
            pairs = zip(args, self._takes, strict=True)
            result = self._code(*(to_arrow(arg).cast(arrow) for arg, arrow in pairs))
        except Exception as error:
            inner = error.__traceback__.tb_next if error.__traceback__ else None
            report = "".join(traceback.format_exception(type(error), error, inner)).rstrip()
            raise DataError(f'the Python function "{self}" failed:\n{report}') from None
        try:
            if not isinstance(result, pa.Array | pa.ChunkedArray):
                result = pa.array(result, self._gives)
            result = result.cast(self._gives)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            message = f'the Python function "{self}" must return an array of {self._gives}: {error}'
            raise DataError(message) from None
        if len(result) != rows:
            raise DataError(
                f'the Python function "{self}" gave {len(result)} values for {rows} rows'
            )
        return result


def create_function(
    functions: dict[str, Any],
    name: str,
    code: Callable[..., Any],
    takes: Sequence[pa.DataType],
    gives: pa.DataType,
) -> None:
    """Add a function that maps Arrow arrays to one as long, or replace one of the same name."""
    if not (isinstance(name, str) and name and callable(code)):
        raise BindError("a Python function needs a name and something to call")
    listed = isinstance(takes, list | tuple) and len(takes) > 0
    if not listed or not all(isinstance(each, pa.DataType) for each in (*takes, gives)):
        raise BindError(
            f'"{name}" needs a list of one or more Arrow types for its arguments, and one for its '
            "result",
            hint="for example [pyarrow.string()], pyarrow.int64()",
        )
    if any(name.lower() in builtins for builtins in (SCALARS, MACROS, AGGREGATES)):
        raise BindError(f'"{name}" is the name of a built-in function')
    for arrow in (*takes, gives):
        types.from_arrow(arrow)
    functions[name.lower()] = UserFunction(name, code, takes, gives)
