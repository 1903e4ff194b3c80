"""What a plan needs from stored data. `storage` has the implementations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from engine.columns.vector import Vector
from engine.columns.widths import Bounds
from engine.kernels.jit import Array
from engine.plan.expr import Expr
from engine.types import SqlType


class Field(NamedTuple):
    name: str
    type: SqlType
    hidden: bool = False
    """It is not part of `*`. Hidden fields come last."""


# A runtime filter: the field that it tests, and a function that lists the rows that pass.
KeyTest = tuple[Field, Callable[[Vector], Array]]


class Split(ABC):
    """A piece of a table that one task reads. It is sent to a worker."""

    rows: int
    slot: int
    """The same in every query, so that a split goes to the worker that has it cached."""

    @property
    def identity(self) -> Hashable | None:
        """A key that changes whenever the data does; None if the data must not be cached."""
        return None

    @property
    def row_groups(self) -> Sequence[tuple[str, int]]:
        """The file and number of each row group that it reads from."""
        return ()

    def bounds(self, field: Field) -> Bounds | None:
        """Limits on the values of a counted field, if they are known without reading it."""
        return None

    def parts(self, tests: Sequence[KeyTest]) -> Iterator[Split]:
        """This split in parts that are each small enough to read as one batch, less the files
        whose paths fail a test. The parts must be read in order."""
        yield self

    @abstractmethod
    def read(self, fields: Sequence[Field]) -> list[Vector]: ...


class Table(ABC):
    """A table as one query sees it: a fixed set of splits."""

    name: str
    fields: tuple[Field, ...]

    @property
    @abstractmethod
    def splits(self) -> Sequence[Split]: ...

    @property
    def rows(self) -> int:
        """The exact number of rows."""
        return sum(split.rows for split in self.splits)

    @property
    def whole(self) -> Table:
        """This table before any pruning."""
        return self

    def prune(self, conjuncts: Sequence[Expr], fields: dict[Expr, Field]) -> Table:
        """This table, less parts in which no row can satisfy `conjuncts`."""
        return self

    def ranges(self, field: Field) -> Sequence[tuple[int, int]] | None:
        """The least and greatest value of a counted field in each part, where that is known."""
        return None

    def count(self, field: Field | None) -> int | None:
        """What COUNT gives for a field or, with None, for `*`, if that is known without a scan."""
        nulls = 0 if field is None else self.null_count(field)
        return None if nulls is None else self.rows - nulls

    def null_count(self, field: Field) -> int | None:
        """The exact number of NULLs in a field, if that is known without reading it."""
        return None

    def distinct_count(self, field: Field) -> int | None:
        """The number of different values in a field, if that is known without reading it."""
        return None

    @property
    def details(self) -> dict[str, str]:
        """What EXPLAIN shows of how the table is read."""
        return {}

    def sample_splits(self) -> Sequence[Split]:
        """A few cheap splits from across the table, on which to base estimates."""
        return spread(self.splits)


def spread[T](items: Sequence[T]) -> list[T]:
    """Up to three items, from the middle of each third."""
    places = sorted({len(items) * sixth // 6 for sixth in (1, 3, 5)})
    return [items[place] for place in places] if items else []
