"""The name that DuckDB gives a result column that has no alias: its expression, spelled anew."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from engine.functions.parsing import UNIT_NAMES
from engine.functions.temporal import FRACTIONAL_UNITS, INTERVAL_MAKERS
from engine.sql.bind_function import CALLS, CLOCK_KEYWORDS, TRIMS
from engine.sql.syntax import name_of, without_parentheses

_INFIX: dict[type[exp.Expr], str] = {
    **{kind: name for kind, (name, parts) in CALLS.items() if parts == ("this", "expression")},
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Glob: "~~~",
}
# The keywords that are likely to be the name of a function or a column.
_KEYWORDS = """
    century char comment content data day decade default end error first format group hour if index
    key label language last left level location map method microsecond millennium millisecond minute
    month name nullif order overlay owner partition position quarter range replace right role row
    second source start substring table temp text time timestamp trim type user value version week
    year zone
""".split()  # noqa: SIM905
_TYPE_NAMES = {
    "INT": "INTEGER",
    "TIMESTAMPNTZ": "TIMESTAMP",
    "TEXT": "VARCHAR",
    "INT128": "HUGEINT",
}


def column_name(item: exp.Expr) -> str:
    if isinstance(item, exp.Alias):
        return name_of(item.args["alias"])
    item = without_parentheses(item)
    if isinstance(item, exp.Column):
        return name_of(item)
    return _spelled(item)


def _spelled(node: exp.Expr) -> str:
    node = without_parentheses(node)
    if (symbol := _INFIX.get(type(node))) and not symbol.isidentifier():
        return f"({_spelled(node.this)} {symbol} {_spelled(node.expression)})"
    if type(node) in CALLS:
        name, parts = CALLS[type(node)]
        return _call(name, (node.args[part] for part in parts if node.args.get(part)))
    if type(node) in CLOCK_KEYWORDS:
        return CLOCK_KEYWORDS[type(node)]
    spell = _SPELLERS.get(type(node))
    if spell:
        return spell(node)
    # The parser marks a call's name with a blank, so that sqlglot leaves the call alone.
    text = node.sql(dialect="duckdb", normalize_functions="lower")
    return re.sub(r"\b([a-z_][a-z_0-9]*) \(", r"\1(", text)


def _listed(nodes: Iterable[exp.Expr]) -> str:
    return ", ".join(map(_spelled, nodes))


def _quoted(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _KEYWORDS
    return name if plain else '"' + name.replace('"', '""') + '"'


def _call(name: str, args: Iterable[exp.Expr]) -> str:
    return (
        f"{_quoted(name)}({_listed(args)})" if name.isidentifier() else f"({name}({_listed(args)}))"
    )


def _function(node: exp.Anonymous) -> str:
    name, args = name_of(node).lower(), node.expressions
    if name == "count" and all(isinstance(arg, exp.Star) for arg in args):
        return "count_star()"
    return f"COALESCE({_listed(args)})" if name in ("coalesce", "ifnull") else _call(name, args)


def _negation(node: exp.Neg) -> str:
    operand = without_parentheses(node.this)
    return f"-{operand.name}" if isinstance(operand, exp.Literal) else _call("-", [operand])


def _not(node: exp.Not) -> str:
    if isinstance(node.this, exp.Is) and isinstance(node.this.expression, exp.Null):
        return f"({_spelled(node.this.this)} IS NOT NULL)"
    return f"(NOT {_spelled(node.this)})"


def _is(node: exp.Is) -> str:
    if isinstance(node.expression, exp.Null):
        return f"({_spelled(node.this)} IS NULL)"
    return (
        f"(CAST({_spelled(node.this)} AS BOOLEAN) IS NOT DISTINCT FROM {_spelled(node.expression)})"
    )


def _in(node: exp.In) -> str:
    if query := node.args.get("query"):
        return f"({_spelled(node.this)} = ANY{_spelled(query)})"
    if field := node.args.get("field"):
        return _call("contains", [field, node.this])
    return f"({_spelled(node.this)} IN ({_listed(node.expressions)}))"


def _between(node: exp.Between) -> str:
    value, low, high = (_spelled(node.args[part]) for part in ("this", "low", "high"))
    return f"({value} BETWEEN {low} AND {high})"


def _connective(node: exp.Connector) -> str:
    return "(" + f" {node.key.upper()} ".join(map(_spelled, node.flatten(unnest=False))) + ")"


def _like(node: exp.Binary) -> str:
    symbol = "!" * bool(node.args.get("negate")) + "~~" + "*" * isinstance(node, exp.ILike)
    return f"({_spelled(node.this)} {symbol} {_spelled(node.expression)})"


def _escape(node: exp.Escape) -> str:
    like = node.this
    name = "not_" * bool(like.args.get("negate")) + f"{like.key}_escape"
    return _call(name, [like.this, like.expression, node.expression])


def _case(node: exp.Case) -> str:
    spelled = "CASE "
    for when in node.args["ifs"]:
        test = (
            f"({_spelled(node.this)} = {_spelled(when.this)})" if node.this else _spelled(when.this)
        )
        spelled += f" WHEN ({test}) THEN ({_spelled(when.args['true'])})"
    return f"{spelled} ELSE {_spelled(node.args.get('default') or exp.Null())} END"


def _cast(node: exp.Cast) -> str:
    word = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
    return f"{word}({_spelled(node.this)} AS {_type(node.to)})"


def _type(node: exp.DataType) -> str:
    name = getattr(node.this, "name", "")
    if name == "ARRAY":
        return f"{_type(node.expressions[0])}[]"
    if name in ("STRUCT", "MAP", "USERDEFINED", ""):
        return node.sql(dialect="duckdb")
    sizes = ", ".join(size.name for size in node.expressions)
    name = _TYPE_NAMES.get(name, name)
    return f"{name}({sizes})" if sizes else name


def _interval(node: exp.Interval) -> str:
    unit, amount = UNIT_NAMES.get(node.text("unit").lower()), _spelled(node.this)
    if unit is None:
        return f"CAST({amount} AS INTERVAL)"
    amount = f"CAST({node.name if isinstance(node.this, exp.Literal) else amount} AS DOUBLE)"
    if unit not in FRACTIONAL_UNITS:
        whole = "BIGINT" if unit in ("hour", "minute", "microsecond") else "INTEGER"
        amount = f"CAST(trunc({amount}) AS {whole})"
    return f"{INTERVAL_MAKERS[unit]}({amount})"


def _trim(node: exp.Trim) -> str:
    name = TRIMS.get(node.args.get("position") or "", "trim")
    return _call(name, filter(None, (node.this, node.expression)))


def _ordered(node: exp.Ordered) -> str:
    direction = {True: " DESC", False: " ASC", None: ""}[node.args.get("desc")]
    return _spelled(node.this) + direction + " NULLS FIRST" * bool(node.args.get("nulls_first"))


def _order(node: exp.Order) -> str:
    return (
        f"{_spelled(node.this)} " if node.this else ""
    ) + f"ORDER BY {_listed(node.expressions)}"


def _window(node: exp.Window) -> str:
    keys = node.args.get("partition_by")
    parts = [f"PARTITION BY {_listed(keys)}"] if keys else []
    parts += [
        _spelled(node.args[part]) for part in ("alias", "order", "spec") if node.args.get(part)
    ]
    return f"{_spelled(node.this)} OVER ({' '.join(parts)})"


def _frame(node: exp.WindowSpec) -> str:
    return re.sub(
        r"\b(rows|range|groups|preceding|following)\b",
        lambda word: word[0].upper(),
        node.sql(dialect="duckdb"),
    )


_SPELLERS: dict[type[exp.Expr], Callable[[Any], str]] = {
    exp.Identifier: lambda node: _quoted(name_of(node)),
    exp.Column: lambda node: ".".join(map(_spelled, node.parts)),
    exp.Boolean: lambda node: "true" if node.this else "false",
    exp.Anonymous: _function,
    exp.Neg: _negation,
    exp.Not: _not,
    exp.Is: _is,
    exp.In: _in,
    exp.Between: _between,
    exp.And: _connective,
    exp.Or: _connective,
    exp.Like: _like,
    exp.ILike: _like,
    exp.Escape: _escape,
    exp.Case: _case,
    exp.Cast: _cast,
    exp.TryCast: _cast,
    exp.Interval: _interval,
    exp.Trim: _trim,
    exp.Array: lambda node: _call("list_value", node.expressions),
    exp.Tuple: lambda node: _call("row", node.expressions),
    exp.Struct: lambda node: _call("struct_pack", node.expressions),
    exp.PropertyEQ: lambda node: f"{_spelled(node.this)} := {_spelled(node.expression)}",
    exp.Bracket: lambda node: f"{_spelled(node.this)}[{_listed(node.expressions)}]",
    exp.Dot: lambda node: f"({_spelled(node.this)}).{_spelled(node.expression)}",
    exp.Distinct: lambda node: f"DISTINCT {_listed(node.expressions)}",
    exp.Filter: lambda node: (
        f"{_spelled(node.this)} FILTER (WHERE {_spelled(node.expression.this)})"
    ),
    exp.Order: _order,
    exp.Ordered: _ordered,
    exp.Window: _window,
    exp.WindowSpec: _frame,
}
