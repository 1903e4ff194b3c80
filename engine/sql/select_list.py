"""The entries of a select list, with `*` and COLUMNS spelt out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from engine.errors import BindError
from engine.functions.evaluate import constant_value
from engine.plan.expr import Expr
from engine.sql.bind_expr import ExprBinder, field_of
from engine.sql.column_names import column_name
from engine.sql.scope import Named, Scope
from engine.sql.syntax import consume, name_of, span_of, unsupported, without_parentheses
from engine.types import BOOLEAN

_MATCHING = (exp.Like, exp.ILike, exp.RegexpFullMatch, exp.Glob, exp.RegexpLike, exp.RegexpILike)


class Item(NamedTuple):
    """An entry of the select list: some syntax, or a column that `*` stands for."""

    name: str
    source: exp.Expr | Expr

    def bound(self, bind: ExprBinder) -> Expr:
        if isinstance(self.source, Expr):
            return self.source
        with bind.hiding(self.name.lower() if isinstance(self.source, exp.Alias) else ""):
            return bind(self.source)


def select_items(nodes: list[exp.Expr], scope: Scope) -> list[Item]:
    items = [item for node in nodes for item in _items(node, scope)]
    if not items:
        raise BindError("the select list is empty")
    return items


def position_in(node: exp.Expr, names: list[str]) -> int | None:
    """The place in a select list to which a number or a bare name refers."""
    node = without_parentheses(node)
    if isinstance(node, exp.PositionalColumn) or node.is_int:
        number = int(node.name) if isinstance(node, exp.PositionalColumn) else int(node.to_py())
        if not 1 <= number <= len(names):
            raise BindError(f"there is no column {number} in the select list", span=span_of(node))
        return number - 1
    if isinstance(node, exp.Column) and not node.table:
        wanted = name_of(node).lower()
        return next((place for place, name in enumerate(names) if name.lower() == wanted), None)
    return None


def _items(node: exp.Expr, scope: Scope) -> Iterator[Item]:
    test = node.this if isinstance(node, exp.Not) else node
    if _is_star(node) and _bare_star(node).args.get("ilike"):
        # sqlglot reads this one test as a part of the star.
        pattern = _bare_star(bare := node.copy()).args.pop("ilike")
        yield from _items(exp.ILike(this=bare, expression=pattern), scope)
    elif _is_star(node):
        yield from _star(node, scope)
    elif isinstance(test, _MATCHING) and _is_star(test.this):
        yield from _matching(node, test.this, scope)
    elif isinstance(node, exp.Columns):
        yield from _columns(node, scope)
    elif found := [e for e in node.walk(prune=_is_query) if isinstance(e, exp.Columns)]:
        for item in _columns(found[0], scope):
            yield Item(node.alias or item.name, _with_column(node.unalias(), item, scope))
    elif not node.alias and node.find(exp.Query) and any(e.clause for e in scope.outwards()):
        # Nobody sees this name, and spelling it out at every level would take quadratic time.
        yield Item("subquery", node)
    else:
        name = column_name(node)
        if isinstance(bare := without_parentheses(node), exp.Column):
            named = scope.own_column(bare.table or None, name_of(bare))
            name = named.name if named else name
        yield Item(name, node)


def _is_star(node: exp.Expr) -> bool:
    return isinstance(_bare_star(node), exp.Star)


def _bare_star(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Column) else node


def _matching(test: exp.Expr, star: exp.Expr, scope: Scope) -> list[Item]:
    """`* LIKE pattern` and its kin test the columns' names."""

    def passes(item: Item) -> bool:
        name = exp.Literal.string(item.name)
        named = test.transform(lambda each: name if each == star else each)
        return bool(constant_value(ExprBinder(scope, "SELECT")(named), BOOLEAN, "the pattern"))

    if items := list(filter(passes, _star(star, scope))):
        return items
    raise BindError("no column's name matches the pattern", span=span_of(test))


def _is_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def _star(node: exp.Expr, scope: Scope) -> Iterator[Item]:
    star = _bare_star(node)
    consume(star, "except_", "replace", "rename")
    names = [each for each in scope.names if not each.hidden]
    values: dict[Named, exp.Expr | Expr] = {}
    if isinstance(node, exp.Column):
        names = scope.columns_of(node.table)
        if not names and (struct := scope.own_column(node.db or None, node.table)):
            fields = struct.column.type.fields if struct.column.type.name == "STRUCT" else ()
            names = [struct._replace(table=None, name=name) for name, _ in fields]
            for each in names:
                values[each] = field_of(each.column, each.name)
    if not names:
        raise BindError(f'"{node.sql()}" matches no column', span=span_of(node))

    def named_by(reference: exp.Expr) -> list[Named]:
        name, table = name_of(reference).lower(), reference.text("table").lower()
        found = [
            e for e in names if e.name.lower() == name and table in ("", (e.table or "").lower())
        ]
        if not found:
            raise BindError(f'* has no column "{name}"', span=span_of(reference))
        return found

    excluded = {each for part in star.args.get("except_") or () for each in named_by(part)}
    for part in star.args.get("replace") or ():
        values[named_by(part.args["alias"])[0]] = part.this
    renames = {e: part.alias for part in star.args.get("rename") or () for e in named_by(part.this)}
    for each in names:
        if each not in excluded:
            yield Item(renames.get(each, each.name), values.get(each, each.column))


def _columns(node: exp.Columns, scope: Scope) -> list[Item]:
    consume(node, "this")
    if _is_star(node.this):
        return list(_star(node.this, scope))
    if not node.this.is_string:
        raise unsupported("COLUMNS of anything but * or a regular expression", node)
    try:
        items = [each for each in _star(exp.Star(), scope) if re.search(node.name, each.name)]
    except re.error as error:
        raise BindError(f"COLUMNS has a bad pattern: {error}", span=span_of(node)) from None
    if not items:
        raise BindError(f"no column matches '{node.name}'", span=span_of(node))
    return items


def _with_column(node: exp.Expr, item: Item, scope: Scope) -> exp.Expr:
    """A copy of `node` that has `item` wherever it has COLUMNS."""
    source = item.source
    if isinstance(source, Expr):
        named = next((each for each in scope.names if each.column is source), None)
        if named is None:
            raise unsupported("COLUMNS of a struct within an expression", node)
        source = exp.column(named.name, named.table, quoted=True)
    return node.transform(lambda each: source.copy() if isinstance(each, exp.Columns) else each)
