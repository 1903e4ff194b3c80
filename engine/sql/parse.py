"""Tokenize and parse with sqlglot, mending the tokens where it reads SQL unlike DuckDB."""

from __future__ import annotations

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
from engine.sql.syntax import span_of

MAX_LENGTH = 16 << 20
MAX_NESTING = 1000
_FRAMES_PER_LEVEL = 40

_DIALECT = DuckDB()
# sqlglot takes all that follows these words for one string.
_OPAQUE = frozenset(_DIALECT.tokenizer_class.COMMANDS)
# Calls with a syntax of their own. sqlglot rewrites many other functions into one another.
_SPECIAL_CALLS = {
    *("CAST", "TRY_CAST", "SUBSTRING", "TRIM", "POSITION", "OVERLAY"),
    *("ALL", "ANY", "SOME", "EXISTS", "CASE", "COLUMNS"),
}
_KNOWN_CALLS = (
    _DIALECT.parser_class.FUNCTIONS.keys() | _DIALECT.parser_class.FUNCTION_PARSERS.keys()
) - _SPECIAL_CALLS
_TYPE_TOKENS = _DIALECT.parser_class.TYPE_TOKENS
_NAME_TOKENS = _DIALECT.parser_class.FUNC_TOKENS - _TYPE_TOKENS
# Functions that have the name of a type, and the tokens after which no type can stand.
_CALLED_TYPES = ("LIST", "DATE", "CHAR", "MAP", "RANGE")
_BEFORE_EXPRESSION = {
    TokenType[name]
    for name in """SELECT DISTINCT COMMA L_PAREN L_BRACKET WHERE HAVING QUALIFY ON GROUP_BY ORDER_BY
    PARTITION_BY AND OR NOT CASE WHEN THEN ELSE BETWEEN EQ NEQ LT LTE GT GTE PLUS DASH STAR SLASH
    DPIPE COLON COLON_EQ ARROW""".split()  # noqa: SIM905
}
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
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
        [tree] = _DIALECT.parser().parse(list(_mended(tokens)), sql)
    except sqlglot.errors.ParseError as error:
        if isinstance(error.__cause__ or error.__context__, RecursionError):
            raise _too_deep(None) from None
        raise _syntax_error(error, tokens) from None
    except RecursionError:
        raise _too_deep(None) from None
    except (AttributeError, AssertionError, IndexError, TypeError, ValueError):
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
            return (
                sorted([*tokens, *signs.values()], key=lambda token: token.start)
                if signs
                else tokens
            )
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
        depth += (token.token_type in _OPENING) - (token.token_type in _CLOSING)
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


def _mended(tokens: list[Token]) -> Iterator[Token]:
    numbers = itertools.count(1)
    tokens = _with_typed_literals(_with_date_parts(tokens))
    for place, token in enumerate(tokens):
        if token.token_type is TokenType.PLACEHOLDER:
            # The tree does not keep the order of the text, so each `?` becomes `$n`.
            yield _token(TokenType.PARAMETER, "$", token)
            yield _token(TokenType.NUMBER, str(next(numbers)), token)
        elif _is_plain_call(tokens, place):
            # Under a name that sqlglot does not know, a call stays as it was written.
            is_word = (
                token.token_type is TokenType.IDENTIFIER or token.text.upper() in _CALLED_TYPES
            )
            yield _token(TokenType.VAR if is_word else token.token_type, token.text + " ", token)
        elif _is_column_named_as_type(tokens, place):
            # In `range < 3` or `list < x`, sqlglot would see a type with parameters.
            yield _token(TokenType.VAR, token.text, token)
        else:
            yield token


def _is_plain_call(tokens: list[Token], place: int) -> bool:
    token, name = tokens[place], tokens[place].text.upper()
    if _kind_at(tokens, place + 1) is not TokenType.L_PAREN:
        return False
    before = _kind_at(tokens, place - 1)
    if token.token_type is TokenType.IDENTIFIER:
        return name in _KNOWN_CALLS
    if token.token_type in _TYPE_TOKENS or name == "RANGE":
        return name in _CALLED_TYPES and before in _BEFORE_EXPRESSION
    if name == "REPLACE" and before not in _BEFORE_EXPRESSION - {TokenType.STAR}:
        return not _has_alias(tokens, place + 1)
    return name in _KNOWN_CALLS and token.token_type in _NAME_TOKENS


def _is_column_named_as_type(tokens: list[Token], place: int) -> bool:
    if tokens[place].token_type not in _DIALECT.parser_class.NESTED_TYPE_TOKENS:
        return False
    return _kind_at(tokens, place + 1) is TokenType.LT


def _with_date_parts(tokens: list[Token]) -> list[Token]:
    """EXTRACT(part FROM x) as date_part('part', x), which sqlglot will leave as it is."""
    mended = list(tokens)
    for place, token in enumerate(tokens[:-4]):
        if token.token_type is TokenType.VAR and token.text.upper() == "EXTRACT":
            opening, part, word = tokens[place + 1 : place + 4]
            if (opening.token_type, word.token_type) == (TokenType.L_PAREN, TokenType.FROM):
                mended[place] = _token(TokenType.VAR, "date_part", token)
                mended[place + 2] = _token(TokenType.STRING, part.text.lower(), part)
                mended[place + 3] = _token(TokenType.COMMA, ",", word)
    return mended


def _with_typed_literals(tokens: list[Token]) -> list[Token]:
    """`DATE '...'::VARCHAR` casts the date, where sqlglot would cast the string."""
    mended: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.DCOLON and len(mended) > 1:
            type, text = mended[-2:]
            if type.token_type in _TYPE_TOKENS and text.token_type is TokenType.STRING:
                mended[-2:] = _token(TokenType.L_PAREN, "(", type), type, text
                mended.append(_token(TokenType.R_PAREN, ")", text))
        mended.append(token)
    return mended


def _kind_at(tokens: list[Token], place: int) -> TokenType | None:
    return tokens[place].token_type if 0 <= place < len(tokens) else None


def _token(kind: TokenType, text: str, at: Token) -> Token:
    return Token(kind, text, at.line, at.col, at.start, at.end, at.comments)


def _has_alias(tokens: list[Token], opening: int) -> bool:
    """Whether AS stands directly within the parentheses, as in `* REPLACE (a + 1 AS a)`."""
    depth = 0
    for place in range(opening, len(tokens)):
        kind = tokens[place].token_type
        depth += (kind in _OPENING) - (kind in _CLOSING)
        if not depth or (depth == 1 and kind is TokenType.ALIAS):
            break
    return depth > 0


def _syntax_error(error: sqlglot.errors.ParseError, tokens: list[Token]) -> ParseError:
    detail = error.errors[0] if error.errors else {}
    place = detail.get("line"), detail.get("col")
    return unexpected(next((t for t in tokens if (t.line, t.col) == place), tokens[-1]))
