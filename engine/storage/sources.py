"""Paths that make a table, looked at afresh for every query."""

import warnings
from collections.abc import Sequence

from engine.errors import StorageError, UnsupportedError
from engine.settings.definition import Settings
from engine.storage.content import Content
from engine.storage.csv_file import csv_contents
from engine.storage.file_table import FileTable
from engine.storage.lake import Lake
from engine.storage.lake_schema import LakeSchema
from engine.storage.listing import Listing, format_of, is_other_format, list_files
from engine.storage.locations import Location, Locator
from engine.storage.notices import StorageWarning
from engine.storage.options import ReadOptions
from engine.storage.parquet_file import ParquetContent, parquet_contents
from engine.storage.stores import File, Store


class FileSource:
    def __init__(
        self, name: str, paths: Sequence[str], options: ReadOptions, locator: Locator
    ) -> None:
        self.name, self._paths, self._options, self._locator = name, paths, options, locator
        self._latest: tuple[Store, Listing, FileTable] | None = None

    def check(self, settings: Settings) -> None:
        """Fail now if there is nothing to read."""
        list_files(self._locations(settings))

    def current(self, settings: Settings) -> FileTable:
        """The table as it is now. While its files are unchanged, it is the same object."""
        locations = self._locations(settings)
        store, listing, latest = locations[0].store, list_files(locations), self._latest
        if latest is None or latest[:2] != (store, listing):
            latest = self._latest = store, listing, self._build(locations[0], listing)
        for notice in latest[2].lake.schema.notices:
            warnings.warn(notice, StorageWarning, stacklevel=1)
        return latest[2]

    def _locations(self, settings: Settings) -> list[Location]:
        return [self._locator.locate(path, settings) for path in self._paths]

    def _build(self, location: Location, listing: Listing) -> FileTable:
        store, options = location.store, self._options
        files = [file for file in listing.files if file.size]
        empty = [location.shown(file.path) for file in listing.files if not file.size]
        if not files:
            raise StorageError(f"cannot read {empty[0]}: it is empty")
        names = [location.shown(file.path) for file in files]
        if (options.format or _format_of(names)) == "csv":
            contents = csv_contents(store, files, names, options)
        else:
            contents = self._footers(store, files)
        schema = LakeSchema(listing.root, files, names, contents, options)
        if empty:
            others = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
            schema.notices.append(f"skipped the zero-byte file {empty[0]}{others}")
        schema.notices += [notice for content in contents for notice in content.notices][:3]
        return FileTable(self.name, Lake(store, schema, contents, options))

    def _footers(self, store: Store, files: list[File]) -> list[Content]:
        """One new file among a million costs one footer."""
        known: dict[File, Content] = {}
        if self._latest and self._latest[0] == store:
            lake = self._latest[2].lake
            pairs = zip(lake.schema.members, lake.contents, strict=True)
            known = {m.file: content for m, content in pairs if isinstance(content, ParquetContent)}
        new = [file for file in files if file not in known]
        known.update(zip(new, parquet_contents(store, new), strict=True))
        return [known[file] for file in files]


def _format_of(names: Sequence[str]) -> str:
    """A file of any other name is taken for Parquet, and fails by name if it is not."""
    if all(map(is_other_format, names)):
        raise UnsupportedError(f"cannot read {names[0]}: only Parquet and CSV are supported")
    return "csv" if all(format_of(name) == "csv" for name in names) else "parquet"
