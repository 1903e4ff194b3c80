"""COPY TO."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot.tokenizer_core import Token, TokenType

from engine import types
from engine.errors import BindError, ParseError, UnsupportedError
from engine.plan.expr import Column
from engine.plan.logical import Screen
from engine.plan.table import Field
from engine.plan.write import Write, Written
from engine.sql.parse import span_of_token, unexpected
from engine.sql.statement import Source, Statement, statement
from engine.storage.content import unique_names
from engine.storage.locations import Locator
from engine.storage.write_options import WriteOptions
from engine.storage.writer import FileDestination

_FORM = "write COPY (query) TO 'path' (option value, ...)"
_PUNCTUATION = (TokenType.L_PAREN, TokenType.R_PAREN, TokenType.COMMA)


@dataclass(frozen=True)
class Copy(Statement):
    plan: Screen
    """Its rows are the staged files."""
    destination: FileDestination


@statement("COPY")
def bind(source: Source) -> Statement:
    tokens = source.tokens
    words = {place: token.text.upper() for place, token in _outermost(tokens) if _is_word(token)}
    to = next((place for place, word in words.items() if word in ("TO", "FROM")), 0)
    if not 0 < to < len(tokens) - 1:
        raise ParseError("syntax error in COPY", hint=_FORM)
    if words[to] == "FROM":
        raise UnsupportedError("COPY FROM is not supported", hint="query the file: FROM 'path'")
    source, path = _path(source, tokens[to + 1])
    rest = source.part(to + 2)
    options = WriteOptions.of(path, _options((rest.after("WITH") or rest).tokens))
    if path.endswith("/"):
        options = replace(options, per_thread_output=True)
    query = _query(source.part(0, to))
    named = zip(unique_names(query.names), query.outputs, strict=True)
    fields = [Field(name, column.type) for name, column in named]
    target = Locator().locate(path, source.catalog.settings())
    destination = FileDestination(target, fields, options)
    outputs = tuple(
        map(Column, Written._fields, (types.VARCHAR, types.VARCHAR, types.BIGINT), strict=True)
    )
    write = Write(query.input, query.outputs, query.order, destination, outputs)
    return Copy(Screen(write, outputs, Written._fields), destination)


def _query(source: Source) -> Screen:
    first, last = source.tokens[0], source.tokens[-1]
    if first.token_type is TokenType.L_PAREN and last.token_type is TokenType.R_PAREN:
        return source.part(1, -1).query()
    if len(source.tokens) > 1:
        raise ParseError("COPY takes a table's name, or a query in parentheses", hint=_FORM)
    words = {TokenType.SELECT: "SELECT", TokenType.STAR: "*", TokenType.FROM: "FROM"}
    place = first.line, first.col, first.start, first.end
    opening = [Token(type, text, *place) for type, text in words.items()]
    return replace(source, tokens=[*opening, first]).query()


def _path(source: Source, token: Token) -> tuple[Source, str]:
    """The target. If it is a parameter, it is the last, and the query does not get it."""
    if token.token_type in (TokenType.STRING, TokenType.IDENTIFIER):
        return source, token.text
    if token.token_type is not TokenType.PLACEHOLDER:
        raise ParseError("the path must be in quotes", span=span_of_token(token), hint=_FORM)
    given = source.parameters
    if not (isinstance(given, list | tuple) and given and isinstance(given[-1], str | os.PathLike)):
        raise BindError("the last parameter must be the path", span=span_of_token(token))
    return replace(source, parameters=given[:-1]), os.fspath(given[-1])


def _options(tokens: list[Token]) -> dict[str, list[str]]:
    """The words that follow each option's name."""
    if not tokens:
        return {}
    for token, expected in ((tokens[0], TokenType.L_PAREN), (tokens[-1], TokenType.R_PAREN)):
        if token.token_type is not expected:
            raise unexpected(token)
    inner = tokens[1:-1]
    commas = [place for place, token in _outermost(inner) if token.token_type is TokenType.COMMA]
    options = {}
    for before, after in itertools.pairwise([-1, *commas, len(inner)]):
        if before + 1 == after:
            raise unexpected(tokens[after + 1])
        name, *values = inner[before + 1 : after]
        key = name.text.lower().replace(" ", "_")
        if key in options:
            raise BindError(f"{key.upper()} is given twice", span=span_of_token(name))
        options[key] = [token.text for token in values if token.token_type not in _PUNCTUATION]
    return options


def _outermost(tokens: list[Token]) -> Iterator[tuple[int, Token]]:
    """The tokens outside all parentheses, with their places."""
    depth = 0
    for place, token in enumerate(tokens):
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth < 0:
            raise unexpected(token)
        if not depth:
            yield place, token


def _is_word(token: Token) -> bool:
    return token.token_type not in (TokenType.STRING, TokenType.IDENTIFIER)
