"""Find the files that a path names, and tell when one has changed."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from typing import NamedTuple

from engine.errors import StorageError


class File(NamedTuple):
    """A file at one moment: a change to its content changes this value."""

    path: str
    size: int
    modified_ns: int
    inode: int


def identify(path: str) -> File:
    try:
        status = os.stat(path)
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from None
    return File(path, status.st_size, status.st_mtime_ns, status.st_ino)


def list_files(source: str) -> list[File]:
    """The data files in a file, folder or glob, in path order."""
    matches = [source] if os.path.exists(source) else glob.glob(source, recursive=True)
    paths = sorted({path for match in matches for path in _walk(match)})
    if not paths:
        raise StorageError(f"no files found at {source}")
    return [identify(path) for path in paths]


def is_hidden(name: str) -> bool:
    """Whether a name is a writer's bookkeeping, such as `_SUCCESS`, and not data."""
    return name.startswith(("_", ".")) and "=" not in name


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for name in os.listdir(path):
        if not is_hidden(name):
            yield from _walk(os.path.join(path, name))
