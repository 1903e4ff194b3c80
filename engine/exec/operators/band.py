"""Narrow down a join that has no equality: of points with ranges, or of ranges that overlap.

One side's rows are sorted by where they start. Those that start early enough for a row of the other
side are then a prefix, and those that may end late enough, a suffix.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.columns import widths
from engine.columns.batch import Batch
from engine.columns.ordering import Direction, sort_rows
from engine.columns.rows import all_rows, gather, true_rows
from engine.columns.vector import both
from engine.columns.words import as_counted
from engine.errors import DataError
from engine.functions.evaluate import Evaluator
from engine.functions.registry import is_volatile
from engine.kernels.jit import Array
from engine.plan.expr import Call, Column, Expr, Literal
from engine.types import BIGINT

_ZERO = Literal(0, BIGINT)


class Band(NamedTuple):
    """`start <= high AND low <= end`. The sorted side gives start and end, which may be one."""

    start: Expr
    high: Expr
    low: Expr = _ZERO
    end: Expr = _ZERO

    @staticmethod
    def among(
        conjuncts: Sequence[Expr], probed: frozenset[Column], sort_probe: bool
    ) -> Band | None:
        """A point is best. For two ranges, either side can be the sorted one."""
        orders = list(_orders(conjuncts, probed))
        bands = [
            Band(*first, *second)
            for first, second in itertools.permutations(orders, 2)
            if (first[0].columns <= probed) == (second[1].columns <= probed)
        ]
        bands.sort(key=lambda b: (b.start != b.end, (b.start.columns <= probed) != sort_probe))
        return next(itertools.chain(bands, itertools.starmap(Band, orders)), None)


class Stretches(NamedTuple):
    """Each of `rows` may match the other side's `members` from its start to its stop."""

    rows: Array
    starts: Array
    stops: Array
    members: Array

    @property
    def pair_count(self) -> int:
        return int((self.stops - self.starts).sum(dtype=np.int64))


class _Side(NamedTuple):
    rows: Array
    lows: Array
    highs: Array


class BandIndex:
    def __init__(self, band: Band, build: Batch, probed: frozenset[Column]) -> None:
        self._band, self.sorts_probe = band, band.start.columns <= probed
        self._build = self._side(build, sorted=not self.sorts_probe)

    def stretches(self, probe: Batch) -> Stretches | None:
        """None if some value is too wide, or fails: the condition may never ask for it."""
        if self._build is None or (side := self._side(probe, self.sorts_probe)) is None:
            return None
        ordered, other = (side, self._build) if self.sorts_probe else (self._build, side)
        starts = ordered.highs.searchsorted(other.lows).astype(np.int32)
        stops = ordered.lows.searchsorted(other.highs, "right").astype(np.int32)
        return Stretches(other.rows, starts, np.maximum(starts, stops), ordered.rows)

    def _side(self, batch: Batch, sorted: bool) -> _Side | None:
        """The rows without a NULL. If sorted, each has the latest end so far as its high."""
        band = self._band
        try:
            limits = (band.start, band.end) if sorted else (band.low, band.high)
            low, high = map(as_counted, map(Evaluator(batch), limits))
        except DataError:
            return None
        if widths.is_wide(low.values) or widths.is_wide(high.values):
            return None
        valid = both(low.valid, high.valid)
        rows = all_rows(batch.rows) if valid is None else true_rows(valid)
        if sorted:
            rows = gather(rows, sort_rows([low.take(rows)], [Direction()], len(rows)))
        lows, highs = (widths.at_least(gather(each.values, rows), 8) for each in (low, high))
        return _Side(rows, lows, np.maximum.accumulate(highs) if sorted else highs)


def _orders(conjuncts: Sequence[Expr], probed: frozenset[Column]) -> Iterator[tuple[Expr, Expr]]:
    """Pairs of a number of each side, of which the first may not be the greater."""
    for conjunct in conjuncts:
        match conjunct:
            case Call("<" | "<=", (less, more)) | Call(">" | ">=", (more, less)):
                sides = {frozenset(c in probed for c in each.columns) for each in (less, more)}
                crosses = sides == {frozenset([True]), frozenset([False])}
                is_number = less.type.is_counted or less.type.is_float
                if crosses and is_number and not is_volatile(conjunct):
                    yield less, more
