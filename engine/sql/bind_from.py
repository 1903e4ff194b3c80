"""Bind FROM: tables, views, subqueries, functions and VALUES, and the joins between them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from engine.catalog.tables import View
from engine.errors import BindError, Error
from engine.functions.evaluate import fold
from engine.functions.registry import is_volatile
from engine.plan.expr import Column, Expr, Literal
from engine.plan.logical import Join, JoinKind, Scan, UnionAll, Values, as_columns, one_row
from engine.plan.table import Table
from engine.sql.bind_expr import ExprBinder, explicit_cast, unify
from engine.sql.bind_files import file_table
from engine.sql.bind_join import bind_join
from engine.sql.parse import parse, tokenize
from engine.sql.scope import Named, Relation, Scope
from engine.sql.syntax import consume, name_of, span_of, unsupported
from engine.sql.table_functions import TABLE_FUNCTIONS, bind_table_function, function_name
from engine.types import SqlType

_SCHEMAS = ("", "main", "memory", "temp")


def bind_from(first: exp.Expr, joins: Sequence[exp.Join], scope: Scope) -> Relation:
    """An item may read the columns of those before it, with or without LATERAL."""
    # JOIN binds more tightly than a comma, though sqlglot lists both alike.
    groups: list[tuple[exp.Expr, list[exp.Join]]] = [(first, [])]
    for join in joins:
        if any(value for key, value in join.args.items() if key != "this"):
            groups[-1][1].append(join)
        else:
            groups.append((join.this, []))
    scope = scope.nested()
    relation = _joined(_item(first, scope), groups[0][1], scope)
    for node, following in groups[1:]:
        beside = scope.nested(relation.names)
        item = _joined(_item(node, beside), following, beside)
        product = Join(relation.rel, item.rel, JoinKind.INNER)
        relation = Relation(product, relation.names + item.names)
    return relation


def bind_values(node: exp.Values, scope: Scope, wanted: Sequence[SqlType] = ()) -> Relation:
    """Each column has the common type of its values, unless another is `wanted`."""
    bind = ExprBinder(scope.nested(), "VALUES")
    rows = [[bind(each) for each in row.expressions] for row in node.expressions]
    if len({len(row) for row in rows}) > 1 or not rows[0]:
        raise BindError("the rows of VALUES differ in length or are empty", span=span_of(node))
    if len(wanted) == len(rows[0]):
        rows = [list(map(explicit_cast, row, wanted, strict=True)) for row in rows]
    columns = [unify(values, "VALUES") for values in zip(*rows, strict=True)]
    outputs = tuple(Column(f"col{n}", values[0].type) for n, values in enumerate(columns))
    unified = list(zip(*columns, strict=True))
    if not any(value.columns or is_volatile(value) for row in unified for value in row):
        constants = tuple(tuple(map(_constant, row)) for row in unified)
        return Relation.of(Values(outputs, constants), outputs)
    branches = [as_columns(bind.subqueries.join_to(one_row(), row), row) for row in unified]
    union = UnionAll(tuple(rel for rel, _ in branches), tuple(c for _, c in branches), outputs)
    return Relation.of(union, outputs)


def renamed(relation: Relation, table: str | None, given: Sequence[str] = ()) -> Relation:
    """A relation under a name, perhaps with new names for its first few columns. Columns that
    share a name are told apart by a number."""
    if len(given) > len(relation.columns):
        raise BindError(f'"{table}" has {len(relation.columns)} columns, not {len(given)}')
    taken: dict[str, int] = {}
    names = []
    for place, each in enumerate(each for each in relation.names if not each.merged):
        name = wanted = given[place] if place < len(given) else each.name
        while name.lower() in taken:
            taken[wanted.lower()] += 1
            name = f"{wanted}_{taken[wanted.lower()]}"
        taken[name.lower()] = 0
        names.append(Named(table, name, each.column, each.hidden))
    return replace(relation, names=tuple(names))


def column_aliases(alias: exp.Expr | None) -> list[str]:
    return [name_of(column) for column in alias.args.get("columns") or ()] if alias else []


def table_name(node: exp.Table) -> str:
    if node.db.lower() not in _SCHEMAS or node.catalog.lower() not in _SCHEMAS:
        raise BindError(f'schema "{node.db}" does not exist', hint="tables have plain names")
    return name_of(node)


def scan_of(table: Table) -> Relation:
    outputs = tuple(Column(field.name, field.type) for field in table.fields)
    names = tuple(
        Named(table.name, c.name, c, f.hidden) for c, f in zip(outputs, table.fields, strict=True)
    )
    return Relation(Scan(table, table.fields, outputs), names)


def bind_view(view: View, scope: Scope) -> Relation:
    if view.name.lower() in scope.views:
        raise BindError(f'view "{view.name}" is defined in terms of itself')
    inside = Scope(scope.catalog, scope.parameter, scope.bind_query)
    inside = replace(inside, views=(*scope.views, view.name.lower()))
    try:
        relation = scope.bind_query(parse(tokenize(view.sql)[0], view.sql), inside)
        return renamed(relation, view.name, view.columns)
    except Error as error:
        # That was a place in the view's text.
        error.span = None
        raise


def _joined(relation: Relation, joins: Sequence[exp.Join], scope: Scope) -> Relation:
    for join in joins:
        try:
            right = _item(join.this, scope.nested(relation.names))
            relation = bind_join(relation, right, join, scope)
        except Error as error:
            error.span = error.span or span_of(join)
            raise
    return relation


def _item(node: exp.Expr, scope: Scope) -> Relation:
    alias = node.args.get("alias")
    try:
        relation, name = _source(node, scope)
        given = column_aliases(alias)
        if isinstance(offset := node.args.get("offset"), exp.Identifier):
            # sqlglot takes the last name after WITH ORDINALITY out of the alias.
            given.append(name_of(offset))
        if alias and alias.this and not given and _is_function(node):
            given = [name_of(alias)]
            relation = replace(
                relation, names=(*relation.names, relation.names[0]._replace(hidden=True))
            )
        if name := name_of(alias) if alias and alias.this else name:
            relation = renamed(relation, name, given)
    except Error as error:
        error.span = error.span or span_of(node.this or node)
        raise
    return _joined(relation, node.args.get("joins") or (), scope)


def _source(node: exp.Expr, scope: Scope) -> tuple[Relation, str | None]:
    """A FROM item, and the name that it has without an alias."""
    if isinstance(node, exp.Table) and (table := file_table(node, scope)):
        return scan_of(table), table.name
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        consume(node, "this", "alias", "joins", "db", "catalog")
        return _table(node, scope), name_of(node)
    if isinstance(node, exp.Table | exp.Lateral):
        consume(node, "this", "alias", "joins", "ordinality")
        if isinstance(node.this, exp.Subquery | exp.Values):
            return _source(node.this, scope)
        if isinstance(node.this, exp.Unnest):
            return _source(node.this, scope)
        relation = bind_table_function(node.this, bool(node.args.get("ordinality")), scope)
        return relation, function_name(node.this)
    if isinstance(node, exp.Unnest):
        consume(node, "expressions", "alias", "offset", "joins")
        return bind_table_function(node, bool(node.args.get("offset")), scope), "unnest"
    if isinstance(node, exp.Subquery) and _is_join(node.this):
        consume(node, "this", "alias", "joins")
        return _item(node.this, scope), None
    if isinstance(node, exp.Subquery | exp.Values):
        return scope.bind_query(node, scope), _unused_name(scope)
    raise unsupported(f"{node.key.upper()} in FROM", node)


def _unused_name(scope: Scope) -> str:
    """The name of a subquery without an alias."""
    same_from = itertools.takewhile(lambda each: each.names, scope.outwards())
    earlier = {each.table for around in same_from for each in around.names}
    names = (f"unnamed_subquery{number if number > 1 else ''}" for number in itertools.count(1))
    return next(name for name in names if name not in earlier)


def _is_function(node: exp.Expr) -> bool:
    """Whether an item is a function with one column, which takes the item's alias for a name."""
    source = node.this if isinstance(node, exp.Table | exp.Lateral) else node
    return source is not None and function_name(source) in TABLE_FUNCTIONS


def _is_join(node: exp.Expr) -> bool:
    """Whether what stands in parentheses is made of FROM items, and is no query."""
    if isinstance(node, exp.Subquery | exp.Values):
        return bool(node.args.get("joins")) or (
            isinstance(node, exp.Subquery) and _is_join(node.this)
        )
    return isinstance(node, exp.Table | exp.Unnest)


def _table(node: exp.Table, scope: Scope) -> Relation:
    name = table_name(node)
    if not node.db and (read := scope.ctes.get(name.lower())):
        return read()
    if view := scope.catalog.views.get(name.lower()):
        return bind_view(view, scope)
    return scan_of(scope.catalog.table(name))


def _constant(expr: Expr) -> Literal:
    return expr if isinstance(expr, Literal) else fold(expr)
