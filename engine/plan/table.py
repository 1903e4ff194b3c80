"""What a plan needs from stored data. `storage` has the implementations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeVar

from engine.columns.vector import Vector
from engine.plan.expr import Expr
from engine.types import SqlType

T = TypeVar("T")


class Field(NamedTuple):
    name: str
    type: SqlType
    hidden: bool = False
    """It is not part of `*`. Hidden fields come last."""


class Split(ABC):
    """A piece of a table that one task reads as one batch. It is sent to a worker."""

    rows: int
    slot: int
    """The same in every query, so that a split goes to the worker that has it cached."""

    @property
    def identity(self) -> Hashable | None:
        """A key that changes whenever the data does; None if the data must not be cached."""
        return None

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

    def sample_splits(self) -> Sequence[Split]:
        """A few cheap splits from across the table, on which to base estimates."""
        return spread(self.splits)


def spread(items: Sequence[T]) -> list[T]:
    """Up to three items, from the middle of each third."""
    places = sorted({len(items) * sixth // 6 for sixth in (1, 3, 5)})
    return [items[place] for place in places] if items else []
