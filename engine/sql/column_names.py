"""The name that DuckDB gives a result column that has no alias."""

from __future__ import annotations

from sqlglot import exp

from engine.sql.syntax import name_of, without_parentheses

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.IntDiv: "//",
    exp.Mod: "%",
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}


def column_name(item: exp.Expr) -> str:
    if isinstance(item, exp.Alias):
        return name_of(item.args["alias"])
    item = without_parentheses(item)
    return name_of(item) if isinstance(item, exp.Column) else _spelled(item)


def _spelled(node: exp.Expr) -> str:
    node = without_parentheses(node)
    if type(node) in _OPERATORS:
        return f"({_spelled(node.this)} {_OPERATORS[type(node)]} {_spelled(node.expression)})"
    if isinstance(node, exp.Anonymous):
        name, args = name_of(node).lower(), ", ".join(map(_spelled, node.expressions))
        return "count_star()" if name == "count" and args in ("*", "") else f"{name}({args})"
    return node.sql(dialect="duckdb")
