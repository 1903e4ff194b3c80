"""What a table needs from a file, whatever its format."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from engine.plan.table import Field
from engine.types import SqlType


class Zone(NamedTuple):
    """What is known of a column in one chunk. None stands for unknown.

    The bounds are as literals hold values, except that text is bytes. They leave out NULL and NaN.
    """

    low: Any = None
    high: Any = None
    nulls: int | None = None


class Stored(NamedTuple):
    """A column as one file has it."""

    data: pa.ChunkedArray
    type: SqlType


class Piece(ABC):
    """Some rows of one file. It is sent to a worker."""

    chunks: tuple[int, ...]
    rows: int
    start = 0
    """The rows of the first chunk that come before it."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> dict[str, Stored]:
        """Those of the columns that the file has. All names are in lower case."""

    def zones(self, field: Field) -> list[Zone]:
        """`Content.zone` of each of its chunks."""
        return [Zone()]

    def parts(self) -> Iterator[Piece]:
        """This piece in parts of a bounded size, to be read in order."""
        yield self

    def head(self) -> Piece:
        """The first part, which can be read on its own."""
        return self


class Content(ABC):
    """A file as the planner sees it: columns, and chunks that can be read on their own."""

    fields: tuple[Field, ...]
    chunk_rows: Sequence[int]
    chunk_bytes: Sequence[int]
    key_types: Mapping[str, SqlType] = {}
    """The types of the partition keys, if the writer recorded them."""
    details: Mapping[str, str] = {}
    notices: Sequence[str] = ()

    @abstractmethod
    def piece(self, chunks: tuple[int, ...]) -> Piece: ...

    def zone(self, chunk: int, field: Field) -> Zone:
        """In the terms of `field`, whose type may be wider than the file's own."""
        return Zone()

    @abstractmethod
    def contradicts(self, name: str, text: str | None) -> bool:
        """Whether a column is known to hold another value than the one that `text` spells."""


def unique_names(names: Iterable[str]) -> list[str]:
    """Names that differ in more than letter case: `a`, `a_1`, and `column2` for a blank one."""
    wanted = [name or f"column{place}" for place, name in enumerate(names)]
    reserved, taken, unique = {name.lower() for name in wanted}, set(), []
    for name in wanted:
        if name.lower() in taken:
            spellings = (f"{name}_{number}" for number in itertools.count(1))
            name = next(each for each in spellings if each.lower() not in reserved)
            reserved.add(name.lower())
        taken.add(name.lower())
        unique.append(name)
    return unique
