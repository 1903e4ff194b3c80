"""Results as tables in the terminal."""

from __future__ import annotations

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from engine import types


def print_table(rows: pa.Table) -> None:
    table = Table(box=box.ROUNDED)
    for field in rows.schema:
        numeric = types.from_arrow(field.type).is_numeric
        table.add_column(Text(field.name), justify="right" if numeric else "left", overflow="fold")
    for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        table.add_row(*(Text("NULL" if value is None else str(value)) for value in row))
    Console().print(table)
