"""The few rows that stand for a result on a screen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from engine import types
from engine.columns.convert import from_arrow
from engine.display.escapes import visible
from engine.functions.casts import cast_vector
from engine.types import SqlType

SHOWN_ROWS = 40

Row = tuple[str | None, ...]
"""Values as visible text; None for NULL."""


class Heading(NamedTuple):
    name: str
    type: SqlType

    @property
    def labels(self) -> tuple[str, str]:
        """The name and the type, as they are shown above the column."""
        type = str(self.type).replace(str(types.TIMESTAMPTZ), "TIMESTAMPTZ")
        return visible(self.name), visible(type.lower())


@dataclass(frozen=True)
class Preview:
    """The first and last rows of a result."""

    headings: Sequence[Heading]
    first: list[Row]
    last: list[Row]
    count: int
    complete: bool = True
    """Whether all rows were counted."""

    @staticmethod
    def of(
        headings: Sequence[Heading], batches: Iterable[pa.RecordBatch], limit: int = SHOWN_ROWS
    ) -> Preview:
        """Reads every batch, and keeps `limit` rows."""
        first: list[Row] = []
        last: list[pa.RecordBatch] = []
        count, held, tail = 0, 0, limit // 2
        for batch in batches:
            count += len(batch)
            wanted = min(limit - tail - len(first), len(batch))
            first += text_rows(headings, batch[:wanted])
            last.append(batch[max(wanted, len(batch) - tail) :])
            held += len(last[-1])
            while last and held - len(last[0]) >= tail:
                held -= len(last.pop(0))
        rest = [row for batch in last for row in text_rows(headings, batch)]
        return Preview(headings, first, rest[max(0, len(rest) - tail) :], count)

    @property
    def skips_rows(self) -> bool:
        return not self.complete or self.count > len(self.first) + len(self.last)

    @property
    def summary(self) -> str:
        """Such as "1,200 rows (40 shown)"."""
        rows = row_count(self.count) if self.complete else f"more than {row_count(self.count)}"
        return f"{rows} ({len(self.first) + len(self.last)} shown)" if self.skips_rows else rows


def row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def spelled(column: pa.Array, type: SqlType) -> list[str | None]:
    """Values as a cast to VARCHAR writes them."""
    text = cast_vector(from_arrow(column, type), types.VARCHAR)
    values: list[str | None] = text.array.to_pylist()
    return values


def text_rows(headings: Sequence[Heading], batch: pa.RecordBatch) -> list[Row]:
    if not len(batch):
        return []
    columns = map(spelled, batch.columns, (heading.type for heading in headings), strict=True)
    return list(zip(*([text and visible(text) for text in each] for each in columns), strict=True))
