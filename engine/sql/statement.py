"""One statement's tokens, and the register of those who bind statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from engine.catalog.tables import Catalog
from engine.errors import BindError
from engine.plan.expr import Expr
from engine.plan.logical import Screen
from engine.sql.bind_query import bind_query
from engine.sql.literals import from_python
from engine.sql.parse import parse
from engine.sql.scope import Scope


class Statement:
    """A bound statement. `commands` says what each kind does."""


@dataclass(frozen=True)
class Source:
    """Some tokens of a statement, with what it takes to bind them."""

    tokens: list[Token]
    sql: str
    catalog: Catalog
    parameters: Sequence[Any]

    @property
    def text(self) -> str:
        return self.sql[self.tokens[0].start : self.tokens[-1].end + 1] if self.tokens else ""

    def part(self, start: int, stop: int | None = None) -> Source:
        return replace(self, tokens=self.tokens[start:stop])

    def after(self, *words: str) -> Source | None:
        """What follows `words`, if these tokens start with them."""
        opening = tuple(token.text.upper() for token in self.tokens[: len(words)])
        return self.part(len(words)) if opening == words else None

    def query(self) -> Screen:
        """These tokens, bound as a query."""
        tree = parse(self.tokens, self.sql)
        scope = Scope(self.catalog, _parameter_binder(tree, self.parameters), bind_query)
        relation = bind_query(tree, scope)
        names = tuple(each.name for each in relation.names)
        return Screen(relation.rel, relation.columns, names, relation.order)


F = TypeVar("F", bound=Callable[[Source], Statement])
BINDERS: dict[tuple[str, ...], Callable[[Source], Statement]] = {}


def statement(*openings: str) -> Callable[[F], F]:
    """Bind what follows any of `openings`. Of those that fit a statement, the longest wins."""

    def declare(bind: F) -> F:
        BINDERS.update({tuple(opening.split()): bind for opening in openings})
        return bind

    return declare


def _parameter_binder(tree: exp.Expr, values: Sequence[Any]) -> Callable[[exp.Expr], Expr]:
    marks = [node for node in tree.walk() if isinstance(node, exp.Placeholder)]
    if not all(mark.text("this").isdigit() for mark in marks):
        raise BindError("parameters must be written ? or $1")
    wanted = max((int(mark.this) for mark in marks), default=0)
    if wanted != len(values):
        raise BindError(f"the statement takes {wanted} parameters, and {len(values)} were given")
    return lambda mark: from_python(values[int(mark.this) - 1])
