"""Split what a user wrote into statements and dot commands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BLANK = re.compile(r"(?:[\s;]+|--[^\n]*)*")
_OPENING = re.compile(r"""[;'"]|--|/\*|(?<![\w$])(?:[eE]'|\$(?:[^\W\d]\w*)?\$)""")
_ESCAPED_STRING = re.compile(r"(?:[^'\\]|\\.|'')*+'", re.DOTALL)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Piece(NamedTuple):
    """A statement without its semicolon, or a line that starts with a dot."""

    start: int
    text: str
    finished: bool

    @property
    def is_command(self) -> bool:
        return self.text.startswith(".")


def pieces(script: str) -> Iterator[Piece]:
    start = _past_blanks(script, 0)
    while start < len(script):
        if script[start] == ".":
            end: int | None = _past(script, "\n", start) or len(script)
        else:
            end = _statement_end(script, start)
        yield Piece(start, script[start:end].rstrip(), finished=end is not None)
        start = _past_blanks(script, end or len(script))


def is_finished(script: str) -> bool:
    """Whether the last statement has its semicolon."""
    return all(piece.finished for piece in pieces(script))


def _past_blanks(script: str, place: int) -> int:
    while blank := _BLANK.match(script, place):
        place = blank.end()
        if not script.startswith("/*", place) or not (end := _past_comment(script, place)):
            break
        place = end
    return place


def _statement_end(script: str, start: int) -> int | None:
    place: int | None = start
    while place is not None and (opening := _OPENING.search(script, place)):
        match opening[0]:
            case ";":
                return opening.start()
            case "/*":
                place = _past_comment(script, opening.start())
            case "--":
                place = _past(script, "\n", opening.end())
            case "e'" | "E'":
                rest = _ESCAPED_STRING.match(script, opening.end())
                place = rest.end() if rest else None
            case quote:
                place = _past(script, quote, opening.end())
    return None


def _past(script: str, closing: str, place: int) -> int | None:
    found = script.find(closing, place)
    return None if found < 0 else found + len(closing)


def _past_comment(script: str, start: int) -> int | None:
    depth = 0
    for mark in _COMMENT_MARK.finditer(script, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None
