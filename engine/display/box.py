"""Rows in a box of line-drawing characters."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from engine.display.preview import Heading, Preview, Row, row_count

_NULL = "NULL"
_GUTTER = len(" │ ")
_NARROWEST = 20
"""Columns are left out before text is cut to fewer cells than this, or a number or time at all."""
_MEASURED_ROWS = 10_000
_FOLDED_LINES = 40


@dataclass
class _Column:
    place: int | None
    """None for the column that stands for those left out."""
    name: str
    type: str
    numeric: bool
    width: int
    narrowest: int


def fitted(preview: Preview, width: int, colour: bool = False) -> str:
    """A preview in lines of at most `width` cells. Long values fold if there are few rows."""
    rows = preview.first + preview.last
    columns = _fit(_measure(preview.headings, rows), width)
    box = _Box(columns, colour)
    height = _FOLDED_LINES // len(rows) if 0 < len(rows) <= _FOLDED_LINES // 4 else 1
    lines = box.top(has_rows=bool(rows))
    lines += (box.row(line) for row in preview.first for line in box.folded(row, height))
    lines += [box.gap()] if preview.skips_rows else []
    lines += (box.row(line) for row in preview.last for line in box.folded(row, height))
    summary = preview.summary
    if (shown := sum(column.place is not None for column in columns)) < len(preview.headings):
        summary += f", {len(preview.headings)} columns ({shown} shown)"
    return "\n".join([*lines, box.bottom(), box.dim(summary)])


def whole(
    headings: Sequence[Heading], chunks: Iterable[list[Row]], colour: bool = False
) -> Iterator[str]:
    """Every value in full, a chunk of lines at a time. A late, long value widens its column."""
    chunks = iter(chunks)
    opening: list[Row] = []
    while len(opening) < _MEASURED_ROWS and (chunk := next(chunks, None)) is not None:
        opening += chunk
    box, count = _Box(_measure(headings, opening), colour), 0
    yield "\n".join(box.top(has_rows=bool(opening)))
    for chunk in filter(None, itertools.chain([opening], chunks)):
        for column, measured in zip(box.columns, _measure(headings, chunk), strict=True):
            column.width = max(column.width, measured.width)
        count += len(chunk)
        yield "\n".join(map(box.row, chunk))
    yield f"{box.bottom()}\n{box.dim(row_count(count))}"


def _measure(headings: Sequence[Heading], rows: list[Row]) -> list[_Column]:
    columns = []
    for place, heading in enumerate(headings):
        type, (name, type_name) = heading.type, heading.labels
        cells = (_NULL if row[place] is None else row[place] or "" for row in rows)
        widest = max(map(_length, cells), default=0)
        width = max(widest, _length(name), _length(type_name))
        uncut = widest if type.is_numeric or type.is_temporal else 0
        narrowest = min(width, max(uncut, _NARROWEST))
        columns.append(_Column(place, name, type_name, type.is_numeric, width, narrowest))
    return columns


def _fit(columns: list[_Column], width: int) -> list[_Column]:
    """Leave out middle columns until the rest can be read, then share what room is left."""
    if _spare(columns, width) < 0:
        columns = _outer(columns, width)
    spare = _spare(columns, width)
    if spare < 0:
        columns[0].narrowest, spare = max(1, columns[0].narrowest + spare), 0
    for done, column in enumerate(sorted(columns, key=lambda each: each.width - each.narrowest)):
        column.width = min(column.width, column.narrowest + spare // (len(columns) - done))
        spare -= column.width - column.narrowest
    return columns


def _spare(columns: list[_Column], width: int) -> int:
    return width - 1 - sum(column.narrowest + _GUTTER for column in columns)


def _outer(columns: list[_Column], width: int) -> list[_Column]:
    left, rest, right = [columns[0]], _Column(None, "…", "", False, 1, 1), list[_Column]()
    while len(left) + len(right) < len(columns):
        on_left = len(left) == len(right)
        column = columns[len(left) if on_left else -1 - len(right)]
        if _spare([*left, rest, *right, column], width) < 0:
            return [*left, rest, *reversed(right)]
        (left if on_left else right).append(column)
    return columns


def _length(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _cut(text: str, width: int) -> str:
    return text if _length(text) <= width else set_cell_size(text, width - 1) + "…"


def _fold(text: str, width: int, height: int) -> list[str]:
    """Breaks after a space, where one is near the end of the line."""
    lines: list[str] = []
    while len(lines) < height - 1 and _length(text) > width:
        line = text[: len(set_cell_size(text, width).rstrip()) or 1]
        words = line[: line.rfind(" ") + 1]
        lines.append(words if len(words) > width // 2 else line)
        text = text[len(lines[-1]) :]
    return [*lines, _cut(text, width)]


class _Box:
    def __init__(self, columns: list[_Column], colour: bool) -> None:
        self.columns, self._colour = columns, colour
        self._bar = self.dim("│")

    def dim(self, text: str) -> str:
        return f"\x1b[2m{text}\x1b[0m" if self._colour else text

    def bold(self, text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if self._colour else text

    def top(self, has_rows: bool) -> list[str]:
        names = (self.bold(self._pad(_cut(each.name, each.width), each)) for each in self.columns)
        types = (self.dim(self._pad(_cut(each.type, each.width), each)) for each in self.columns)
        lines = [self._rule("┌┬┐"), self._line(names), self._line(types)]
        return [*lines, self._rule("├┼┤")] if has_rows else lines

    def bottom(self) -> str:
        return self._rule("└┴┘")

    def gap(self) -> str:
        return self._line(self.dim(self._pad("⋮", column)) for column in self.columns)

    def folded(self, row: Row, height: int) -> Iterator[Row]:
        """The shown values of a row, in at most `height` lines."""
        values = ("…" if each.place is None else row[each.place] for each in self.columns)
        cells = (
            [None] if text is None else _fold(text, column.width, height)
            for text, column in zip(values, self.columns, strict=True)
        )
        return itertools.zip_longest(*cells, fillvalue="")

    def row(self, cells: Row) -> str:
        return self._line(
            self.dim(self._pad(_NULL, column)) if text is None else self._pad(text, column)
            for text, column in zip(cells, self.columns, strict=True)
        )

    def _line(self, cells: Iterable[str]) -> str:
        return f"{self._bar} {f' {self._bar} '.join(cells)} {self._bar}"

    def _rule(self, corners: str) -> str:
        left, middle, right = tuple(corners)
        return self.dim(left + middle.join("─" * (each.width + 2) for each in self.columns) + right)

    @staticmethod
    def _pad(text: str, column: _Column) -> str:
        padding = " " * (column.width - _length(text))
        return padding + text if column.numeric else text + padding
