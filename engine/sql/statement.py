"""One statement's tokens, and the register of those who bind statements."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from engine.catalog.tables import Catalog
from engine.errors import BindError
from engine.plan.expr import Expr
from engine.plan.logical import Screen
from engine.sql.bind_query import bind_query
from engine.sql.literals import from_python
from engine.sql.parse import parse
from engine.sql.scope import Relation, Scope

Parameters = Sequence[Any] | Mapping[str, Any]


class Statement:
    """A bound statement. `commands` says what each kind does."""


@dataclass(frozen=True)
class Source:
    """Some tokens of a statement, with what it takes to bind them."""

    tokens: list[Token]
    sql: str
    catalog: Catalog
    parameters: Parameters

    @property
    def text(self) -> str:
        return self.sql[self.tokens[0].start : self.tokens[-1].end + 1] if self.tokens else ""

    def part(self, start: int, stop: int | None = None) -> Source:
        return replace(self, tokens=self.tokens[start:stop])

    def after(self, *words: str) -> Source | None:
        """What follows `words`, if these tokens start with them."""
        opening = tuple(token.text.upper() for token in self.tokens[: len(words)])
        return self.part(len(words)) if opening == words else None

    def scope(self, tree: exp.Expr) -> Scope:
        return Scope(self.catalog, _parameter_binder(tree, self.parameters), bind_query)

    def relation(self) -> Relation:
        tree = parse(self.tokens, self.sql)
        return bind_query(tree, self.scope(tree))

    def query(self) -> Screen:
        """These tokens, bound as a query."""
        return screen_of(self.relation())


def screen_of(relation: Relation) -> Screen:
    names = tuple(each.name for each in relation.visible)
    return Screen(relation.rel, relation.columns, names, relation.order)


BINDERS: dict[tuple[str, ...], Callable[[Source], Statement]] = {}


def statement[F: Callable[[Source], Statement]](*openings: str) -> Callable[[F], F]:
    """Bind what follows any of `openings`. Of those that fit a statement, the longest wins."""

    def declare(bind: F) -> F:
        BINDERS.update({tuple(opening.split()): bind for opening in openings})
        return bind

    return declare


def _parameter_binder(tree: exp.Expr, values: Parameters) -> Callable[[exp.Expr], Expr]:
    marks = {node.text("this").lower() for node in tree.find_all(exp.Placeholder)}
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise BindError("parameters must be a list, or a dict for those with names")
    pairs = values.items() if isinstance(values, Mapping) else enumerate(values, 1)
    given = {str(key).lower(): value for key, value in pairs}
    if not isinstance(values, Mapping) and all(mark.isdigit() for mark in marks):
        if (wanted := max(map(int, marks), default=0)) != len(given):
            raise BindError(f"the statement takes {wanted} parameters, and {len(given)} were given")
    elif unused := sorted(given.keys() - marks):
        raise BindError(f"the statement has no parameter ${unused[0]}")
    if missing := sorted(marks - given.keys()):
        raise BindError(f"the parameter ${missing[0]} has no value")
    return lambda mark: from_python(given[mark.text("this").lower()])
