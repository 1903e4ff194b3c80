"""Find the pairs of probe and build rows that satisfy a join's condition."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine import types
from engine.columns.batch import BATCH_ROWS, Batch
from engine.columns.keys import KeyIndex
from engine.columns.rows import all_rows, blank_rows, gather, sort_by_bucket, true_rows
from engine.columns.vector import Numbers, both
from engine.exec.operators.band import Band, BandIndex, Stretches
from engine.functions.evaluate import select
from engine.kernels import matching
from engine.kernels.jit import Array
from engine.plan.expr import Column, Expr, columns_of
from engine.plan.physical import JoinKey

_WIDE_PROBE_ROWS = 8192
_NARROW_BAND = 1 / 4
_PROBE_ROW, _BUILD_ROW = Column("probe row", types.INTEGER), Column("build row", types.INTEGER)


class Pairs(NamedTuple):
    """Matching rows: their numbers on each side, and their columns side by side."""

    probe_rows: Array
    build_rows: Array
    batch: Batch


class Matcher:
    """An index of the build rows by key. With no keys, all rows have the same one."""

    def __init__(
        self,
        build: Batch,
        keys: Sequence[JoinKey],
        residual: Sequence[Expr],
        among: Array | None = None,
    ) -> None:
        """`among` masks the build rows that may match at all."""
        self._build, self._keys, self._residual = build, keys, residual
        for key in keys:
            among = among if key.nulls_equal else both(among, build[key.build].valid)
        self._indexed = None if among is None else true_rows(among)
        indexed = build if self._indexed is None else build.take(self._indexed)
        self.rows = indexed.rows
        self.index = KeyIndex([indexed[key.build] for key in keys]) if keys else None

    def pairs(self, probe: Batch) -> Iterator[Pairs]:
        candidates = self._in_band(probe)
        if not (self._keys or candidates) and (probe.rows >= _WIDE_PROBE_ROWS or self.rows == 1):
            yield from self._pairs_by_build_row(probe)
            return
        for probe_rows, build_rows in candidates or self._candidates(*self._find(probe)):
            whole = self._is_unique and len(probe_rows) == probe.rows
            batch = (probe if whole else probe.take(probe_rows)).beside(
                self._build.take(build_rows)
            )
            if self._residual:
                numbers = (Numbers(types.INTEGER, rows) for rows in (probe_rows, build_rows))
                batch = batch.beside(Batch.of(batch.rows, (_PROBE_ROW, _BUILD_ROW), numbers))
                batch = select(batch, self._residual)
                probe_rows, build_rows = batch[_PROBE_ROW].values, batch[_BUILD_ROW].values
            yield Pairs(probe_rows, build_rows, batch)

    def mark_probe_rows(self, probe: Batch, flags: Array) -> None:
        """Set the flag of each probe row that has a match."""
        if self._residual:
            for pairs in self.pairs(probe):
                matching.mark(pairs.probe_rows, flags)
        elif self.index:
            matching.mark(self.index.rows_in([probe[key.probe] for key in self._keys]), flags)
        else:
            flags |= self.rows > 0

    def mark_build_rows(self, probe: Batch, flags: Array) -> None:
        """Set the flag of each build row that has a match."""
        if self._residual:
            found = (pairs.build_rows for pairs in self.pairs(probe))
        else:
            rows, ids = self._find(probe)
            # One probe row for each key is enough, or repeats on both sides would multiply.
            fresh = ids[~gather(self._seen_keys, ids)]
            matching.mark(fresh, self._seen_keys)
            fresh = fresh if self._is_unique else np.unique(fresh)
            found = (build_rows for _, build_rows in self._candidates(rows[: len(fresh)], fresh))
        for build_rows in found:
            matching.mark(build_rows, flags)

    def _pairs_by_build_row(self, probe: Batch) -> Iterator[Pairs]:
        """Test a whole batch against one build row, as constants: no pair need be spelled out."""
        numbered = probe.beside(
            Batch(probe.rows, {_PROBE_ROW: Numbers(types.INTEGER, all_rows(probe.rows))})
        )
        for row in self._in_build(all_rows(self.rows)):
            batch = select(numbered.beside(self._build.repeat(row, probe.rows)), self._residual)
            yield Pairs(batch[_PROBE_ROW].values, np.full(batch.rows, row, np.int32), batch)

    def _find(self, probe: Batch) -> tuple[Array, Array]:
        if self.index:
            return self.index.find([probe[key.probe] for key in self._keys])
        return all_rows(probe.rows), np.zeros(probe.rows, np.int32)

    def _candidates(self, rows: Array, ids: Array) -> Iterator[tuple[Array, Array]]:
        """Pair each of `rows` with the build rows of its key, a bounded number at a time."""
        if not len(rows):
            return
        if self._is_unique:
            yield rows, ids if self._row_of_key is None else gather(self._row_of_key, ids)
            return
        members, starts = self._members
        yield from _spelled_out(
            Stretches(rows, gather(starts, ids), gather(starts[1:], ids), members)
        )

    def _in_band(self, probe: Batch) -> Iterator[tuple[Array, Array]] | None:
        """The candidates by an inequality, if that rules out enough pairs to pay for itself."""
        if self._keys or self.rows <= 1 + probe.rows // _WIDE_PROBE_ROWS or not self._band:
            return None
        stretches = self._band.stretches(probe)
        if stretches is None or stretches.pair_count > _NARROW_BAND * probe.rows * self.rows:
            return None
        pairs = (each[::-1] if self._band.sorts_probe else each for each in _spelled_out(stretches))
        return ((probe_rows, self._in_build(rows)) for probe_rows, rows in pairs)

    @functools.cached_property
    def _band(self) -> BandIndex | None:
        probed = frozenset(c for c in columns_of(self._residual) if c not in self._build)
        band = Band.among(self._residual, probed, sort_probe=self.rows < BATCH_ROWS // 2)
        return band and BandIndex(
            band, self._build.take(self._in_build(all_rows(self.rows))), probed
        )

    @functools.cached_property
    def _is_unique(self) -> bool:
        return self._key_count == self.rows

    @property
    def _key_count(self) -> int:
        return self.index.words.count if self.index else 1

    @property
    def _ids(self) -> Array:
        return self.index.words.ids if self.index else np.zeros(self.rows, np.int32)

    @functools.cached_property
    def _row_of_key(self) -> Array | None:
        """None if each key's number is its row, as in a table that is sorted by its key."""
        if self.index is None or (self._ids[1:] > self._ids[:-1]).all():
            return self._indexed
        return self._in_build(self.index.words.firsts)

    @functools.cached_property
    def _members(self) -> tuple[Array, Array]:
        members, starts = sort_by_bucket(self._ids, self._key_count)
        return self._in_build(members), starts

    @functools.cached_property
    def _seen_keys(self) -> Array:
        return np.zeros(self._key_count, np.bool_)

    def _in_build(self, rows: Array) -> Array:
        return rows if self._indexed is None else gather(self._indexed, rows)


def _spelled_out(stretches: Stretches) -> Iterator[tuple[Array, Array]]:
    cursor = np.zeros(2, np.int64)
    while cursor[0] < len(stretches.rows):
        rows, members = blank_rows(BATCH_ROWS), blank_rows(BATCH_ROWS)
        if found := matching.next_pairs(*stretches, cursor, rows, members):
            yield rows[:found], members[:found]
