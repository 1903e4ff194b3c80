"""Code points, bytes, digests and digits in other bases."""

import functools
import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from engine.columns import widths
from engine.columns.rows import gather
from engine.columns.vector import Vector, string_parts, strings
from engine.errors import DataError
from engine.functions.calendar import longs
from engine.functions.parsing import hex_values, matches
from engine.functions.printing import spell_bytes
from engine.functions.registry import scalar
from engine.functions.strings import joined, texts
from engine.functions.text import size
from engine.kernels import digest
from engine.kernels.jit import Array
from engine.types import BIGINT, BLOB, HUGEINT, INTEGER, UBIGINT, VARCHAR

_LAST_CODE_POINT = 0x10FFFF
_URL_SAFE = string.ascii_letters + string.digits + "-_.~"


@scalar("unicode", "ord", args=(VARCHAR,), returns=INTEGER)
def code_point(value: Vector) -> Array:
    """The code point of the first character; -1 for the empty string."""
    offsets, data = string_parts(value)
    if not len(data):
        return np.full(len(value), -1)
    lead = data.take(offsets[:-1], mode="clip").astype(np.int32)
    following = (lead >= 0xC0).astype(np.int32) + (lead >= 0xE0) + (lead >= 0xF0)
    points = np.where(following, lead & (0x3F >> following), lead)
    for place in range(1, following.max() + 1):
        bits = data.take(offsets[:-1] + place, mode="clip") & 0x3F
        points = np.where(place <= following, points << 6 | bits, points)
    return np.where(size(value) > 0, points, -1)


@scalar("ascii", args=(VARCHAR,), returns=INTEGER)
def ascii_code(value: Vector) -> Array:
    """As `unicode`, but 0 for the empty string."""
    return code_point(value).clip(0)


@scalar("chr", args=(INTEGER,), returns=VARCHAR)
def character(code: Vector) -> Vector:
    """The character with a code point."""
    points = longs(code)
    wrong = (points < 0) | (points > _LAST_CODE_POINT) | (points >> 11 == 0xD800 >> 11)
    if wrong.any():
        raise DataError(f"{points[wrong][0]} is not a code point")
    data = np.frombuffer(points.astype("<u4").tobytes().decode("utf-32-le").encode(), np.uint8)
    return strings(VARCHAR, np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data)), data)


@scalar("encode", args=(VARCHAR,), returns=BLOB)
def encode(value: Vector) -> pa.Array:
    """A string's UTF-8 bytes."""
    return value.array.view(pa.large_binary())


@scalar("decode", args=(BLOB,), returns=VARCHAR)
def decode(value: Vector) -> pa.Array:
    """The string that UTF-8 bytes spell."""
    return value.array.cast(pa.large_string())


def _rows_of_bytes(table: Array) -> Vector:
    data = np.ascontiguousarray(table).view(np.uint8)
    return strings(BLOB, np.arange(len(table) + 1) * data.shape[1], data.ravel())


def _in_digits(style: str, value: Vector) -> Vector:
    """Each byte as a fixed number of digits."""
    offsets, data = string_parts(value)
    table = np.array([format(byte, style) for byte in range(256)], "S")
    spelled = gather(table, data[offsets[0] : offsets[-1]]).view(np.uint8)
    return strings(VARCHAR, (offsets - offsets[0]) * table.itemsize, spelled)


def _number_in_digits(style: str, value: Vector) -> pa.Array:
    halves = widths.resize(value.values, widths.WIDE).view(np.uint64).reshape(-1, 2)
    words = halves[:, ::-1] if value.type is HUGEINT else halves[:, :1]
    digits = _in_digits(style, _rows_of_bytes(words.astype(">u8")))
    return pc.utf8_lpad(pc.ascii_ltrim(digits.array, "0"), 1, "0")


for _names, _style, _base in (("hex to_hex", "02X", 16), ("bin to_binary", "08b", 2)):
    for _type in (VARCHAR, BLOB, BIGINT, UBIGINT, HUGEINT):
        _doc = f"An integer or a string's bytes in base {_base}."
        scalar(*_names.split(), args=(_type,), returns=VARCHAR, doc=_doc)(
            functools.partial(_in_digits if _type.is_bytes else _number_in_digits, _style)
        )


@scalar("unhex", "from_hex", args=(VARCHAR,), returns=BLOB)
def from_hex(value: Vector) -> Vector:
    """The bytes that hexadecimal digits spell."""
    if not matches(value, "^[[:xdigit:]]*$").all():
        raise DataError("unhex takes only hexadecimal digits")
    offsets, data = string_parts(
        joined(texts(["", "0"]).take((size(value) & 1).astype(np.uint8)), value)
    )
    digits = hex_values()[data[: offsets[-1]]]
    return strings(BLOB, offsets // 2, 16 * digits[::2] + digits[1::2])


@scalar("url_encode", args=(VARCHAR,), returns=VARCHAR)
def url_encode(value: Vector) -> Vector:
    """With percent escapes for all but letters, digits and `-_.~`."""
    return spell_bytes(value, [chr(b) if chr(b) in _URL_SAFE else f"%{b:02X}" for b in range(256)])


@scalar("md5", args=(VARCHAR,), returns=VARCHAR)
@scalar("md5", args=(BLOB,), returns=VARCHAR)
def md5(value: Vector) -> Vector:
    """The MD5 digest, in hexadecimal."""
    states = np.tile(digest.START, (len(value), 1))
    digest.md5(*string_parts(value), np.empty(digest.SCRATCH_WORDS, np.uint32), states.ravel())
    return _in_digits("02x", _rows_of_bytes(states))
