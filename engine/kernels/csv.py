"""Lay columns of text out as the rows of a CSV file."""

from engine.kernels.intrinsics import u64
from engine.kernels.jit import Array, kernel

_QUOTE, _SPACE = b'" '


@kernel("in i8, in u1, in b1, out i8")
def measure_quoting(offsets: Array, data: Array, is_special: Array, extra: Array) -> None:
    """The bytes that quoting adds to each cell that is blank or has a special byte; else 0."""
    for row in range(len(extra)):
        quotes = specials = spaces = 0
        for at in range(u64(offsets[row]), u64(offsets[row + 1])):
            quotes += data[at] == _QUOTE
            spaces += data[at] == _SPACE
            specials += is_special[data[at]]
        extra[row] = quotes + 2 if specials or spaces == offsets[row + 1] - offsets[row] else 0


@kernel("in i8, in u1, in i8, in i8, i8, out i8, out u1")
def write_cells(
    offsets: Array, data: Array, lengths: Array, extra: Array, end: int, places: Array, out: Array
) -> None:
    """Put each cell, and the byte `end`, at its row's place, which moves past them."""
    for row in range(len(places)):
        start, to = u64(offsets[row]), u64(places[row])
        if extra[row]:
            out[to] = _QUOTE
            for at in range(start, start + u64(lengths[row])):
                to += u64(1)
                out[to] = data[at]
                if data[at] == _QUOTE:
                    to += u64(1)
                    out[to] = _QUOTE
            out[to + u64(1)] = _QUOTE
        else:
            for at in range(u64(lengths[row])):
                out[to + at] = data[start + at]
        places[row] += lengths[row] + extra[row] + 1
        out[places[row] - 1] = end
