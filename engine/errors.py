"""Every way in which Tephra fails. Nothing else reaches the caller."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

_EXCERPT_WIDTH = 100


class Span(NamedTuple):
    """The characters `start` to `end` (exclusive) of a statement."""

    start: int
    end: int


class Error(Exception):
    """The base of Tephra's errors: what went wrong, where in the SQL, and what to try."""

    def __init__(self, message: str, *, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.sql: str | None = None

    def __str__(self) -> str:
        lines = [self.message]
        if self.span and self.sql:
            lines.append(_excerpt(self.sql, self.span))
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


class ParseError(Error):
    """The text is not SQL."""


class BindError(Error):
    """The SQL names something that does not exist, or combines types that do not fit."""


class UnsupportedError(Error):
    """The SQL is valid, and Tephra does not implement it."""


class SettingError(Error):
    """A setting or connection option is unknown, or its value is not allowed."""


class PlanError(Error):
    """No physical plan exists under the current settings."""


class StorageError(Error):
    """A file cannot be found, read or written."""


class DataError(Error):
    """A value cannot be computed: an overflow, a failed cast, a division by zero."""


class OutOfMemoryError(Error):
    """The query needs more memory than a worker may use."""


class CancelledError(Error):
    """The query was stopped by `cancel()` or by its timeout."""


class ClusterError(Error):
    """The cluster cannot be started or reached, or it lost a worker for good."""


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """A hint that names the candidate closest to `name`, if any is close."""
    spellings = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f'did you mean "{spellings[close[0]]}"?' if close else None


def _excerpt(sql: str, span: Span) -> str:
    line_start = sql.rfind("\n", 0, span.start) + 1
    start = max(line_start, span.start - _EXCERPT_WIDTH // 2)
    shown = sql[start : start + _EXCERPT_WIDTH].partition("\n")[0].replace("\t", " ")
    line_number = sql.count("\n", 0, span.start) + 1
    carets = "^" * max(1, min(span.end, start + len(shown)) - span.start)
    margin = " " * len(str(line_number))
    return f"  {line_number} | {shown}\n  {margin} | {' ' * (span.start - start)}{carets}"
