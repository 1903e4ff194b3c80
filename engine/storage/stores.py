"""File systems, with what it takes to tell that a file has changed."""

import collections
import contextlib
import os
import posixpath
import shutil
import stat
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.fs

from engine.errors import Error, StorageError

# S3 refuses requests from a clock that is further off than this.
_CLOCK_SKEW_NS = 15 * 60 * 10**9


class File(NamedTuple):
    """A file at one moment: a change to its content changes this value."""

    path: str
    size: int
    version: Hashable


# What a folder holds, by name. None stands for a folder.
Children = dict[str, File | None]


class Store(ABC):
    """A file system. It is sent to workers."""

    key: str
    """The same for stores that hold the same files."""
    prefix = ""
    """What turns a path into the name that users know."""
    is_remote = False
    failures: tuple[type[Exception], ...] = (OSError, pa.ArrowException, UnicodeError)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self.key)

    @abstractmethod
    def find(self, path: str) -> Children:
        """`path` itself, if it exists."""

    @abstractmethod
    def children(self, folder: str) -> Children: ...

    def explorer(self, root: str) -> Callable[[str], Children]:
        """As `children`, for one who will visit every folder under `root`."""
        return self.children

    def pinned(self, files: list[File]) -> list[File]:
        """The files, with versions that are sure to tell any change."""
        return files

    @abstractmethod
    def is_unchanged(self, file: File) -> bool: ...

    @abstractmethod
    def open(self, path: str) -> pa.NativeFile: ...

    @abstractmethod
    def create(self, path: str) -> pa.NativeFile: ...

    @abstractmethod
    def make_folder(self, path: str) -> None: ...

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Move a file over any file, or a folder to where there is none or an empty one."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds."""

    @abstractmethod
    def remove_if_empty(self, folder: str) -> None: ...

    def is_folder(self, path: str) -> bool:
        return self.find(path) == {path: None}

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Do `work` on each item: several at once, where that hides the wait for a server."""
        if not self.is_remote or len(items) < 2:
            return [work(item) for item in items]
        return in_parallel(work, items, 16)

    @contextlib.contextmanager
    def failing(self, action: str, path: str) -> Iterator[None]:
        """Report a failure with the file's name."""
        try:
            yield
        except Error:
            raise
        except self.failures as error:
            number = getattr(error, "errno", None)
            reason = os.strerror(number) if number else str(error).strip() or type(error).__name__
            raise StorageError(f"cannot {action} {self.prefix}{path}: {reason}") from None

    @contextlib.contextmanager
    def reading(self, file: File) -> Iterator[None]:
        """Refuse what was read if the file is no longer the one that was listed."""
        with self.failing("read", file.path):
            try:
                yield
            except Exception:
                self._refuse_if_changed(file)
                raise
            self._refuse_if_changed(file)

    def _refuse_if_changed(self, file: File) -> None:
        if not self.is_unchanged(file):
            raise StorageError(
                f"{self.prefix}{file.path} changed while it was read", hint="run the query again"
            ) from None


class LocalStore(Store):
    key = "local"

    def find(self, path: str) -> Children:
        if not os.path.lexists(path):
            with self.failing("read", path), contextlib.suppress(FileNotFoundError, ValueError):
                os.lstat(path)
            return {}
        return {path: None if os.path.isdir(path) else _identify(path)}

    def children(self, folder: str) -> Children:
        with self.failing("list", folder), os.scandir(folder) as entries:
            return {each.name: None if each.is_dir() else _identify(each.path) for each in entries}

    def is_unchanged(self, file: File) -> bool:
        return _identify(file.path) == file

    def open(self, path: str) -> pa.NativeFile:
        # Opening a pipe would wait for a writer.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError("it is not a regular file")
        return pa.OSFile(os.fsencode(path))

    def create(self, path: str) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(path), "wb")

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


LOCAL = LocalStore()


def _identify(path: str) -> File:
    """A file that cannot be examined has no size, and fails only if it is read."""
    try:
        status = os.stat(path)
    except OSError:
        return File(path, -1, None)
    size = status.st_size if stat.S_ISREG(status.st_mode) else -1
    # A copy that keeps the time of modification still moves the time of change.
    return File(path, size, (status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


class _Stamp(NamedTuple):
    modified_ns: int | None
    tag: bytes | None = None
    token: str | None = None
    """Set where nothing else would tell a change: such a file is new to every query."""


class ArrowStore(Store):
    """Any pyarrow file system."""

    is_remote = True

    @property
    @abstractmethod
    def filesystem(self) -> Any: ...

    def find(self, path: str) -> Children:
        with self.failing("read", path):
            info = self.filesystem.get_file_info(path)
        return {} if info.type == pyarrow.fs.FileType.NotFound else {path: _listed(path, info)}

    def children(self, folder: str) -> Children:
        return self._tree(folder, recursive=False)[folder]

    def explorer(self, root: str) -> Callable[[str], Children]:
        return self._tree(root, recursive=True).__getitem__

    def pinned(self, files: list[File]) -> list[File]:
        """Listings give times in seconds, and a young file may be rewritten within the same one."""
        cutoff = time.time_ns() - _CLOCK_SKEW_NS

        def pin(file: File) -> File:
            assert isinstance(file.version, _Stamp)
            modified = file.version.modified_ns
            if modified is not None and modified < cutoff:
                return file
            tag = self._tag(file.path)
            return file._replace(version=_Stamp(modified, tag, None if tag else uuid.uuid4().hex))

        return self.map(pin, files)

    def is_unchanged(self, file: File) -> bool:
        assert isinstance(file.version, _Stamp)
        if file.version.tag:
            return self._tag(file.path) == file.version.tag
        listed = file._replace(version=_Stamp(file.version.modified_ns))
        return self.find(file.path) == {file.path: listed}

    def open(self, path: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(path)

    def create(self, path: str) -> pa.NativeFile:
        return self.filesystem.open_output_stream(path, compression=None)

    def make_folder(self, path: str) -> None:
        self.filesystem.create_dir(path)

    def move(self, source: str, target: str) -> None:
        if not self.is_folder(source):
            self.filesystem.move(source, target)
            return
        # An object store moves only files.
        self.make_folder(target)
        for name in self.children(source):
            self.move(posixpath.join(source, name), posixpath.join(target, name))
        self.remove_if_empty(source)

    def remove(self, path: str) -> None:
        (self.filesystem.delete_dir if self.is_folder(path) else self.filesystem.delete_file)(path)

    def remove_if_empty(self, folder: str) -> None:
        if self.is_folder(folder) and not self.children(folder):
            self.filesystem.delete_dir(folder)

    def _tag(self, path: str) -> bytes | None:
        with self.failing("read", path), self.open(path) as handle:
            tag: bytes | None = handle.metadata().get("ETag")
            return tag

    def _tree(self, root: str, recursive: bool) -> dict[str, Children]:
        with self.failing("list", root):
            infos = self.filesystem.get_file_info(
                pyarrow.fs.FileSelector(root, recursive=recursive)
            )
        tree: dict[str, Children] = collections.defaultdict(dict)
        for info in infos:
            # Some file systems answer with a leading slash that the question lacked.
            relative = info.path.lstrip("/").removeprefix(root.lstrip("/")).strip("/")
            if not relative:
                continue
            path = posixpath.join(root, relative)
            folder, name = posixpath.split(path)
            file = _listed(path, info)
            # Some writers mark a folder with an empty object of the same name.
            twin = tree[folder].setdefault(name, file)
            if (twin is None) != (file is None):
                if any(each and each.size for each in (twin, file)):
                    raise StorageError(f"{self.prefix}{path} is both a file and a folder")
                tree[folder][name] = None
        return tree


class GivenStore(ArrowStore):
    """A pyarrow or fsspec file system that the user passed in."""

    failures = (Exception,)

    def __init__(self, filesystem: Any) -> None:
        if not isinstance(filesystem, pyarrow.fs.FileSystem):
            if not hasattr(filesystem, "cat_file"):
                raise StorageError("filesystem must be a pyarrow or fsspec file system")
            filesystem = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(filesystem))
        self._filesystem, self.key = filesystem, uuid.uuid4().hex

    @property
    def filesystem(self) -> Any:
        return self._filesystem

    def find(self, path: str) -> Children:
        # Every listing starts here, and fsspec would answer it from its own cache.
        if isinstance(getattr(self._filesystem, "handler", None), pyarrow.fs.FSSpecHandler):
            self._filesystem.handler.fs.invalidate_cache()
        return super().find(path)


def _listed(path: str, info: Any) -> File | None:
    is_folder = info.type == pyarrow.fs.FileType.Directory
    return None if is_folder else File(path, info.size, _Stamp(info.mtime_ns))


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
