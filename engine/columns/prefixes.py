"""Strings as a sequence of integers: seven bytes at a time, and last the length."""

import numpy as np

from engine.columns.rows import all_rows, gather
from engine.columns.vector import Coded, Vector, string_parts
from engine.kernels import prefixes
from engine.kernels.jit import Array

BYTES_PER_WORD = 7


class StringWords:
    """Reads a string column where it lies, also if it is a selection from a dictionary."""

    def __init__(self, vector: Vector) -> None:
        if isinstance(vector, Coded):
            self._places, vector = vector.codes.astype(np.int32, copy=False), vector.dictionary
        else:
            self._places = all_rows(len(vector))
        self._offsets, self._data = string_parts(vector)

    def lengths(self, rows: Array | None = None) -> Array:
        places = self._at(rows)
        lengths: Array = gather(self._offsets[1:], places) - gather(self._offsets, places)
        return lengths

    def word(self, skip: int, longest: int, rows: Array | None = None) -> Array:
        """The bytes after the first `skip`, of strings of up to `longest` bytes."""
        places = self._at(rows)
        words, count = np.empty(len(places), np.int64), min(longest - skip, BYTES_PER_WORD)
        prefixes.bytes_at(self._offsets, self._data, places, skip, count, words)
        return words

    def _at(self, rows: Array | None) -> Array:
        return self._places if rows is None else gather(self._places, rows)
