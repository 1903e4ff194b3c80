"""Names, and the sources behind them."""

import dataclasses
import functools
import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from engine.errors import BindError, StorageError, did_you_mean
from engine.plan.table import Table
from engine.settings.definition import Settings
from engine.storage.arrow_table import ArrowTable, arrow_data
from engine.storage.listing import format_of, is_hidden, stem_of
from engine.storage.locations import Locator
from engine.storage.options import ReadOptions
from engine.storage.s3 import Access
from engine.storage.sources import FileSource
from engine.storage.stores import GivenStore

_REMEMBERED_PATHS = 32


class View(NamedTuple):
    name: str
    sql: str
    columns: tuple[str, ...] = ()


class Catalog:
    """Tables by name, in any letter case."""

    def __init__(self) -> None:
        self._entries: dict[str, Table | FileSource] = {}
        self._unnamed = functools.lru_cache(_REMEMBERED_PATHS)(FileSource)
        self.settings: Callable[[], Settings] = Settings
        self.views: dict[str, View] = {}
        self.functions: dict[str, Any] = {}
        """Both by name in lower case."""

    @property
    def names(self) -> list[str]:
        return sorted(entry.name for entry in self._entries.values())

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries or name.lower() in self.views

    def register(self, name: str, source: Any, **options: Any) -> None:
        sources = source if isinstance(source, list | tuple) else [source]
        entry: Table | FileSource
        if sources and all(isinstance(each, str | os.PathLike) for each in sources):
            locator = _locator(options)
            entry = FileSource(name, [*map(os.fspath, sources)], ReadOptions.of(options), locator)
            entry.check(self.settings())
        elif options:
            raise BindError(f'option "{next(iter(options))}" applies only to files')
        else:
            entry = source if isinstance(source, Table) else ArrowTable(name, arrow_data(source))
        self._add(name, entry)

    def register_dir(self, folder: str | os.PathLike[str], **options: Any) -> None:
        locator, text = _locator(options), os.fspath(folder)
        store, path, _ = locator.locate(text, self.settings())
        if not store.is_folder(path):
            raise StorageError(f"{text} is not a folder")
        read_options = ReadOptions.of(options)
        children: dict[str, str] = {}
        # Where two would have one name, a folder goes before a file, and Parquet before CSV.
        ranked = sorted(
            store.children(path).items(),
            key=lambda each: (each[1] is not None, format_of(each[0]) == "csv", each[0]),
        )
        for child, file in ranked:
            is_data = file is None or (format_of(child) and not child.lower().endswith(".txt"))
            if is_data and not is_hidden(child, file is None):
                name = child if file is None else stem_of(child)
                children[child if name.lower() in map(str.lower, children) else name] = child
        for name, child in children.items():
            paths = [posixpath.join(text, child)]
            self._add(name, FileSource(name, paths, read_options, locator))

    def unregister(self, name: str) -> None:
        self._entry(name)
        del self._entries[name.lower()]

    def table(self, name: str) -> Table:
        entry = self._entry(name)
        return entry.current(self.settings()) if isinstance(entry, FileSource) else entry

    def files(self, paths: Sequence[str], options: Mapping[str, Any]) -> Table:
        """The table of files that a query names by their paths."""
        source = self._unnamed(stem_of(paths[0]), tuple(paths), ReadOptions.of(options), Locator())
        return source.current(self.settings())

    def _add(self, name: str, entry: Table | FileSource) -> None:
        self.views.pop(name.lower(), None)
        self._entries[name.lower()] = entry

    def _entry(self, name: str) -> Table | FileSource:
        if name.lower() not in self._entries:
            hint = did_you_mean(name, [*self.names, *(view.name for view in self.views.values())])
            raise BindError(f'table "{name}" does not exist', hint=hint)
        return self._entries[name.lower()]


def _locator(options: dict[str, Any]) -> Locator:
    """Takes the options that say how to reach the files out of `options`."""
    filesystem = options.pop("filesystem", None)
    names = [field.name for field in dataclasses.fields(Access) if field.name in options]
    access = Access(**{name: options.pop(name) for name in names})
    return Locator(None if filesystem is None else GivenStore(filesystem), access)
