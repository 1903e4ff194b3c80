"""Tokenize and parse with sqlglot, and refuse what is too long or too deep."""

import itertools
import logging
import re
import sys
from collections.abc import Iterator

import sqlglot.errors
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token, TokenType

from engine.errors import ParseError, Span, UnsupportedError
from engine.sql.mending import CLOSING, OPENING, mended
from engine.sql.syntax import span_of

MAX_LENGTH = 16 << 20
MAX_NESTING = 1000
_FRAMES_PER_LEVEL = 40

_DIALECT = DuckDB()
# sqlglot takes all that follows these words for one string.
_OPAQUE = frozenset(_DIALECT.tokenizer_class.COMMANDS)
# Nodes that add no level of their own to what is bound.
_FREE = (
    exp.Paren,
    exp.Subquery,
    exp.From,
    exp.Where,
    exp.Alias,
    exp.If,
    exp.Identifier,
    exp.Literal,
)
_EXPONENT = re.compile(r"([\d_.]+[eE]\d+(--.*|[+-]))+")
_SIGNS = re.compile(r"--.*|[+-]")

# sqlglot warns of SQL that it cannot read or write; Tephra raises errors of its own for that.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def tokenize(sql: str) -> list[list[Token]]:
    """The tokens of each statement."""
    if not isinstance(sql, str):
        raise ParseError(f"SQL must be a str, not {type(sql).__name__}")
    if len(sql) > MAX_LENGTH:
        raise ParseError(f"the SQL is longer than {MAX_LENGTH:,} characters")
    try:
        sql.encode()
        tokens = _with_signs_apart(sql)
    except UnicodeEncodeError:
        raise ParseError("the SQL is not valid Unicode") from None
    except sqlglot.errors.TokenError as error:
        raise ParseError(f"syntax error: {error.__cause__ or error}") from None
    runs = itertools.groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    return [list(run) for is_separator, run in runs if not is_separator]


def parse(tokens: list[Token], sql: str) -> exp.Expr:
    """The syntax tree of one statement."""
    if not tokens:
        raise ParseError("syntax error: a query is missing")
    _check_shape(tokens)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_NESTING * _FRAMES_PER_LEVEL))
    try:
        [tree] = _DIALECT.parser().parse(list(mended(tokens)), sql)
    except sqlglot.errors.ParseError as error:
        if isinstance(error.__cause__ or error.__context__, RecursionError):
            raise _too_deep(None) from None
        raise _syntax_error(error, tokens) from None
    except RecursionError:
        raise _too_deep(None) from None
    except AttributeError, AssertionError, IndexError, TypeError, ValueError:
        # Some malformed SQL trips sqlglot up before it finds the syntax error.
        raise ParseError("syntax error") from None
    if tree is None:
        raise unexpected(tokens[0])
    _check_depth(tree)
    return tree


def span_of_token(token: Token) -> Span:
    return Span(token.start, token.end + 1)


def unexpected(token: Token) -> ParseError:
    return ParseError(f'syntax error at "{token.text.strip()}"', span=span_of_token(token))


def _with_signs_apart(sql: str) -> list[Token]:
    """sqlglot takes the sign in `1e2-1` for part of the number, so it is read as a blank."""
    signs: dict[int, Token] = {}
    while True:
        tokens, characters = list(_opened(sql)), None
        for token in tokens:
            if token.token_type is TokenType.NUMBER and (
                found := _EXPONENT.match(sql, token.start)
            ):
                characters = characters or list(sql)
                for sign in _SIGNS.finditer(found[0]):
                    start, stop = (token.start + place for place in sign.span())
                    characters[start:stop] = " " * (stop - start)
                    if kind := _DIALECT.tokenizer_class.SINGLE_TOKENS.get(sign[0]):
                        signs[start] = Token(kind, sign[0], token.line, token.col, start, start)
        if characters is None:
            return sorted([*tokens, *signs.values()], key=lambda t: t.start) if signs else tokens
        sql = "".join(characters)


def _opened(sql: str) -> Iterator[Token]:
    previous = None
    for token in _DIALECT.tokenize(sql):
        starts_statement = previous is None or previous.token_type is TokenType.SEMICOLON
        yield (previous := token)
        if starts_statement and token.token_type in _OPAQUE:
            # Blanks in place of what has been read keep the positions of the rest.
            yield from _opened(" " * (token.end + 1) + sql[token.end + 1 :])
            return


def _check_shape(tokens: list[Token]) -> None:
    depth = 0
    for previous, token in itertools.pairwise([tokens[0], *tokens]):
        depth += (token.token_type in OPENING) - (token.token_type in CLOSING)
        if depth > MAX_NESTING:
            raise _too_deep(span_of_token(token))
        opens = (TokenType.COMMA, TokenType.L_PAREN, TokenType.SELECT)
        if token.token_type is TokenType.COMMA and previous.token_type in opens:
            raise unexpected(token)
        if previous.token_type is TokenType.ESCAPE and token.token_type is TokenType.VAR:
            message = "an ESCAPE that is not a literal is not supported"
            raise UnsupportedError(message, span=span_of_token(token))


def _check_depth(tree: exp.Expr) -> None:
    """A chain of AND, of OR or of UNION is bound as one node, and so counts as one level."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            raise _too_deep(None)
        chains = isinstance(node, exp.Connector | exp.Union)
        for child in node.iter_expressions():
            is_link = chains and type(child) is type(node) and child is node.this
            is_link = is_link and child.args.get("distinct") == node.args.get("distinct")
            pending.append((child, depth + (not is_link and not isinstance(child, _FREE))))
        joins = node.args.get("joins") or ()
        if len(joins) + len(node.expressions if isinstance(node, exp.With) else ()) > MAX_NESTING:
            raise ParseError(f"a FROM or WITH has more than {MAX_NESTING} items")
        for join in joins:
            _check_join(join)


def _check_join(join: exp.Join) -> None:
    is_tested = join.args.get("on") or join.args.get("using") or join.method
    if not is_tested and (join.side or join.kind not in ("", "CROSS")):
        raise ParseError("syntax error: this JOIN needs ON or USING", span=span_of(join))


def _too_deep(span: Span | None) -> ParseError:
    return ParseError(f"the SQL nests more than {MAX_NESTING} deep", span=span)


def _syntax_error(error: sqlglot.errors.ParseError, tokens: list[Token]) -> ParseError:
    detail = error.errors[0] if error.errors else {}
    place = detail.get("line"), detail.get("col")
    return unexpected(next((t for t in tokens if (t.line, t.col) == place), tokens[-1]))
