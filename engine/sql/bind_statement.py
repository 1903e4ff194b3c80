"""Bind a statement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from engine.catalog.tables import Catalog
from engine.errors import BindError, ParseError
from engine.plan.expr import Expr
from engine.plan.logical import Screen
from engine.sql.bind_query import bind_query
from engine.sql.literals import from_python
from engine.sql.parse import parse, tokenize, unexpected
from engine.sql.scope import Scope
from engine.sql.statements import Explain, Query, SetOption, Statement


def bind_statements(sql: str, catalog: Catalog, parameters: Sequence[Any]) -> Iterator[Statement]:
    """Each statement of `sql`. One is bound only when the caller has run those before it."""
    statements = tokenize(sql)
    if not statements:
        raise ParseError("there is no statement")
    for tokens in statements:
        yield _bind(tokens, sql, catalog, parameters)


def _bind(tokens: list[Token], sql: str, catalog: Catalog, parameters: Sequence[Any]) -> Statement:
    tokens = _after(tokens, "ALTER", "SESSION") or tokens
    if rest := _after(tokens, "SET"):
        return _set(rest)
    if rest := _after(tokens, "RESET"):
        return SetOption(_text(rest), None)
    explained = _after(tokens, "EXPLAIN", "PLAN", "FOR") or _after(tokens, "EXPLAIN")
    tree = parse(explained or tokens, sql)
    relation = bind_query(tree, Scope(catalog, _parameter_binder(tree, parameters), bind_query))
    names = tuple(each.name for each in relation.names)
    screen = Screen(relation.rel, relation.columns, names, relation.order)
    return Explain(screen) if explained else Query(screen)


def _set(tokens: list[Token]) -> Statement:
    for place, token in enumerate(tokens[:-1]):
        if token.token_type is TokenType.EQ or token.text.upper() == "TO":
            return SetOption(_text(tokens[:place]), _text(tokens[place + 1 :]))
    raise unexpected(tokens[-1])


def _after(tokens: list[Token], *words: str) -> list[Token]:
    """The tokens that follow `words`, if the statement starts with those."""
    opening = tuple(token.text.upper() for token in tokens[: len(words)])
    return tokens[len(words) :] if opening == words else []


def _text(tokens: list[Token]) -> str:
    # Drill quotes the names of options with backticks.
    return "".join(token.text for token in tokens).strip("`")


def _parameter_binder(tree: exp.Expr, values: Sequence[Any]) -> Callable[[exp.Expr], Expr]:
    marks = [node for node in tree.walk() if isinstance(node, exp.Placeholder)]
    if not all(mark.text("this").isdigit() for mark in marks):
        raise BindError("parameters must be written ? or $1")
    wanted = max((int(mark.this) for mark in marks), default=0)
    if wanted != len(values):
        raise BindError(f"the statement takes {wanted} parameters, and {len(values)} were given")
    return lambda mark: from_python(values[int(mark.this) - 1])
