"""Files that are named in FROM."""

from typing import Any

from sqlglot import exp

from engine.errors import BindError
from engine.functions.evaluate import fold
from engine.plan.expr import Literal
from engine.plan.table import Table
from engine.sql.bind_expr import ExprBinder
from engine.sql.scope import Scope
from engine.sql.syntax import consume, name_of, span_of, without_parentheses
from engine.storage.listing import format_of, is_path
from engine.storage.options import READERS


def file_table(node: exp.Table, scope: Scope) -> Table | None:
    """The table for a path or a reader function; None if `node` is neither."""
    source = node.this
    if isinstance(source, exp.Anonymous) and (format := READERS.get(name_of(source).lower())):
        consume(node, "this", "alias", "joins")
        return _read(source, format, scope)
    if not isinstance(source, exp.Identifier):
        return None
    path = ".".join(part.name for part in node.parts)
    if path.lower() in scope.ctes or path in scope.catalog:
        return None
    if not (is_path(path) if source.quoted and not node.db else format_of(path)):
        return None
    consume(node, "this", "db", "catalog", "alias", "joins")
    return scope.catalog.files([path], {})


def _read(call: exp.Anonymous, format: str, scope: Scope) -> Table:
    paths = _value(call.expressions[0], scope) if call.expressions else None
    paths = paths if isinstance(paths, list) else [paths]
    if not paths or not all(isinstance(path, str) for path in paths):
        raise BindError(f"{name_of(call)} takes a path, or a list of paths", span=span_of(call))
    options = {}
    for option in call.expressions[1:]:
        if not isinstance(option, exp.EQ | exp.PropertyEQ | exp.Kwarg):
            raise BindError("an option must be written name = value", span=span_of(option))
        options[option.this.name] = _value(option.expression, scope)
    return scope.catalog.files(paths, {**options, "format": format})


def _value(node: exp.Expr, scope: Scope) -> Any:
    """A constant, as Python holds it."""
    match node := without_parentheses(node):
        case exp.Array():
            return [_value(each, scope) for each in node.expressions]
        case exp.Struct() if all(isinstance(each, exp.PropertyEQ) for each in node.expressions):
            return {each.this.name: _value(each.expression, scope) for each in node.expressions}
        case exp.Column() if not node.table:
            return node.name
    bound = ExprBinder(scope, "a reader's arguments")(node)
    if bound.columns:
        raise BindError("a reader's arguments must be constant", span=span_of(node))
    literal = bound if isinstance(bound, Literal) else fold(bound)
    return literal.vector.array[0].as_py()
