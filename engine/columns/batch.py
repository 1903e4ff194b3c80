"""Some rows of a relation: the unit that moves between operators."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.columns.combine import concat
from engine.columns.rows import gather, true_rows
from engine.columns.vector import Constant, Vector, constant
from engine.kernels.jit import Array
from engine.types import SqlType

# Large enough to hide Python's cost per batch, small enough to stay in the processor's cache.
BATCH_ROWS = 1 << 18


class Label(Protocol):
    """What a batch calls a column by."""

    @property
    def type(self) -> SqlType: ...


class _Selection:
    """Row numbers into an earlier selection, composed with it on first use."""

    __slots__ = ("_earlier", "_rows")

    def __init__(self, rows: Array, earlier: _Selection | None = None) -> None:
        self._rows, self._earlier = rows, earlier

    @property
    def rows(self) -> Array:
        if self._earlier is not None:
            self._rows, self._earlier = gather(self._earlier.rows, self._rows), None
        return self._rows


@dataclass(slots=True)
class Unread:
    """A column that is still in its file, and stays there if none of its rows is ever wanted."""

    read: Callable[[], Vector]
    is_decoded: Callable[[], bool]
    """Columns are decoded in groups, so this one may have come along with another."""

    def take(self, rows: Array) -> Unread:
        return Unread(lambda: self.read().take(rows), self.is_decoded)

    def slice(self, start: int, stop: int) -> Unread:
        return Unread(lambda: self.read().slice(start, stop), self.is_decoded)

    def compact(self) -> Vector | Unread:
        return self.read().compact() if self.is_decoded() else self


@dataclass(slots=True)
class _Deferred:
    source: Vector | Unread
    selection: _Selection


class Batch:
    """Equally long vectors, by label.

    `take` copies nothing. A column is fetched when it is first read, so one that passes three
    joins untouched is fetched once, and only for the rows that survive.
    """

    __slots__ = ("_columns", "rows")

    def __init__(self, rows: int, columns: Mapping[Label, Vector | Unread | _Deferred]) -> None:
        self.rows, self._columns = rows, dict(columns)

    @staticmethod
    def of(rows: int, labels: Iterable[Label], vectors: Iterable[Vector]) -> Batch:
        return Batch(rows, dict(zip(labels, vectors, strict=True)))

    @staticmethod
    def nulls(rows: int, labels: Iterable[Label]) -> Batch:
        return Batch(rows, {label: constant(label.type, None, rows) for label in labels})

    @staticmethod
    def concat(labels: Iterable[Label], batches: Sequence[Batch]) -> Batch:
        return Batch(
            sum(batch.rows for batch in batches),
            {label: concat(label.type, [batch[label] for batch in batches]) for label in labels},
        )

    def __getitem__(self, label: Label) -> Vector:
        column = self._selected(label)
        if isinstance(column, Unread):
            column = self._columns[label] = column.read()
        return column

    def _selected(self, label: Label) -> Vector | Unread:
        column = self._columns[label]
        if isinstance(column, _Deferred):
            column = self._columns[label] = column.source.take(column.selection.rows)
        return column

    def __contains__(self, label: Label) -> bool:
        return label in self._columns

    @property
    def nbytes(self) -> int:
        """The size of the columns that have been fetched."""
        return sum(each.nbytes for each in self._columns.values() if isinstance(each, Vector))

    def vectors(self, labels: Iterable[Label]) -> list[Vector]:
        return [self[label] for label in labels]

    def take(self, rows: Array) -> Batch:
        direct = _Selection(rows)
        composed: dict[_Selection, _Selection] = {}
        columns: dict[Label, _Deferred] = {}
        for label, column in self._columns.items():
            if isinstance(column, _Deferred):
                if column.selection not in composed:
                    composed[column.selection] = _Selection(rows, column.selection)
                columns[label] = _Deferred(column.source, composed[column.selection])
            else:
                columns[label] = _Deferred(column, direct)
        return Batch(len(rows), columns)

    def filter(self, mask: Array) -> Batch:
        return self if mask.all() else self.take(true_rows(mask))

    def slice(self, start: int, stop: int) -> Batch:
        rows = len(range(self.rows)[start:stop])
        return Batch(
            rows, {each: self._selected(each).slice(start, stop) for each in self._columns}
        )

    def repeat(self, row: int, count: int) -> Batch:
        """One row, `count` times."""
        values = {label: self[label].slice(row, row + 1) for label in self._columns}
        return Batch(count, {label: Constant(one, count) for label, one in values.items()})

    def pieces(self) -> Iterator[Batch]:
        """These rows in batches of about `BATCH_ROWS`."""
        if self.rows > 2 * BATCH_ROWS:
            for start in range(0, self.rows, BATCH_ROWS):
                yield self.slice(start, start + BATCH_ROWS)
        elif self.rows:
            yield self

    def select(self, labels: Iterable[Label]) -> Batch:
        return Batch(self.rows, {label: self._columns[label] for label in labels})

    def renamed(self, sources: Iterable[tuple[Label, Label]]) -> Batch:
        """For each pair, the second's column under the first's label."""
        return Batch(self.rows, {label: self._columns[source] for label, source in sources})

    def beside(self, other: Batch) -> Batch:
        return Batch(self.rows, self._columns | other._columns)

    def fetched(self) -> Batch:
        """These rows with every column fetched, no longer holding on to their source."""
        return Batch(self.rows, {label: self[label] for label in self._columns})

    def compact(self) -> Batch:
        """As `fetched`, and strings are copied out of large dictionaries too."""
        return Batch(self.rows, {label: self[label].compact() for label in self._columns})

    def compact_unless_unread(self) -> Batch:
        return Batch(self.rows, {label: self._selected(label).compact() for label in self._columns})


def coalesce(
    batches: Iterable[Batch], labels: Sequence[Label], small: int = BATCH_ROWS // 4, most: int = 256
) -> Iterator[Batch]:
    """The same rows in the same order, with runs of `small` batches joined, at `most` so many."""
    waiting: list[Batch] = []
    rows = 0
    for batch in batches:
        if batch.rows < small:
            waiting.append(batch.select(labels).compact())
            rows += batch.rows
        if waiting and (batch.rows >= small or rows >= BATCH_ROWS // 4 or len(waiting) == most):
            yield Batch.concat(labels, waiting)
            waiting, rows = [], 0
        if batch.rows >= small:
            yield batch
    if waiting:
        yield Batch.concat(labels, waiting)


def coalesce_tiny(batches: Iterable[Batch], labels: Sequence[Label]) -> Iterator[Batch]:
    """Join the batches that cost more in Python than in their rows. Only a few at a time, so that
    a limit above still stops the scan early."""
    return coalesce(batches, labels, small=1 << 13, most=16)
