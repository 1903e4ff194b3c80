"""Write and read timestamps by a format such as '%Y-%m-%d'."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.columns.combine import interleave
from engine.columns.rows import true_rows
from engine.columns.vector import Vector, string_parts
from engine.errors import DataError, UnsupportedError
from engine.functions.calendar import (
    DAY,
    DAY_NAMES,
    HOUR,
    MINUTE,
    MONTH_NAMES,
    SECOND,
    Moments,
    dates_of,
    first_days,
    modulo,
    timestamps,
)
from engine.functions.evaluate import constant_value
from engine.functions.registry import Signature, per_value, scalar
from engine.functions.strings import Writer, texts
from engine.functions.temporal import TIMESTAMPS
from engine.kernels import reading
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import DATE, TIMESTAMP, TIMESTAMP_NS, TIMESTAMPTZ, VARCHAR, SqlType, list_of

_SHORTHANDS = {
    "%c": "%Y-%m-%d %H:%M:%S",
    "%x": "%Y-%m-%d",
    "%X": "%H:%M:%S",
    "%T": "%H:%M:%S",
    "%h": "%b",
}
_TOKEN = re.compile(r"%-?.?|[^%]+", re.DOTALL)
# Each letter's width, and its value at a moment.
_NUMBERS: dict[str, tuple[int, Callable[[Moments], Array]]] = {
    "Y": (4, lambda at: at.year),
    "y": (2, lambda at: modulo(np.abs(at.year), 100)),
    "m": (2, lambda at: at.month),
    "d": (2, lambda at: at.day),
    "j": (3, lambda at: at.day_of_year),
    "H": (2, lambda at: at.clock(HOUR, DAY)),
    "I": (2, lambda at: modulo(at.clock(HOUR, DAY) + 11, 12) + 1),
    "M": (2, lambda at: at.clock(MINUTE, HOUR)),
    "S": (2, lambda at: at.clock(SECOND, MINUTE)),
    "g": (3, lambda at: at.clock(1000, SECOND)),
    "f": (6, lambda at: at.clock(1, SECOND)),
    "n": (9, lambda at: modulo(at.nanos, 10**9)),
    "w": (1, lambda at: at.weekday),
    "u": (1, lambda at: at.days - at.monday + 1),
    "G": (4, lambda at: at.thursday.year),
    "V": (2, lambda at: at.week),
    "U": (2, lambda at: (at.day_of_year + 6 - at.weekday) // 7),
    "W": (2, lambda at: (at.day_of_year + 6 - (at.days - at.monday)) // 7),
}
_WORDS: dict[str, tuple[Sequence[str], Callable[[Moments], Array]]] = {
    "A": (DAY_NAMES, lambda at: at.weekday),
    "a": ([name[:3] for name in DAY_NAMES], lambda at: at.weekday),
    "B": (MONTH_NAMES, lambda at: at.month - 1),
    "b": ([name[:3] for name in MONTH_NAMES], lambda at: at.month - 1),
    "p": (("AM", "PM"), lambda at: at.clock(12 * HOUR, DAY)),
}
_FRACTIONS, _UNPADDED = "gfn", "dmyHIMSj"
_LETTERS = [*_NUMBERS, *_WORDS, "z", "Z"]


def _tokens(format: str) -> list[str]:
    """Specifiers, with their percent sign, and runs of plain text."""
    expanded = re.sub("%.", lambda token: _SHORTHANDS.get(token[0], token[0]), format)
    tokens = _TOKEN.findall(expanded)
    for token in tokens:
        known = token[1:] in (*_LETTERS, "%") or (len(token) == 3 and token[2] in _UNPADDED)
        if token.startswith("%") and not known:
            raise DataError(f'"{token}" has no meaning in a date format')
    return tokens


@per_value(1)
def _write(moment: Vector, format: str) -> Vector:
    """A date or timestamp as text, by a format such as '%Y-%m-%d'."""
    at, out = Moments(moment), Writer(len(moment))
    for token in _tokens(format):
        letter = token[-1]
        if not token.startswith("%") or letter == "%":
            out.text(token.removeprefix("%"))
        elif letter in _NUMBERS:
            width, read = _NUMBERS[letter]
            values = read(at)
            if (negative := values < 0).any():
                out.text("-", negative).digits(-values, when=negative)
            out.digits(values, 1 if "-" in token else width)
        elif letter in _WORDS:
            out.words(_WORDS[letter][0], _WORDS[letter][1](at))
        else:
            out.text("+00" if letter == "z" else "UTC" * (moment.type is TIMESTAMPTZ))
    return out.done()


for _type in (DATE, *TIMESTAMPS):
    scalar("strftime", args=(_type, VARCHAR), returns=VARCHAR)(_write)
    scalar("strftime", args=(VARCHAR, _type), returns=VARCHAR)(lambda a, b: _write(b, a))


def _formats(value: Any) -> list[str]:
    given = [value] if value is None or isinstance(value, str) else value.as_py()
    return [format for format in given if format is not None]


def _by_format(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2:
        return None
    given = list_of(VARCHAR) if args[1].type.is_nested else VARCHAR
    formats = _formats(constant_value(args[1], given, "the format of strptime"))
    used = {token for format in formats for token in _tokens(format)}
    if unread := used & {"%Z", "%G", "%V", "%U", "%W"}:
        raise UnsupportedError(f"{min(unread)} in the format of strptime is not supported")
    type = TIMESTAMPTZ if "%z" in used else TIMESTAMP_NS if "%n" in used else TIMESTAMP
    return Signature((VARCHAR, given), type)


@scalar("try_strptime", typer=_by_format)
def try_read(type: SqlType, text: Vector, formats: Vector) -> Vector:
    """As `strptime`, but NULL for text that does not fit."""
    parts: list[tuple[Array, Vector]] = []
    rows = np.arange(len(text), dtype=np.int32)
    for format in _formats(formats.item(0)):
        moments, valid = _read(type, text.take(rows) if parts else text, format)
        if not parts and valid.all():
            return moments
        parts.append((rows[valid], moments.take(true_rows(valid))))
        rows = rows[~valid]
    return interleave(type, len(text), parts)


@scalar("strptime", typer=_by_format)
def read(type: SqlType, text: Vector, formats: Vector) -> Vector:
    """The timestamp that text spells in a format, or in the first that fits of a list of them."""
    moments = try_read(type, text, formats)
    if (valid := moments.valid) is not None and not valid.all():
        value, wanted = text.item(int(valid.argmin())), "' or '".join(_formats(formats.item(0)))
        raise DataError(f"'{value}' is not a timestamp in the format '{wanted}'")
    return moments


def _read(type: SqlType, text: Vector, format: str) -> tuple[Vector, Array]:
    steps, words, letters = _steps(format)
    table, valid = np.zeros((len(letters), len(text)), np.int64), np.empty(len(text), np.bool_)
    reading.read_formatted(*string_parts(text), steps, *string_parts(words), table.ravel(), valid)
    fields = dict(zip(letters, table, strict=True))

    def field(letters: str, default: int, least: int = 0, most: int = 10**9) -> Array:
        found = [fields[letter] for letter in letters if letter in fields]
        if not found:
            return np.full(len(text), default)
        valid[(found[0] < least) | (found[0] > most)] = False
        return found[0]

    year = modulo(fields["y"] + 31, 100) + 1969 if "y" in fields else field("Y", 1900)
    days, exists = dates_of(year, field("mBb", 1), field("d", 1))
    if "j" in fields:
        days = first_days(12 * year) + field("j", 1, 1, 366) - 1
        exists &= days < first_days(12 * year + 12)
    hour = field("H", 0, 0, 12 if "p" in fields else 23) + field("I", 0, 1, 12)
    if "p" in fields:
        hour = modulo(hour, 12) + 12 * (fields["p"] == 2)
    seconds = (hour * 60 + field("M", 0, 0, 59)) * 60 + field("S", 0, 0, 59) - fields.get("z", 0)
    nanos = seconds * 10**9 + field(_FRACTIONS, 0)
    valid &= exists
    return timestamps(type, days * valid, nanos if type is TIMESTAMP_NS else nanos // 1000), valid


@functools.lru_cache(maxsize=256)
def _steps(format: str) -> tuple[Array, Vector, list[str]]:
    """The format as `read_formatted` takes it, and the letter of each row of its table."""
    steps: list[tuple[int, int, int, int]] = []
    words: list[str] = []
    letters: list[str] = []
    for token in _tokens(re.sub(r"\s+", " ", format.strip())):
        letter, row = token[-1], len(letters)
        if not token.startswith("%") or letter == "%":
            for byte in token.removeprefix("%").encode():
                steps.append((reading.BLANKS if byte == ord(" ") else reading.LITERAL, byte, 0, 0))
            continue
        letters.append(letter)
        if letter in _NUMBERS:
            kind = reading.FRACTION if letter in _FRACTIONS else reading.NUMBER
            steps.append((kind, _NUMBERS[letter][0], 0, row))
        elif letter in _WORDS:
            steps.append((reading.WORD, len(words), len(words) + len(_WORDS[letter][0]), row))
            words += map(str.lower, _WORDS[letter][0])
        else:
            steps.append((reading.UTC_OFFSET, 0, 0, row))
    return np.array(steps, np.int64).ravel(), texts(words), letters
