"""Fill values into a template, in the notation of C or of Python."""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from engine.columns.vector import Boxed, Vector, constant
from engine.errors import DataError, UnsupportedError
from engine.functions.casts import cast_vector
from engine.functions.registry import Lenient, Signature, per_value, scalar
from engine.functions.strings import joined, unpadded
from engine.functions.text import characters
from engine.plan.expr import Expr
from engine.types import DOUBLE, VARCHAR, SqlType

_REST = r"(?P<width>\d{0,4})(?P<commas>,?)(?:\.(?P<precision>\d{1,3}))?"
_OF_C = re.compile(
    rf"%(?:(?P<place>\d+)\$)?(?P<flags>[-+ 0]*){_REST}(?:hh?|ll?)?(?P<kind>.?)", re.S
)
_OF_PYTHON = re.compile(rf"(?:(?P<fill>.)?(?P<align>[<>^]))?(?P<flags>[+ ]?0?){_REST}(?P<kind>.?)")
_PADDERS = {"<": pc.utf8_rpad, ">": pc.utf8_lpad, "^": pc.utf8_center}


class _Field(NamedTuple):
    place: int
    style: re.Match[str]
    align: str | None
    fill: str = " "


def _with_values(args: Sequence[Expr]) -> Signature | None:
    given = (arg.type for arg in args[1:])
    kept = (DOUBLE if t.is_decimal or t.is_float else t if t.is_integer else VARCHAR for t in given)
    return Lenient((VARCHAR, *kept), VARCHAR) if args else None


@scalar("printf", typer=_with_values)
def printf(_type: SqlType, template: Vector, *values: Vector) -> Vector:
    """Values filled into a template such as '%s has %05.2f'."""
    return _filled(template, _c_parts, template, *values)


@scalar("format", typer=_with_values)
def format_values(_type: SqlType, template: Vector, *values: Vector) -> Vector:
    """Values filled into a template such as '{} has {:,.2f}'."""
    return _filled(template, _python_parts, template, *values)


def _c_parts(template: str) -> Iterator[str | _Field]:
    done = count = 0
    for style in _OF_C.finditer(template):
        yield template[done : style.start()]
        done = style.end()
        if style[0] == "%%":
            yield "%"
        else:
            count += 1
            yield _Field(
                int(style["place"] or count) - 1, style, "<" if "-" in style["flags"] else ">"
            )
    yield template[done:]


def _python_parts(template: str) -> Iterator[str | _Field]:
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError as error:
        raise DataError(f"the template '{template}' is malformed: {error}") from None
    count = 0
    for text, place, written, conversion in parts:
        yield text
        if place is not None:
            style = _OF_PYTHON.fullmatch(written or "")
            if style is None or conversion or not (place or "0").isdecimal():
                raise UnsupportedError(f"a field of the template '{template}' is not supported")
            yield _Field(int(place or count), style, style["align"], style["fill"] or " ")
            count += 1


@per_value(0)
def _filled(
    template: str, parse: Callable[[str], Iterator[str | _Field]], rows: Vector, *values: Vector
) -> Vector:
    pieces: list[Vector | str] = [constant(VARCHAR, "", len(rows))]
    for part in parse(template):
        if isinstance(part, _Field) and not 0 <= part.place < len(values):
            raise DataError(f"the template '{template}' needs more values")
        pieces.append(part if isinstance(part, str) else _written(part, values[part.place]))
    return joined(*pieces)


def _written(field: _Field, value: Vector) -> Vector:
    flags, kind, precision = field.style["flags"], field.style["kind"], field.style["precision"]
    width, is_number = int(field.style["width"] or 0), value.type.is_numeric
    fitting = "fFeEgG" if value.type is DOUBLE else "di" if is_number else "s"
    if kind not in fitting or (precision and value.type.is_integer):
        raise UnsupportedError(f'the field "{field.style[0]}" is not supported for {value.type}')
    if value.type is DOUBLE and (kind or precision):
        text = unpadded(np.char.mod(f"%.{precision or 6}{kind or 'g'}".encode(), value.values))
    else:
        text = cast_vector(value, VARCHAR)
    if precision and not is_number:
        text = characters(text, np.zeros(1, np.int64), np.array([int(precision)]))
    array = text.array
    if is_number:
        while (
            field.style["commas"] and pc.any(pc.match_substring_regex(array, r"^-?\d{4}")).as_py()
        ):
            array = pc.replace_substring_regex(array, r"^(-?\d+)(\d{3})", r"\1,\2")
        if sign := flags.strip("-0")[:1]:
            array = pc.replace_substring_regex(array, "^[^-]", sign + r"\0")
        if "0" in flags and field.align != "<":
            array = pc.replace_substring_regex(
                pc.utf8_lpad(array, width, "0"), "^(0+)([-+ ])", r"\2\1"
            )
    return Boxed(VARCHAR, _PADDERS[field.align or "<>"[is_number]](array, width, field.fill))
