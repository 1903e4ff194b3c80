"""Bind one join of two relations."""

from sqlglot import exp

from engine.errors import BindError
from engine.functions.registry import call
from engine.plan.expr import Call, Column, Expr, Literal, walk
from engine.plan.logical import (
    Join,
    JoinKind,
    Project,
    UnionAll,
    Values,
    as_columns,
    conjuncts_of,
    duplicate,
    extend,
    filtered,
)
from engine.plan.rel import Rel
from engine.sql.bind_asof import asof_join
from engine.sql.bind_expr import ExprBinder, unify
from engine.sql.scope import Named, Relation, Scope
from engine.sql.subqueries import Subqueries
from engine.sql.syntax import consume, name_of, span_of, unsupported

_JOIN_KINDS = {
    ("", ""): JoinKind.INNER,
    ("", "INNER"): JoinKind.INNER,
    ("", "CROSS"): JoinKind.INNER,
    ("", "SEMI"): JoinKind.SEMI,
    ("", "ANTI"): JoinKind.ANTI,
    **{
        (side, kind): JoinKind[side] for side in ("LEFT", "RIGHT", "FULL") for kind in ("", "OUTER")
    },
}


def bind_join(left: Relation, right: Relation, node: exp.Join, scope: Scope) -> Relation:
    consume(node, "this", "on", "using", "side", "kind", "method")
    kind = _JOIN_KINDS.get((node.side, node.kind))
    is_asof = node.method == "ASOF" and kind in (JoinKind.INNER, JoinKind.LEFT)
    if kind is None or not (is_asof or node.method in ("", "NATURAL")):
        raise unsupported(" ".join(filter(None, (node.method, node.side, node.kind, "JOIN"))), node)
    is_lateral = not right.rel.outer_columns.isdisjoint(left.rel.column_set)
    if kind.keeps_unmatched_right and is_lateral:
        message = f"the right side of a {kind.name} JOIN cannot read the left side"
        raise BindError(message, span=span_of(node.this))
    if is_asof and (node.args.get("using") or is_lateral):
        raise unsupported("ASOF JOIN with USING or LATERAL", node)
    if node.method == "NATURAL" or node.args.get("using"):
        return _by_names(left, right, kind, _join_names(left, right, node), scope)
    names = left.names + right.names
    bind = ExprBinder(scope.nested(names), "ON")
    conjuncts = conjuncts_of([bind.condition(node.args["on"])] if node.args.get("on") else [])
    join = Join(left.rel, right.rel, kind, conjuncts)
    relation = Relation(join, names if kind.emits_pairs else left.names)
    if is_asof:
        return relation.copied(*asof_join(join))
    if any(map(bind.subqueries.are_in, conjuncts)):
        return _with_subqueries(relation, join, bind.subqueries)
    return relation


def _join_names(left: Relation, right: Relation, node: exp.Join) -> list[str]:
    if not node.method:
        return list(dict.fromkeys(name_of(each).lower() for each in node.args["using"]))
    theirs = {each.name.lower() for each in right.visible}
    names = [each.name.lower() for each in left.visible if each.name.lower() in theirs]
    if not names:
        raise BindError("the sides of NATURAL JOIN have no column in common", span=span_of(node))
    return names


def _by_names(
    left: Relation, right: Relation, kind: JoinKind, shared: list[str], scope: Scope
) -> Relation:
    """USING or NATURAL. Each pair of columns shows as one, in the place of the left one."""
    pairs = [[_column_of(side, name, scope) for side in (left, right)] for name in shared]
    tests = tuple(call("=", ours.column, theirs.column) for ours, theirs in pairs)
    rel: Rel = Join(left.rel, right.rel, kind, tests)
    if not kind.emits_pairs:
        return Relation(rel, left.names)
    shown: dict[Named, Named] = {}
    for ours, theirs in pairs:
        column = theirs.column if kind is JoinKind.RIGHT else ours.column
        if kind is JoinKind.FULL:
            both = tuple(unify([ours.column, theirs.column], "USING"))
            column = Column(ours.name, both[0].type)
            rel = extend(rel, [(column, Call("coalesce", both, column.type))])
        shown[ours] = Named(None, ours.name, column)
    merged = {each for pair in pairs for each in pair}
    names: list[Named] = []
    for each in left.names + right.names:
        if each in shown:
            names.append(shown[each])
        if each not in merged or each.table:
            names.append(each._replace(hidden=True, merged=True) if each in merged else each)
    return Relation(rel, tuple(names))


def _column_of(side: Relation, name: str, scope: Scope) -> Named:
    if named := scope.nested(side.names).own_column(None, name):
        return named
    raise BindError(f'column "{name}" of USING must exist on both sides of the join')


def _with_subqueries(relation: Relation, join: Join, subqueries: Subqueries) -> Relation:
    """A subquery that reads one side is joined to it. One that reads both makes it lateral."""
    left, right, tests = join.left, join.right, join.conjuncts
    if join.kind is JoinKind.INNER:
        late = [test for test in tests if subqueries.are_in(test)]
        product = join.replace(conjuncts=tuple(test for test in tests if test not in late))
        return Relation(filtered(subqueries.join_to(product, late), late), relation.names)
    for column in (column for test in tests for column in _columns_in_order(test)):
        if subqueries.reads([column]).isdisjoint(join.left.column_set):
            right = subqueries.join_to(right, [column])
        elif subqueries.reads([column]).isdisjoint(join.right.column_set):
            left = subqueries.join_to(left, [column])
    if not any(map(subqueries.are_in, tests)):
        return Relation(join.replace(left=left, right=right), relation.names)
    # The subqueries are joined to a stand-in, which is then replaced by either side.
    tested = filtered(subqueries.join_to(stand_in := Values((), ()), tests), tests)

    def matches(side: Rel, rel: Rel = tested) -> Rel:
        if rel is stand_in:
            return side
        rebuilt = rel.with_inputs([matches(side, rel.inputs[0]), *rel.inputs[1:]])
        return extend(rebuilt.input, rebuilt.items) if isinstance(rebuilt, Project) else rebuilt

    if join.kind is JoinKind.RIGHT:
        return Relation(Join(right, matches(left), JoinKind.LEFT), relation.names)
    if join.kind is not JoinKind.FULL:
        return Relation(Join(left, matches(right), join.kind), relation.names)
    outputs = {each.column: each.column.fresh() for each in relation.names}
    unmatched, fresh = duplicate(Join(right, matches(left), JoinKind.ANTI))
    padded = (Literal(None, c.type) if c in left.column_set else fresh[c] for c in outputs)
    unmatched, sources = as_columns(unmatched, padded)
    branches = Join(left, matches(right), JoinKind.LEFT), unmatched
    union = UnionAll(branches, (tuple(outputs), sources), tuple(outputs.values()))
    return relation.copied(union, outputs)


def _columns_in_order(expr: Expr) -> list[Expr]:
    return [each for each in walk(expr) if isinstance(each, Column)]
