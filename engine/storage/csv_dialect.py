"""Tell from a CSV file's first rows how it is laid out."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.storage.options import ReadOptions

# On a tie the comma loses, since it also turns up inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_ROWS = 1000
_VALUE = re.compile(r"-?\d[\d.,]*([eE][+-]?\d+)?|\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?|true|false", re.I)


class Dialect(NamedTuple):
    delimiter: str
    skipped_lines: int
    """Those before the header or, without one, before the first row."""
    title: str | None
    """The first text among them, unless the user asked to skip them."""
    width: int
    has_header: bool


class Row(NamedTuple):
    line: int
    """The number of lines before it."""
    cells: list[str]


def rows_of(text: str, delimiter: str, options: ReadOptions) -> Iterator[Row]:
    """The rows that are not blank. This is slow: it is for a sample, and for locating an error."""
    skip = options.skip or 0
    reader = csv.reader(
        itertools.islice(io.StringIO(text, newline=""), skip, None),
        delimiter=delimiter,
        quotechar=options.quote or None,
        quoting=csv.QUOTE_MINIMAL if options.quote else csv.QUOTE_NONE,
        escapechar=escape_of(options),
    )
    line = skip
    # A cell beyond the module's limit ends the sample.
    with contextlib.suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = skip + reader.line_num


def escape_of(options: ReadOptions) -> str | None:
    return options.escape if options.escape not in ("", options.quote) else None


def sniff(text: str, options: ReadOptions) -> Dialect | None:
    """None if no row is found."""
    head = text[:_SAMPLE_CHARACTERS]
    samples = {
        delimiter: list(itertools.islice(rows_of(head, delimiter, options), _SAMPLE_ROWS))
        for delimiter in options.delim or _DELIMITERS
    }
    delimiter = max(samples, key=lambda each: _fit(samples[each], options))
    if not _fit(samples[delimiter], options):
        delimiter = options.delim or ","
    rows = samples[delimiter]
    if not rows:
        return None
    start = 0 if options.skip is not None or options.header is False else _title_rows(rows)
    has_header = options.header
    if has_header is None:
        has_header = not _is_data(rows[start], rows[start + 1 :])
    title = rows[0].cells[0].strip() if start else None
    return Dialect(delimiter, rows[start].line, title, len(rows[start].cells), has_header)


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda each: (each[1], each[0]), default=(0, 0))


def _fit(rows: Sequence[Row], options: ReadOptions) -> int:
    """How many rows speak for a delimiter."""
    if not rows:
        return 0
    width, count = _usual_width(rows)
    first = rows[0 if options.skip is not None else _title_rows(rows)]
    if len(first.cells) == 1:
        # Numbers such as 1,5 in one column must fail as ragged rows, and not pass for two columns.
        return 0
    return count if width == len(first.cells) else 1


def _title_rows(rows: Sequence[Row]) -> int:
    """How many rows stand above the header. A spreadsheet pads a title to the table's width."""
    width, _ = _usual_width(rows)
    start = next(
        (n for n, row in enumerate(rows) if len(row.cells) == width and _filled(row) > 1), 0
    )
    if not start or any(map(_is_value, rows[start].cells)):
        return 0
    header, body = rows[start], rows[start + 1 :]
    set_apart = header.line > rows[start - 1].line + 1
    if set_apart or _value_columns(body, width):
        return start if all(_filled(row) < width for row in rows[:start]) else 0
    # Above nothing but text, only lone cells pass for a title.
    lone = all(_filled(row) == 1 and row.cells[0].strip() for row in rows[:start])
    return start if lone and _filled(header) == width and body else 0


def _is_data(first: Row, body: Sequence[Row]) -> bool:
    """Whether the first row has numbers or dates just where those below it do."""
    values = {place for place, cell in enumerate(first.cells) if _is_value(cell)}
    if not body:
        return bool(values)
    blanks = {place for place, cell in enumerate(first.cells) if not cell.strip()}
    typed = _value_columns(body, len(first.cells))
    return bool(values & typed) and typed <= values | blanks


def _value_columns(rows: Sequence[Row], width: int) -> set[int]:
    columns = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    filled = ([cell for cell in cells if cell.strip()] for cells in columns)
    return {place for place, cells in enumerate(filled) if cells and all(map(_is_value, cells))}


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)
