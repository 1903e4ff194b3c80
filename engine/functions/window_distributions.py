"""Quantiles, deviations, modes and entropies of large frames, without listing the frames' rows."""

import itertools
import math

import numpy as np

from engine.columns.combine import choose, concat
from engine.columns.grouping import group_rows
from engine.columns.ordering import Direction, ordinals, sort_rows
from engine.columns.rows import sort_by_bucket
from engine.columns.vector import Numbers, Vector
from engine.functions import wavelet
from engine.functions.quantiles import as_deviation, distance, interpolated, quantiles_of
from engine.functions.window_frames import Frames, sizes_of
from engine.kernels import frames
from engine.kernels.jit import Array
from engine.types import SqlType

# Up to this mean size, listing a frame's rows beats any cleverness.
SHORT_FRAME = 24
_SHORT_FRAME_FOR_MAD = 256


def distribution_over(name: str, type: SqlType, args: list[Vector], spans: Frames) -> Vector | None:
    """None if the frames had better be listed. Their mean size is above `SHORT_FRAME`."""
    sizes = sizes_of(spans).astype(np.int64)
    if name in ("$quantile_disc", "$quantile_cont"):
        ranking = _FrameRanking(args[0], spans)
        return quantiles_of(type, ranking, sizes, args[1], blend=name == "$quantile_cont")
    if name == "mode":
        return args[0].take(_tally(args[0], spans)[0]).masked(sizes > 0)
    if name == "entropy":
        _, most, weights = _tally(args[0], spans)
        bits = np.log2(sizes.clip(1)) - weights / sizes.clip(1)
        return Numbers(type, np.where(most == sizes, 0.0, bits))
    if name == "mad" and sizes.mean() > _SHORT_FRAME_FOR_MAD and _is_finite(args[0]):
        distances = _Distances(args[0].type, _FrameRanking(args[0], spans), sizes)
        deviation = as_deviation(type, interpolated(args[0].type, distances, sizes, 0.5))
        return deviation.masked(sizes > 0)
    return None


class _FrameRanking:
    """Finds each frame's nth least value."""

    def __init__(self, values: Vector, spans: Frames) -> None:
        self._values, self._spans = values, spans
        self._sorted = sort_rows([values], [Direction()], len(values))
        self._ranks = wavelet.inverse(self._sorted)

    def nth(self, places: Array) -> Vector:
        ranks = wavelet.nth_smallest(self._ranks, self._spans, places.astype(np.int32))
        return self._values.take(self._sorted.take(ranks, mode="clip"))

    def next_after(self, places: Array, wanted: Array) -> Vector:
        return self.nth(places + wanted)


class _Distances:
    """Finds each frame's nth least distance from its median, for an n of half the frame or more."""

    def __init__(self, type: SqlType, ranking: _FrameRanking, sizes: Array) -> None:
        self._ranking, self._sizes = ranking, sizes
        self._median = interpolated(type, ranking, sizes, 0.5)

    def nth(self, places: Array) -> Vector:
        """The nearest values are neighbours in the frame's order. This bisects for the first."""
        low, high = np.zeros_like(places), (self._sizes - places - 1).clip(0)
        while (searching := low < high).any():
            middle = (low + high) // 2
            starts_later = searching & _exceeds(self._at(middle), self._at(middle + places + 1))
            low, high = np.where(starts_later, (middle + 1, high), (low, middle))
        first, last = self._at(low), self._at(low + places)
        return choose(_exceeds(first, last), first, last)

    def next_after(self, places: Array, wanted: Array) -> Vector:
        return self.nth(places + wanted)

    def _at(self, places: Array) -> Vector:
        values = self._ranking.nth(np.minimum(places, self._sizes - 1).clip(0))
        return distance(values, self._median)


def _exceeds(left: Vector, right: Vector) -> Array:
    ranks = ordinals(concat(left.type, [left, right]))
    return np.asarray(ranks[: len(left)] > ranks[len(left) :])


def _is_finite(values: Vector) -> bool:
    return not values.type.is_float or bool(np.isfinite(values.values).all())


def _tally(values: Vector, spans: Frames) -> tuple[Array, Array, Array]:
    """For each frame: the first row of its most frequent value, how often that occurs, and the sum
    of n log2 n over the counts of all its values."""
    groups = group_rows([values], len(values))
    rows, offsets = sort_by_bucket(groups.ids, groups.count)
    ends = np.stack(list(itertools.chain(*spans)), axis=1).astype(np.int32)
    # Frames that jump about are taken in Mo's order, in which their ends move least.
    order = np.lexsort((ends[:, -1], ends[:, 0] // (math.isqrt(len(values)) + 1)))
    trees = np.zeros(2 * groups.count, np.int64), np.zeros(2 * groups.count)
    best, weights = np.empty(len(ends), np.int64), np.empty(len(ends))
    frames.tally(
        groups.ids, rows, offsets, ends[order].ravel(), ends.shape[1], *trees, best, weights
    )
    best[order], weights[order] = best.copy(), weights.copy()
    counts = best >> 32
    return ~best.astype(np.int32) * (counts > 0), counts, weights
