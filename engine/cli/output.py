"""Where results go, and in which format."""

import contextlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from engine.cli import render
from engine.display.escapes import visible_lines
from engine.display.preview import SHOWN_ROWS
from engine.errors import Error, StorageError
from engine.result import Result

_STREAMED = {
    "line": render.line,
    "csv": render.csv,
    "jsonl": render.jsonl,
    "parquet": render.parquet,
}
# /dev/stdout and its like may lead to a plain file, which others have open.
_DEVICES = (Path("/dev"), Path("/dev/fd"))


@dataclass
class Output:
    stream: BinaryIO
    format: str = "table"
    max_rows: int | None = None
    """Of a table. By default a terminal gets a few rows, and anything else all; 0 means all."""
    results: int = 0
    """How many have been asked for."""

    @property
    def shares_screen(self) -> bool:
        """Whether what is written may appear on the terminal, perhaps through a pipe."""
        return self.stream.isatty() or not self.stream.seekable()

    def chunks(self, result: Result) -> Iterator[render.Chunk]:
        self.results += 1
        if self.format == "table":
            return render.table(result, self._layout())
        if self.format == "parquet":
            self._check_parquet()
        chunks = _STREAMED[self.format](result)
        if self.stream.isatty():
            return (visible_lines(bytes(chunk).decode()).encode() for chunk in chunks)
        return chunks

    def write(self, chunks: Iterable[render.Chunk]) -> None:
        for chunk in chunks:
            with _writing("the output"):
                self.stream.write(chunk)
                self.stream.flush()

    def print(self, text: str) -> None:
        self.write([f"{visible_lines(text)}\n".encode()])

    def _layout(self) -> render.Layout:
        if not self.stream.isatty():
            return render.Layout(self.max_rows or None)
        rows = SHOWN_ROWS if self.max_rows is None else self.max_rows or None
        return render.Layout.of_terminal(rows)

    def _check_parquet(self) -> None:
        if self.stream.isatty():
            raise Error("Parquet cannot be shown on a terminal", hint="add --output FILE")
        if self.results > 1:
            raise Error("a Parquet file holds one result, and this is the second")


@contextlib.contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces `path` only once it is whole."""
    if path is None:
        yield sys.stdout.buffer
        return
    with _writing(str(path)):
        if path.parent in _DEVICES or (path.exists() and not path.is_file()):
            with path.open("ab") as device:
                yield device
            return
        path = path.resolve()
        staged = path.with_name(f".tephra-{secrets.token_hex(6)}")
        try:
            with staged.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, staged)
                yield file
            os.replace(staged, path)
        finally:
            staged.unlink(missing_ok=True)


@contextlib.contextmanager
def _writing(what: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(f"cannot write {what}: {error.strerror or error}") from None
