"""PEP 249, for the tools that speak it. Its exceptions are `engine.Error`s too."""

import builtins
import contextlib
import datetime
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import engine.connection
from engine import errors
from engine.result import Result, Row
from engine.sql.statement import Parameters
from engine.types import SqlType

apilevel = "2.0"
threadsafety = 2
"""Threads may share the module and connections, but not cursors."""
paramstyle = "qmark"

Error = errors.Error


class Warning(builtins.Warning):
    """PEP 249 asks for this name. Nothing raises it."""


class InterfaceError(Error):
    """A closed cursor or connection was used."""


class DatabaseError(Error):
    """The base of the errors that a statement can meet."""


class DataError(DatabaseError, errors.DataError):
    """A value cannot be computed."""


class OperationalError(DatabaseError):
    """Files, memory or the cluster failed, or the query was cancelled."""


class IntegrityError(DatabaseError):
    """Tephra has no constraints, so nothing raises this."""


class InternalError(DatabaseError):
    """No plan exists for the query."""


class ProgrammingError(DatabaseError):
    """The SQL, its parameters or a setting is wrong."""


class NotSupportedError(DatabaseError, errors.UnsupportedError):
    """The SQL is valid, and Tephra does not implement it."""


_KINDS: dict[type[Error], type[Error]] = {
    errors.ParseError: ProgrammingError,
    errors.BindError: ProgrammingError,
    errors.SettingError: ProgrammingError,
    errors.UnsupportedError: NotSupportedError,
    errors.DataError: DataError,
    errors.PlanError: InternalError,
    Error: OperationalError,
}


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except Error as error:
        kind = next(_KINDS[base] for base in type(error).__mro__ if base in _KINDS)
        translated = kind(error.message, span=error.span, hint=error.hint)
        translated.sql = error.sql
        raise translated from error


class _TypeGroup:
    """Equal to the type code of each column of its kind."""

    def __init__(self, quality: str) -> None:
        self._quality = quality

    def __eq__(self, code: object) -> bool:
        return code is self or (isinstance(code, _TypeCode) and code.group == self._quality)

    def __hash__(self) -> int:
        return hash(self._quality)


class _TypeCode(str):
    """The name of a SQL type."""

    group: str


STRING, BINARY, NUMBER, DATETIME, ROWID = map(
    _TypeGroup, ("VARCHAR", "BLOB", "number", "temporal", "rowid")
)

Date, Time, Timestamp, Binary = datetime.date, datetime.time, datetime.datetime, bytes
DateFromTicks, TimestampFromTicks = Date.fromtimestamp, Timestamp.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    """The local time of day, `ticks` seconds after the epoch."""
    return TimestampFromTicks(ticks).time()


class ColumnDescription(NamedTuple):
    """One entry of `Cursor.description`."""

    name: str
    type_code: str
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: None = None


def _describe(name: str, type: SqlType) -> ColumnDescription:
    code = _TypeCode(type)
    code.group = "number" if type.is_numeric else "temporal" if type.is_temporal else type.name
    if type.is_decimal:
        return ColumnDescription(name, code, precision=type.precision, scale=type.scale)
    return ColumnDescription(name, code)


class Connection(engine.connection.Connection):
    """An `engine.Connection` that also has cursors."""

    def cursor(self) -> Cursor:
        """A new cursor. All of a connection's cursors share its tables and settings."""
        self._refuse_if_closed()
        return Cursor(self)

    def execute(self, operation: str, parameters: Parameters | None = None) -> Cursor:
        """Run a statement on a new cursor."""
        return self.cursor().execute(operation, parameters)

    def commit(self) -> None:
        """Does nothing: each statement takes effect at once."""
        self._refuse_if_closed()

    def rollback(self) -> None:
        """Does nothing. Pools and pandas call it after a failure, which an error would hide."""
        self._refuse_if_closed()

    def _refuse_if_closed(self) -> None:
        if self.session.closed:
            raise InterfaceError("the connection is closed")


def connect(**options: Any) -> Connection:
    """Open a connection. The options are those of `engine.connect`."""
    with _translating():
        return Connection(engine.connection.connect(**options).session)


class Cursor:
    """Runs a statement, and streams its rows."""

    rowcount = -1
    """Always -1: rows are streamed, so their number is not known."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        """How many rows `fetchmany` gives by default."""
        self.description: list[ColumnDescription] | None = None
        """The columns of the last statement, or None if it returns no rows."""
        self._result: Result | None = None
        self._ahead: list[Row] = []
        self._closed = False

    def execute(self, operation: str, parameters: Parameters | None = None) -> Self:
        """Run a statement as far as its first row. `?`, `$1` and `$name` stand for `parameters`."""
        self._refuse_if_closed()
        self._result, self.description = None, None
        with _translating():
            result = self.connection.sql(operation, () if parameters is None else parameters)
            if result.columns:
                self._ahead = result.fetchmany(1)
                self._result = result
                self.description = list(map(_describe, result.columns, result.types, strict=True))
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> Self:
        """Run a statement once for each set of parameters."""
        self._refuse_if_closed()
        for parameters in seq_of_parameters:
            self.execute(operation, parameters)
        return self

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next `size` rows, or as many as are left."""
        size = self.arraysize if size is None else size
        result = self._current()
        if not isinstance(size, int) or size < 0:
            raise ProgrammingError(f"size must be a whole number, at least 0, not {size!r}")
        rows, self._ahead = self._ahead[:size], self._ahead[size:]
        with _translating():
            return rows + result.fetchmany(size - len(rows))

    def fetchall(self) -> list[Row]:
        """The rows that are left."""
        return self.fetchmany(2**62)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing."""

    def close(self) -> None:
        """Stop the query, if it has rows left."""
        self._result, self._closed = None, True

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _current(self) -> Result:
        self._refuse_if_closed()
        if self._result is None:
            raise ProgrammingError("there are no rows to fetch: no query has been executed")
        return self._result

    def _refuse_if_closed(self) -> None:
        if self._closed or self.connection.session.closed:
            raise InterfaceError(f"the {'cursor' if self._closed else 'connection'} is closed")
