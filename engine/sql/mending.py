"""Change tokens where sqlglot would read them unlike DuckDB, or would rewrite what they say."""

import itertools
from collections.abc import Iterator

from sqlglot.dialects.duckdb import DuckDB
from sqlglot.tokenizer_core import Token, TokenType

# Calls with a syntax of their own. sqlglot rewrites many other functions into one another.
_SPECIAL_CALLS = {
    *("CAST", "TRY_CAST", "SUBSTRING", "TRIM", "POSITION", "OVERLAY"),
    *("ALL", "ANY", "SOME", "EXISTS", "CASE", "COLUMNS"),
}
_KNOWN_CALLS = (
    DuckDB.parser_class.FUNCTIONS.keys() | DuckDB.parser_class.FUNCTION_PARSERS.keys()
) - _SPECIAL_CALLS
_TYPE_TOKENS = DuckDB.parser_class.TYPE_TOKENS
_NAME_TOKENS = DuckDB.parser_class.FUNC_TOKENS - _TYPE_TOKENS
# Functions that have the name of a type, and the tokens after which no type can stand.
_CALLED_TYPES = ("LIST", "DATE", "CHAR", "MAP", "RANGE")
_BEFORE_EXPRESSION = {
    TokenType[name]
    for name in """SELECT DISTINCT COMMA L_PAREN L_BRACKET WHERE HAVING QUALIFY ON GROUP_BY ORDER_BY
    PARTITION_BY AND OR NOT CASE WHEN THEN ELSE BETWEEN EQ NEQ LT LTE GT GTE PLUS DASH STAR SLASH
    DPIPE COLON COLON_EQ ARROW""".split()  # noqa: SIM905
}
OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)


def mended(tokens: list[Token]) -> Iterator[Token]:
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
    if tokens[place].token_type not in DuckDB.parser_class.NESTED_TYPE_TOKENS:
        return False
    return _kind_at(tokens, place + 1) is TokenType.LT


def _with_date_parts(tokens: list[Token]) -> list[Token]:
    """EXTRACT(part FROM x) as date_part('part', x), which sqlglot will leave as it is."""
    result = list(tokens)
    for place, token in enumerate(tokens[:-4]):
        if token.token_type is TokenType.VAR and token.text.upper() == "EXTRACT":
            opening, part, word = tokens[place + 1 : place + 4]
            if (opening.token_type, word.token_type) == (TokenType.L_PAREN, TokenType.FROM):
                result[place] = _token(TokenType.VAR, "date_part", token)
                result[place + 2] = _token(TokenType.STRING, part.text.lower(), part)
                result[place + 3] = _token(TokenType.COMMA, ",", word)
    return result


def _with_typed_literals(tokens: list[Token]) -> list[Token]:
    """`DATE '...'::VARCHAR` casts the date, where sqlglot would cast the string."""
    result: list[Token] = []
    for token in tokens:
        if token.token_type is TokenType.DCOLON and len(result) > 1:
            type, text = result[-2:]
            if type.token_type in _TYPE_TOKENS and text.token_type is TokenType.STRING:
                result[-2:] = _token(TokenType.L_PAREN, "(", type), type, text
                result.append(_token(TokenType.R_PAREN, ")", text))
        result.append(token)
    return result


def _kind_at(tokens: list[Token], place: int) -> TokenType | None:
    return tokens[place].token_type if 0 <= place < len(tokens) else None


def _token(kind: TokenType, text: str, at: Token) -> Token:
    return Token(kind, text, at.line, at.col, at.start, at.end, at.comments)


def _has_alias(tokens: list[Token], opening: int) -> bool:
    """Whether AS stands directly within the parentheses, as in `* REPLACE (a + 1 AS a)`."""
    depth = 0
    for place in range(opening, len(tokens)):
        kind = tokens[place].token_type
        depth += (kind in OPENING) - (kind in CLOSING)
        if not depth or (depth == 1 and kind is TokenType.ALIAS):
            break
    return depth > 0
