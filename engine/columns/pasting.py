"""Make strings of pieces of others."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from engine.columns.nested import offsets_of
from engine.columns.rows import gather
from engine.columns.vector import Coded, Constant, Vector, string_parts, strings
from engine.kernels import writing
from engine.kernels.jit import Array
from engine.types import SqlType


class Ranges(NamedTuple):
    """For each row, some bytes of `data`."""

    data: Array
    starts: Array
    sizes: Array

    @staticmethod
    def of(vector: Vector) -> Ranges:
        """The strings where they lie, also in a dictionary. A NULL has no bytes."""
        if isinstance(vector, Constant):
            data, starts, sizes = Ranges.of(vector.one)
            return Ranges(data, np.full(len(vector), starts[0]), np.full(len(vector), sizes[0]))
        if isinstance(vector, Coded) and vector.saves_work:
            data, starts, sizes = Ranges.of(vector.dictionary)
            return Ranges(data, gather(starts, vector.codes), gather(sizes, vector.codes))
        offsets, data = string_parts(vector)
        return Ranges(data, offsets[:-1], np.diff(offsets)).only(vector.valid)

    def only(self, mask: Array | None) -> Ranges:
        return self if mask is None else self._replace(sizes=self.sizes * mask)


def pasted(type: SqlType, *pieces: Ranges) -> Vector:
    """Each row's pieces, end to end."""
    offsets = offsets_of(functools.reduce(np.add, (piece.sizes for piece in pieces)))
    out, sizes = np.empty(offsets[-1], np.uint8), (piece.sizes for piece in pieces)
    for piece, targets in zip(
        pieces, itertools.accumulate(sizes, initial=offsets[:-1]), strict=False
    ):
        writing.copy_ranges(*piece, targets, out)
    return strings(type, offsets, out)
