"""Find the data files that a file, a folder or a glob names."""

import contextlib
import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from engine.errors import StorageError, UnsupportedError
from engine.storage.locations import Location
from engine.storage.stores import Children, File, Store

_WILDCARD = re.compile(r"[*?\[]")
_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}
_CSV_NAME = re.compile(r"\.(csv|tsv|psv|txt)(\.(gz|bz2|zst|lz4))?$", re.IGNORECASE)
_PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)$", re.IGNORECASE)
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_OTHER_FORMATS = (".json", ".jsonl", ".ndjson", ".orc", ".avro", ".xlsx", ".arrow", ".feather")


class Listing(NamedTuple):
    root: str
    """The deepest folder that was named without a wildcard. Only those below it make columns."""
    files: list[File]
    """In path order."""


def list_files(locations: Sequence[Location]) -> Listing:
    store, roots, files = locations[0].store, [], {}
    for location in locations:
        if location.store.key != store.key:
            raise StorageError("the paths of one table must be on one file system")
        root, found = _expand(location)
        if not found:
            raise StorageError(f"no files found at {location.shown(location.path)}")
        roots.append(root.split("/"))
        files.update({file.path: file for file in found})
    # Compared as lists, so that only whole names count.
    common: Sequence[str] = posixpath.commonprefix(roots)
    return Listing("/".join(common), store.pinned(sorted(files.values())))


def data_files(store: Store, folder: str) -> list[File]:
    """The files that a table over `folder` has; perhaps none."""
    refuse_inside_log_table(store, folder)
    return list(_walk(store, folder, store.explorer(folder)))


def is_hidden(name: str, is_folder: bool) -> bool:
    """Whether a name is a writer's bookkeeping, such as `_SUCCESS`, and not data."""
    return name.startswith(("_", ".")) and not (is_folder and "=" in name)


def format_of(name: str) -> str | None:
    """The format that a file's name announces."""
    return "parquet" if _PARQUET_NAME.search(name) else "csv" if _CSV_NAME.search(name) else None


def is_other_format(name: str) -> bool:
    return name.lower().endswith(_OTHER_FORMATS)


def compression_of(name: str) -> str | None:
    return next((kind for end, kind in _COMPRESSIONS.items() if name.lower().endswith(end)), None)


def is_path(name: str) -> bool:
    """Whether a quoted name that no table has is meant as a path."""
    return bool(re.search(r"[/.*]", name)) or os.path.exists(name)


def stem_of(path: str) -> str:
    """The name of a table that has none but its path."""
    parts = path.rstrip("/").split("/")
    name = next((part for part in reversed(parts) if not _WILDCARD.search(part)), "")
    return _PARQUET_NAME.sub("", _CSV_NAME.sub("", name)) or "files"


def refuse_inside_log_table(store: Store, folder: str) -> None:
    """A partition of a Delta or Iceberg table has removed files, just as the whole has."""
    while "=" in (name := posixpath.basename(folder)) or name == "data":
        if not (folder := posixpath.dirname(folder)):
            return
        # The user may have no right to look above the root.
        with contextlib.suppress(StorageError):
            markers = [*_LOGS, "metadata"]
            present = [each for each in markers if store.is_folder(posixpath.join(folder, each))]
            _refuse_log_table(store, folder, dict.fromkeys(present))


def _expand(location: Location) -> tuple[str, list[File]]:
    store, path, base = location
    if found := store.find(path):
        file = found[path]
        return (posixpath.dirname(path), [file]) if file else (path, data_files(store, path))
    wildcard = _WILDCARD.search(path, len(base))
    if not wildcard:
        return path, []
    cut = path.rfind("/", 0, wildcard.start()) + 1
    root = path[:cut].rstrip("/") or path[:cut]
    if not store.is_folder(root):
        return root, []
    refuse_inside_log_table(store, root)
    patterns = path[cut:].split("/")
    # One deep listing is far quicker than a request for each folder.
    deep = len(patterns) > 1 or patterns == ["**"]
    return root, list(
        _match(store, root, patterns, store.explorer(root) if deep else store.children)
    )


def _match(
    store: Store, folder: str, patterns: list[str], children: Callable[[str], Children]
) -> Iterator[File]:
    pattern, rest = patterns[0], patterns[1:]
    if pattern == "**" and not rest:
        yield from _walk(store, folder, children)
        return
    entries = children(folder)
    _refuse_log_table(store, folder, entries)
    if pattern == "**":
        yield from _match(store, folder, rest, children)
        pattern, rest = "*", patterns
    for name in fnmatch.filter(entries, pattern):
        file, path = entries[name], posixpath.join(folder, name)
        if is_hidden(name, file is None) and not pattern.startswith(("_", ".")):
            continue
        if file is None:
            yield from _match(store, path, rest or ["**"], children)
        elif not rest:
            yield file


def _walk(store: Store, folder: str, children: Callable[[str], Children]) -> Iterator[File]:
    pending = [folder]
    while pending:
        folder = pending.pop()
        entries = children(folder)
        _refuse_log_table(store, folder, entries)
        for name, file in entries.items():
            if name[0] in "_." and is_hidden(name, file is None):
                continue
            if file is None:
                pending.append(posixpath.join(folder, name))
            else:
                yield file


def _refuse_log_table(store: Store, folder: str, entries: Children) -> None:
    kind = next((kind for name, kind in _LOGS.items() if name in entries), None)
    if "metadata" in entries and entries["metadata"] is None:
        names = store.children(posixpath.join(folder, "metadata"))
        if any(".metadata.json" in name or name == "version-hint.text" for name in names):
            kind = "an Iceberg"
    if kind:
        raise UnsupportedError(
            f"{store.prefix}{folder} is {kind} table, which is not supported",
            hint="its folder holds rows that were deleted; open it with its own library, and "
            "register the Arrow data",
        )
