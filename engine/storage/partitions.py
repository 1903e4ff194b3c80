"""Columns that come from a file's path: `key=value` folders, `dir0`, `dir1` and `filename`."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

import numpy as np

from engine import types
from engine.columns.vector import Vector, strings
from engine.types import SqlType

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def keys_in(folders: Iterable[str]) -> dict[str, tuple[str, str | None]]:
    """By key in lower case: its spelling, and its value as it is written; None for NULL."""
    keys = {}
    for folder in folders:
        key, equals, value = folder.partition("=")
        if key and equals:
            keys[decode(key).lower()] = decode(key), None if value == NULL_FOLDER else value
    return keys


def decode(written: str) -> str:
    try:
        return unquote(written, errors="strict")
    except UnicodeDecodeError:
        return written


def folder_name(key: str, text: str | None, keep_text: bool = False) -> str:
    """With `keep_text`, a value that looks like a number or a date is written so as not to."""
    written = NULL_FOLDER if text is None else quote(text, safe="")
    if text == NULL_FOLDER or (text and keep_text and inferred_type([text]) is not types.VARCHAR):
        written = f"%{ord(written[0]):02X}{written[1:]}"
    return f"{quote(key, safe='')}={written}"


def inferred_type(written: Sequence[str]) -> SqlType:
    """BIGINT or DATE, only if every value prints back unchanged."""
    low, high = types.BIGINT.limits
    if written and all(_INTEGER.fullmatch(each) and low <= int(each) <= high for each in written):
        return types.BIGINT
    return types.DATE if written and all(map(_is_date, written)) else types.VARCHAR


def _is_date(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return datetime.date.fromisoformat(text).isoformat() == text
    return False


def text_vector(texts: Sequence[str | None]) -> Vector:
    """Built by hand because the first call of `pa.array` imports pandas."""
    # A folder's name need not be UTF-8.
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    vector = strings(types.VARCHAR, offsets, np.frombuffer(b"".join(encoded), np.uint8))
    present = np.array([text is not None for text in texts], np.bool_)
    return vector.masked(None if present.all() else present)
