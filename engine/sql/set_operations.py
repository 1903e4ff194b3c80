"""Bind UNION, INTERSECT and EXCEPT."""

import functools
from collections.abc import Sequence

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.coerce import wider
from engine.functions.registry import call
from engine.plan.expr import NOT_DISTINCT, AggregateCall, Call, Column, Expr, Literal, predicate
from engine.plan.logical import Aggregate, Join, JoinKind, Project, UnionAll, extend
from engine.plan.multiply import Repeat
from engine.plan.rel import Rel
from engine.sql.bind_expr import explicit_cast
from engine.sql.scope import Named, Relation, Scope
from engine.sql.syntax import consume, span_of

MODIFIERS = ("with_", "order", "limit", "offset")


def bind_set_operation(node: exp.SetOperation, scope: Scope) -> Relation:
    consume(node, "this", "expression", "distinct", "by_name", *MODIFIERS)
    operands = _operands(node)
    sides = [scope.bind_query(each, scope) for each in operands]
    if node.args.get("by_name"):
        names, values = _by_name(sides)
    else:
        names, values = [each.name for each in sides[0].visible], [list(s.columns) for s in sides]
    for operand, row in zip(operands, values, strict=True):
        check_widths(len(names), len(row), node, operand)
    outputs = tuple(map(Column, names, map(_common_type, zip(*values, strict=True)), strict=True))
    branches = [conformed(s.rel, row, outputs) for s, row in zip(sides, values, strict=True)]
    result = _combined(node, branches, outputs)
    if not node.args.get("order") or node.args.get("by_name"):
        return result
    # ORDER BY may call a column by the name that any side gives it.
    known = {each.name.lower(): each for each in result.names}
    for side in sides[1:]:
        for each, column in zip(side.visible, result.columns, strict=True):
            known.setdefault(each.name.lower(), Named(None, each.name, column, hidden=True))
    return Relation(result.rel, (*result.names, *(each for each in known.values() if each.hidden)))


def _combined(node: exp.SetOperation, branches: list[Rel], outputs: tuple[Column, ...]) -> Relation:
    distinct = bool(node.args.get("distinct"))
    if isinstance(node, exp.Union):
        union = _union(branches, outputs)
        return Relation.of(Aggregate(union, outputs) if distinct else union, outputs)
    left, right = branches
    if not distinct:
        return Relation.of(_by_counts(left, right, outputs, isinstance(node, exp.Except)), outputs)
    kind = JoinKind.ANTI if isinstance(node, exp.Except) else JoinKind.SEMI
    equal = tuple(
        predicate(NOT_DISTINCT, *pair) for pair in zip(left.columns, right.columns, strict=True)
    )
    return Relation.of(Aggregate(Join(left, right, kind, equal), left.columns), left.columns)


def conformed(rel: Rel, values: Sequence[Expr], like: Sequence[Column]) -> Rel:
    """Just `values`, under new columns that have the names and types of `like`."""
    pairs = zip(like, values, strict=True)
    return Project(rel, tuple((c.fresh(), explicit_cast(value, c.type)) for c, value in pairs))


def check_widths(left: int, right: int, node: exp.Expr, operand: exp.Expr) -> None:
    if left != right:
        message = f"the sides of {node.key.upper()} have {left} and {right} columns"
        raise BindError(message, span=span_of(operand))


def _operands(node: exp.SetOperation) -> list[exp.Expr]:
    """A chain of like unions is one, however long."""

    def continues(part: exp.Expr) -> bool:
        if not (isinstance(part, exp.Union) and isinstance(node, exp.Union)):
            return False
        same = all(
            bool(part.args.get(k)) == bool(node.args.get(k)) for k in ("distinct", "by_name")
        )
        return same and not any(part.args.get(key) for key in MODIFIERS)

    operands, first = [node.expression], node.this
    while continues(first):
        consume(first, "this", "expression", "distinct", "by_name")
        operands.append(first.expression)
        first = first.this
    return [first, *reversed(operands)]


def _by_name(sides: list[Relation]) -> tuple[list[str], list[list[Expr]]]:
    names: dict[str, str] = {}
    found: list[dict[str, Expr]] = [{} for _ in sides]
    for side, columns in zip(sides, found, strict=True):
        for each in side.visible:
            if each.name.lower() in columns:
                raise BindError(f'a side of UNION BY NAME has two columns "{each.name}"')
            columns[each.name.lower()] = each.column
            names.setdefault(each.name.lower(), each.name)
    null = Literal(None, types.NULL)
    return list(names.values()), [[columns.get(name, null) for name in names] for columns in found]


def _common_type(values: Sequence[Expr]) -> types.SqlType:
    return functools.reduce(lambda a, b: wider(a, b) or types.VARCHAR, (v.type for v in values))


def _union(branches: Sequence[Rel], outputs: tuple[Column, ...]) -> Rel:
    return UnionAll(tuple(branches), tuple(branch.columns for branch in branches), outputs)


def _by_counts(left: Rel, right: Rel, outputs: tuple[Column, ...], subtract: bool) -> Rel:
    """INTERSECT ALL or EXCEPT ALL: count each distinct row on both sides, and repeat it."""
    is_left = Column("$left", types.BOOLEAN)
    marked = [
        extend(side, [(is_left.fresh(), Literal(True if side is left else None, types.BOOLEAN))])
        for side in (left, right)
    ]
    ours, all_rows = Column("$left", types.BIGINT), Column("$all", types.BIGINT)
    counts = AggregateCall(ours, "count", (is_left,)), AggregateCall(all_rows, "count", ())
    theirs = call("-", all_rows, ours)
    fewer = Call("case", (call("<", ours, theirs), ours, theirs), types.BIGINT)
    grouped = Aggregate(_union(marked, (*outputs, is_left)), outputs, counts)
    copies = call("-", ours, theirs) if subtract else fewer
    return Repeat(grouped, copies, Column("$copy", types.BIGINT))
