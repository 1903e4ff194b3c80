"""Questions about the order of the values in many spans of rows, each in O(log n).

A wavelet matrix: for each bit of the keys, from the highest, the rows with a 0 move to the front.
The rows of a span whose keys agree so far then stay next to each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.columns.rows import all_rows, blank_rows, gather, true_rows
from engine.functions.window_frames import Frames, Span, counts_before, sizes_of
from engine.kernels.jit import Array


class _Level(NamedTuple):
    bit: int
    zeros: Array
    """How many rows with a 0 came before each place."""
    rows: Array
    """The rows in their order after the move."""

    def with_zero(self, span: Span) -> Span:
        return Span(gather(self.zeros, span.starts), gather(self.zeros, span.stops))

    def chosen(self, span: Span, with_zero: Span, ones: Array) -> Span:
        """Where the rows of `span` went that have a 1, if `ones`, or else a 0."""
        ends = zip(span, with_zero, strict=True)
        return Span(*(np.where(ones, end - zeros + self.zeros[-1], zeros) for end, zeros in ends))


def nth_smallest(keys: Array, spans: Frames, places: Array) -> Array:
    """For each frame, the key that has `places` others before it. Keys are below their number."""
    found = np.zeros(len(places), np.int32)
    for level in _levels(keys):
        lower = [level.with_zero(span) for span in spans]
        ones = places >= (skipped := sizes_of(lower))
        places = places - skipped * ones
        found = 2 * found + ones
        spans = [level.chosen(*pair, ones) for pair in zip(spans, lower, strict=True)]
    return found


def below(keys: Array, spans: Frames, limits: Array) -> Iterator[tuple[Array, Frames]]:
    """Each frame's rows with a key below its limit, in parts: an order of all rows, and spans of
    that order. No key or limit exceeds the number of keys."""
    for level in _levels(keys):
        lower = [level.with_zero(span) for span in spans]
        ones = (limits & level.bit) != 0
        yield level.rows, [Span(s.starts, np.where(ones, s.stops, s.starts)) for s in lower]
        spans = [level.chosen(*pair, ones) for pair in zip(spans, lower, strict=True)]


def inverse(order: Array) -> Array:
    """The place of each row in `order`."""
    places = blank_rows(len(order))
    places[order] = all_rows(len(order))
    return places


def _levels(keys: Array) -> Iterator[_Level]:
    rows = all_rows(len(keys))
    for shift in reversed(range(len(keys).bit_length())):
        zero = (keys & (1 << shift)) == 0
        moves = np.concatenate([true_rows(zero), true_rows(~zero)])
        keys, rows = gather(keys, moves), gather(rows, moves)
        yield _Level(1 << shift, counts_before(zero), rows)
