"""Run statements and dot commands, and write what they give."""

import inspect
import itertools
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from engine.cli import catalog_text
from engine.cli.messages import report
from engine.cli.output import Output
from engine.cli.progress import progress
from engine.cli.script import Piece, pieces
from engine.cli.sources import read_text
from engine.connection import Connection
from engine.errors import Error, ParseError, Span, did_you_mean
from engine.result import Result

MODES = ("table", "line", "csv", "jsonl")
_SWITCH = ("on", "off")

Handler = Callable[..., None]


@dataclass(frozen=True)
class Command:
    usage: str
    run: Handler
    choices: tuple[str, ...]


COMMANDS: dict[str, Command] = {}


def _command(usage: str, choices: tuple[str, ...] = ()) -> Callable[[Handler], Handler]:
    def declare(run: Handler) -> Handler:
        COMMANDS[usage.split()[0]] = Command(usage, run, choices)
        return run

    return declare


@dataclass
class Interpreter:
    con: Connection
    output: Output
    bails: bool = False
    """Whether a script ends at its first error."""
    timed: bool = False
    failed: bool = False
    ended: bool = False
    _reading: list[Path] = field(default_factory=list)

    def run(self, script: str) -> None:
        """Errors are reported here. An interrupt ends the script, and is the caller's."""
        for piece in pieces(script):
            try:
                if piece.is_command:
                    self._run_command(piece.text)
                else:
                    self._run_statement(piece.text)
            except BrokenPipeError, Stopped:
                raise
            except Exception as error:
                report(_placed(error, piece, script))
                self.failed = True
                if self.bails:
                    raise Stopped from None
            if self.ended:
                return

    def _run_statement(self, sql: str) -> None:
        started = time.perf_counter()
        self.con.session.cluster.latest = None
        with progress(self.con, started):
            result = self.con.sql(sql)
        if result.columns:
            self._write(result, started)
        if self.timed:
            print(f"time: {time.perf_counter() - started:.3f} s", file=sys.stderr)

    def _write(self, result: Result, started: float) -> None:
        with progress(self.con, started):
            chunks = self.output.chunks(result)
            # Where rows and bars would mix, the bars give way to the first rows.
            if not self.output.shares_screen:
                self.output.write(chunks)
            first = list(itertools.islice(chunks, 1))
        self.output.write(itertools.chain(first, chunks))

    def _run_command(self, line: str) -> None:
        try:
            name, *arguments = shlex.split(line.removesuffix(";"))
        except ValueError as error:
            raise ParseError(f"{line}: {str(error).lower()}") from None
        if name not in COMMANDS:
            hint = did_you_mean(name, COMMANDS) or ".help lists the commands"
            raise ParseError(f'command "{name}" does not exist', hint=hint)
        command = COMMANDS[name]
        try:
            inspect.signature(command.run).bind(self, *arguments)
        except TypeError:
            raise ParseError(f"usage: {command.usage}") from None
        if command.choices and not set(arguments) <= set(command.choices):
            raise ParseError(f"usage: {command.usage}")
        command.run(self, *arguments)

    @_command(".tables [PATTERN]")
    def _tables(self, pattern: str = "%") -> None:
        """List tables and views. PATTERN is as in LIKE."""
        for name in catalog_text.names(self.con, pattern):
            self.output.print(name)

    @_command(".schema [PATTERN]")
    def _schema(self, pattern: str = "%") -> None:
        """Show the columns of tables and views."""
        for name in catalog_text.names(self.con, pattern, required=True):
            self.output.print(catalog_text.definition(self.con, name))

    @_command(".register NAME PATH")
    def _register(self, name: str, path: str) -> None:
        """Make a table of a file, a folder, a glob or a URL."""
        self.con.register(name, path)

    @_command(".data DIR")
    def _data(self, folder: str) -> None:
        """Make a table of each folder and file in DIR."""
        self.con.register_dir(folder)

    @_command(".read FILE")
    def _read(self, name: str) -> None:
        """Run the statements and commands in FILE."""
        path = Path(name).expanduser()
        script = read_text(path)
        if path.resolve() in self._reading:
            raise Error(f"{name} reads itself")
        self._reading.append(path.resolve())
        try:
            self.run(script)
        finally:
            self._reading.pop()

    @_command(f".mode [{'|'.join(MODES)}]", MODES)
    def _mode(self, mode: str | None = None) -> None:
        """Set or show the format of results."""
        if mode is None:
            self.output.print(self.output.format)
        else:
            self.output.format = mode

    @_command(".maxrows N")
    def _maxrows(self, count: str) -> None:
        """Show at most N rows of a table; 0 shows all."""
        if not count.isdecimal():
            raise ParseError("usage: .maxrows N")
        self.output.max_rows = int(count)

    @_command(".timer on|off", _SWITCH)
    def _timer(self, position: str) -> None:
        """Print the time that each statement takes."""
        self.timed = position == "on"

    @_command(".bail on|off", _SWITCH)
    def _bail(self, position: str) -> None:
        """End a script at its first error."""
        self.bails = position == "on"

    @_command(".help")
    def _help(self) -> None:
        """List these commands."""
        width = max(len(command.usage) for command in COMMANDS.values())
        for command in COMMANDS.values():
            self.output.print(f"{command.usage:{width}}  {command.run.__doc__}")

    @_command(".exit")
    @_command(".quit")
    def _quit(self) -> None:
        """Leave the shell."""
        self.ended = True


class Stopped(Exception):
    """A script has ended at an error, which has been reported."""


def _placed(error: Exception, piece: Piece, script: str) -> Exception:
    """Makes the error count lines from the top of the script."""
    if isinstance(error, Error) and error.span and error.sql == piece.text:
        error.sql, error.span = script, Span(*(place + piece.start for place in error.span))
    return error
