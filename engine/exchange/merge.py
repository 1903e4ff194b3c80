"""Merge sorted streams of batches, holding only a piece of each."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engine.columns.batch import BATCH_ROWS, Batch, Label
from engine.columns.ordering import sort_rows
from engine.columns.rows import all_rows, gather
from engine.kernels.jit import Array
from engine.plan.traits import Collation


class _Cursor:
    """A stream's next rows: at least a piece of them, unless it has ended."""

    def __init__(self, batches: Iterable[Batch], labels: Sequence[Label], piece: int) -> None:
        self._pieces = (each for batch in batches for each in in_pieces(batch, piece))
        self._labels, self._piece = labels, piece
        self.rows, self.ended = Batch.concat(labels, []), False
        self.advance(0)

    def advance(self, count: int) -> None:
        parts = [self.rows.slice(count, self.rows.rows).compact()]
        while not self.ended and sum(part.rows for part in parts) < self._piece:
            following = next(self._pieces, None)
            self.ended = following is None
            parts += [following] if following else []
        self.rows = Batch.concat(self._labels, parts)


def merge(
    runs: Sequence[Iterable[Batch]], labels: Sequence[Label], order: Collation, piece: int
) -> Iterator[Batch]:
    """Each round sorts the rows in hand, and emits them up to the first that ends a piece: no row
    that is yet to be read can come before that one."""
    cursors = [_Cursor(run, labels, piece) for run in runs]
    keys = list(dict.fromkeys(key.column for key in order))
    while cursors := [cursor for cursor in cursors if cursor.rows.rows]:
        due = _due(cursors, keys, order)
        sizes = np.array([cursor.rows.rows for cursor in due])
        ranked = sorted_rows(Batch.concat(keys, [cursor.rows for cursor in due]), order)
        ranked = ranked[: _safe_count(ranked, np.cumsum(sizes) - 1, due)]

        sources = gather(np.repeat(all_rows(len(due)), sizes), ranked)
        counts = np.bincount(sources, minlength=len(due))
        taken = list(zip(due, counts.tolist(), strict=True))
        heads = [cursor.rows.slice(0, count) for cursor, count in taken]
        left_behind = (np.cumsum(sizes - counts) - (sizes - counts)).astype(np.int32)
        yield from in_pieces(Batch.concat(labels, heads).take(ranked - left_behind[sources]))
        for cursor, count in taken:
            if count:
                cursor.advance(count)


def _due(cursors: list[_Cursor], keys: Sequence[Label], order: Collation) -> list[_Cursor]:
    """The cursors that have rows for this round. If the input came sorted, that is one."""
    ends = [c.rows.select(keys).take(np.array([0, c.rows.rows - 1], np.int32)) for c in cursors]
    ranked = sorted_rows(Batch.concat(keys, ends), order)
    ranked = ranked[: _safe_count(ranked, 2 * all_rows(len(cursors)) + 1, cursors)]
    return [cursors[number] for number in np.unique(ranked // 2)]


def _safe_count(ranked: Array, lasts: Array, cursors: list[_Cursor]) -> int:
    """How many of the `ranked` rows reach to the first last row of a stream that goes on."""
    stops = np.zeros(len(ranked), np.bool_)
    stops[lasts] = [not cursor.ended for cursor in cursors]
    return int(gather(stops, ranked).argmax()) + 1 if stops.any() else len(ranked)


def sorted_rows(batch: Batch, order: Collation) -> Array:
    keys = [batch[key.column] for key in order]
    return sort_rows(keys, [key.direction for key in order], batch.rows)


def in_pieces(batch: Batch, rows: int = BATCH_ROWS) -> Iterator[Batch]:
    """Unlike `Batch.pieces`, this fetches no column before its piece is read."""
    if batch.rows <= rows:
        yield batch
        return
    for start in range(0, batch.rows, rows):
        yield batch.take(np.arange(start, min(start + rows, batch.rows), dtype=np.int32))


def rows_between(batches: Iterable[Batch], start: int, stop: int) -> Iterator[Batch]:
    """The rows from number `start` up to but not including `stop`."""
    for batch in batches:
        if start <= 0 and batch.rows <= stop:
            yield batch
        elif start < batch.rows:
            yield batch.slice(max(start, 0), min(stop, batch.rows))
        start, stop = start - batch.rows, stop - batch.rows
        if stop <= 0:
            return
