"""Names, and the sources behind them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from engine.errors import BindError, StorageError, did_you_mean
from engine.plan.table import Table
from engine.storage.arrow_table import ArrowTable
from engine.storage.files import is_hidden, list_files
from engine.storage.parquet import ParquetTable


@dataclass
class _Entry:
    name: str
    paths: tuple[str, ...]
    table: Table | None = None

    def current(self) -> Table:
        """The table as it is now. While its files are unchanged, it is the same object."""
        if self.paths:
            files = [file for path in self.paths for file in list_files(path)]
            if not (isinstance(self.table, ParquetTable) and self.table.files == files):
                self.table = ParquetTable(self.name, files)
        assert self.table is not None
        return self.table


class View(NamedTuple):
    name: str
    sql: str
    columns: tuple[str, ...] = ()


class Catalog:
    """Tables by name, in any letter case."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self.views: dict[str, View] = {}
        self.functions: dict[str, Any] = {}
        """Both by name in lower case."""

    @property
    def names(self) -> list[str]:
        return sorted(entry.name for entry in self._entries.values())

    def register(self, name: str, source: Any, **options: Any) -> None:
        sources = source if isinstance(source, list | tuple) else [source]
        if sources and all(isinstance(each, str | os.PathLike) for each in sources):
            entry = _Entry(name, tuple(os.path.abspath(os.path.expanduser(p)) for p in sources))
        elif hasattr(source, "__arrow_c_stream__"):
            entry = _Entry(name, (), ArrowTable(name, pa.table(source)))
        else:
            raise StorageError(
                f"cannot make a table of a {type(source).__name__}",
                hint="pass a path, a list of paths or Arrow data",
            )
        for path in entry.paths:
            list_files(path)
        self._entries[name.lower()] = entry

    def register_dir(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).expanduser()
        if not root.is_dir():
            raise StorageError(f"{folder} is not a folder")
        for child in sorted(root.iterdir()):
            if not is_hidden(child.name) and (child.is_dir() or child.suffix == ".parquet"):
                name = child.name if child.is_dir() else child.stem
                self._entries[name.lower()] = _Entry(name, (str(child.absolute()),))

    def unregister(self, name: str) -> None:
        self._entry(name)
        del self._entries[name.lower()]

    def table(self, name: str) -> Table:
        return self._entry(name).current()

    def _entry(self, name: str) -> _Entry:
        if name.lower() not in self._entries:
            raise BindError(f'table "{name}" does not exist', hint=did_you_mean(name, self.names))
        return self._entries[name.lower()]
