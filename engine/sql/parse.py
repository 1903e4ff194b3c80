"""Tokenize and parse with sqlglot, mending the tokens where it reads SQL unlike DuckDB."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator

import sqlglot.errors
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token, TokenType

from engine.errors import ParseError, Span

MAX_NESTING = 1000
_FRAMES_PER_LEVEL = 40

_DIALECT = DuckDB()
# sqlglot takes all that follows these words for one string.
_OPAQUE = frozenset(_DIALECT.tokenizer_class.COMMANDS)
# Calls with a syntax of their own. sqlglot rewrites many other functions into one another.
_SPECIAL_CALLS = {
    *("CAST", "TRY_CAST", "EXTRACT", "SUBSTRING", "TRIM", "POSITION", "OVERLAY"),
    *("ALL", "ANY", "SOME", "EXISTS", "CASE"),
}
_KNOWN_CALLS = (
    _DIALECT.parser_class.FUNCTIONS.keys() | _DIALECT.parser_class.FUNCTION_PARSERS.keys()
) - _SPECIAL_CALLS
_NAME_TOKENS = _DIALECT.parser_class.FUNC_TOKENS - _DIALECT.parser_class.TYPE_TOKENS
_EXPONENT = re.compile(r"[\d_.]+[eE]\d+(?=[+-])")


def tokenize(sql: str) -> list[list[Token]]:
    """The tokens of each statement."""
    try:
        tokens = list(_opened(_DIALECT.tokenize(sql), sql))
    except sqlglot.errors.TokenError as error:
        raise ParseError(f"syntax error: {error.__cause__ or error}") from None
    for token in tokens:
        # sqlglot takes the sign in `1e2-1` for part of the number.
        if token.token_type is TokenType.NUMBER and (number := _EXPONENT.match(sql, token.start)):
            return tokenize(f"{sql[: number.end()]} {sql[number.end() :]}")
    runs = itertools.groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    return [list(run) for is_separator, run in runs if not is_separator]


def parse(tokens: list[Token], sql: str) -> exp.Expr:
    """The syntax tree of one statement."""
    if not tokens:
        raise ParseError("syntax error: a query is missing")
    _check_shape(tokens)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_NESTING * _FRAMES_PER_LEVEL))
    try:
        [tree] = _DIALECT.parser().parse(list(_mended(tokens)), sql)
    except sqlglot.errors.ParseError as error:
        raise _syntax_error(error, tokens) from None
    if tree is None:
        raise unexpected(tokens[0])
    return tree


def span_of_token(token: Token) -> Span:
    return Span(token.start, token.end + 1)


def unexpected(token: Token) -> ParseError:
    return ParseError(f'syntax error at "{token.text.strip()}"', span=span_of_token(token))


def _opened(tokens: list[Token], sql: str) -> Iterator[Token]:
    for place, token in enumerate(tokens):
        yield token
        starts_statement = place == 0 or tokens[place - 1].token_type is TokenType.SEMICOLON
        if starts_statement and token.token_type in _OPAQUE:
            # Blanks in place of what has been read keep the positions of the rest.
            rest = " " * (token.end + 1) + sql[token.end + 1 :]
            yield from _opened(_DIALECT.tokenize(rest), rest)
            return


def _check_shape(tokens: list[Token]) -> None:
    depth = 0
    for previous, token in itertools.pairwise([tokens[0], *tokens]):
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth > MAX_NESTING:
            raise ParseError(
                f"the SQL nests more than {MAX_NESTING} deep", span=span_of_token(token)
            )
        opens = (TokenType.COMMA, TokenType.L_PAREN, TokenType.SELECT)
        if token.token_type is TokenType.COMMA and previous.token_type in opens:
            raise unexpected(token)


def _mended(tokens: list[Token]) -> Iterator[Token]:
    numbers = itertools.count(1)
    for token, following in itertools.zip_longest(tokens, tokens[1:]):
        calls = following is not None and following.token_type is TokenType.L_PAREN
        if calls and token.text.upper() in _KNOWN_CALLS and token.token_type in _NAME_TOKENS:
            # Under a name that sqlglot does not know, a call stays as it was written.
            token.text += " "
        if token.token_type is TokenType.PLACEHOLDER:
            # The tree does not keep the order of the text, so each `?` becomes `$n`.
            place = token.line, token.col, token.start, token.end
            yield Token(TokenType.PARAMETER, "$", *place)
            yield Token(TokenType.NUMBER, str(next(numbers)), *place)
        else:
            yield token


def _syntax_error(error: sqlglot.errors.ParseError, tokens: list[Token]) -> ParseError:
    detail = error.errors[0] if error.errors else {}
    place = detail.get("line"), detail.get("col")
    return unexpected(next((t for t in tokens if (t.line, t.col) == place), tokens[-1]))
