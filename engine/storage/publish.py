"""Move staged files into place, all of them or none."""

import contextlib
import functools
import posixpath
from collections.abc import Callable, Sequence

from engine.errors import StorageError
from engine.plan.write import Written
from engine.storage.listing import data_files, format_of, refuse_inside_log_table
from engine.storage.partitions import decode, keys_in
from engine.storage.write_options import Mode
from engine.storage.writer import STAGE_PREFIX, FileDestination, StagedFile

# A task that has lost to its twin may add a file while the staging folder is removed.
_REMOVAL_ATTEMPTS = 3


class Publication:
    def __init__(self, destination: FileDestination) -> None:
        self._to, self._store, self._mode = destination, destination.store, destination.options.mode
        self._path, self._shown = destination.target.path, destination.details["path"]
        self._undo: list[Callable[[], None]] = []
        """What restores the target, if the publication stops now."""

    def run(self, write: Callable[[], Sequence[Written]]) -> int:
        """Call `write` to stage the files, publish those that it reports, and count their rows."""
        self._displaced([])
        unmake: list[Callable[[], None]] = []
        try:
            self._make_folder(self._to.stage, unmake)
            files = write()
            if not files and not self._to.keys:
                files = [StagedFile(self._to).close("")]
            self._publish(files)
            unmake = []
        finally:
            self._roll_back()
            self._remove_stage()
            with contextlib.suppress(OSError, StorageError):
                while unmake:
                    unmake.pop()()
        return sum(file.rows for file in files)

    def _publish(self, files: Sequence[Written]) -> None:
        stage = self._to.stage
        # The target may have changed while the query ran.
        displaced = self._displaced(files)
        with self._store.failing("write", self._path):
            if self._to.is_one_file:
                self._store.move(posixpath.join(stage, files[0].name), self._path)
                return
            for number, path in enumerate(displaced):
                self._move(path, posixpath.join(stage, f"replaced-{number}"))
            for folder in dict.fromkeys(file.folder for file in files if file.folder):
                self._make_folder(posixpath.join(self._path, folder), self._undo)
            for number, file in enumerate(files):
                name = f"part-{stage[-12:]}-{number:06}{self._to.options.extension}"
                target = posixpath.join(self._path, file.folder, name)
                self._move(posixpath.join(stage, file.name), target)
        self._undo = []

    def _displaced(self, files: Sequence[Written]) -> list[str]:
        """What `files` replace. It is an error if the user has not said what is to happen."""
        found = self._store.find(self._path)
        if self._to.is_one_file or not found:
            refuse_inside_log_table(self._store, posixpath.dirname(self._path))
        if not found:
            return []
        if file := found[self._path]:
            self._check_file(file.size)
            return []
        existing = data_files(self._store, self._path)
        children = self._store.children(self._path)
        entries = [name for name in children if not name.startswith(STAGE_PREFIX)]
        if entries and self._mode is Mode.CREATE:
            raise StorageError(
                f"{self._shown} is not empty",
                hint="add APPEND, OVERWRITE to replace the partitions written, or OVERWRITE ALL",
            )
        if self._mode is Mode.APPEND:
            self._check_format([file.path for file in existing])
            return []
        if self._mode is Mode.PARTITIONS:
            homes = {posixpath.dirname(file.path) for file in existing}
            partitions = {home: self._partition(home.removeprefix(self._path)) for home in homes}
            if self._to.keys:
                self._check_format([file.path for file in existing])
                written = {self._partition(file.folder) for file in files}
                return [home for home, values in partitions.items() if values in written]
        return [posixpath.join(self._path, name) for name in entries]

    def _partition(self, folder: str) -> tuple[str | None, ...]:
        """The values of its keys. Writers differ in what they escape."""
        levels = [level for level in folder.split("/") if level]
        keys = keys_in(levels)
        wanted = [self._to.fields[place].name.lower() for place in self._to.keys]
        if list(keys) != wanted or len(levels) != len(wanted):
            raise StorageError(
                f"{self._shown} is partitioned in another way: it has data in {folder or '/'}",
                hint="write the same PARTITION_BY, or replace it all with OVERWRITE ALL",
            )
        return tuple(written and decode(written) for _, written in keys.values())

    def _check_file(self, size: int) -> None:
        if not self._to.is_one_file:
            raise StorageError(f"{self._shown} is a file, and this COPY writes a folder")
        if size < 0:
            raise StorageError(f"cannot write {self._shown}: it is not a regular file")
        if size and self._mode is Mode.APPEND:
            raise StorageError(f"cannot append to the file {self._shown}", hint="use a folder")
        if size and self._mode is Mode.CREATE:
            raise StorageError(f"{self._shown} exists", hint="add OVERWRITE to replace it")

    def _check_format(self, paths: Sequence[str]) -> None:
        for path in paths:
            if (format_of(path) or "parquet") != self._to.options.format:
                raise StorageError(
                    f"cannot add {self._to.options.format} files beside {self._store.prefix}{path}",
                    hint="name the FORMAT that the folder has",
                )

    def _make_folder(self, path: str, undo: list[Callable[[], None]]) -> None:
        missing, parent = [], path
        while parent.strip("/") and not self._store.find(parent):
            missing.append(parent)
            parent = posixpath.dirname(parent)
        undo += [functools.partial(self._store.remove_if_empty, each) for each in missing[::-1]]
        with self._store.failing("write", self._path):
            self._store.make_folder(path)

    def _move(self, source: str, target: str) -> None:
        def move_back() -> None:
            if self._store.find(target):
                self._store.move(target, source)

        # Noted first, since Ctrl-C may come between the two.
        self._undo.append(move_back)
        self._store.move(source, target)

    def _roll_back(self) -> None:
        try:
            with self._store.failing("restore", self._path):
                while self._undo:
                    self._undo.pop()()
        except StorageError as error:
            error.hint = f"the old data is kept in {self._store.prefix}{self._to.stage}"
            raise

    def _remove_stage(self) -> None:
        """A failure here loses nothing: what is left is hidden."""
        for _ in range(_REMOVAL_ATTEMPTS):
            with contextlib.suppress(OSError, StorageError):
                if self._store.find(self._to.stage):
                    self._store.remove(self._to.stage)
                return
