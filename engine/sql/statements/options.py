"""SET, RESET and SHOW."""

from dataclasses import dataclass

from engine.errors import ParseError
from engine.sql.statement import Source, Statement, statement


@dataclass(frozen=True)
class SetOption(Statement):
    name: str
    value: str | None
    """None restores the default."""


@dataclass(frozen=True)
class ShowOptions(Statement):
    prefix: str


@statement("SET", "ALTER SESSION SET")
def bind_set(source: Source) -> Statement:
    for place, token in enumerate(source.tokens[:-1]):
        if token.text.upper() in ("=", "TO"):
            return SetOption(_joined(source.part(0, place)), _joined(source.part(place + 1)))
    raise ParseError("syntax error in SET", hint="write SET name = value")


@statement("RESET", "ALTER SESSION RESET")
def bind_reset(source: Source) -> Statement:
    return SetOption(_joined(source), None)


@statement("SHOW")
def bind_show(source: Source) -> Statement:
    name = _joined(source)
    return ShowOptions("" if name.upper() in ("ALL", "OPTIONS", "SETTINGS") else name)


def _joined(source: Source) -> str:
    # Drill quotes the names of options with backticks.
    return "".join(token.text for token in source.tokens).strip("`")
