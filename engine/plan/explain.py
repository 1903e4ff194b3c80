"""Print a plan in Drill's layout, with columns by name."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine import types
from engine.plan import logical, physical
from engine.plan.expr import AggregateCall, Call, Column, Expr, Literal, SortKey
from engine.plan.fragment import Fragment, Step, inputs_across
from engine.plan.logical import JoinKind
from engine.plan.rel import Rel

_INFIX = frozenset(
    ("and", "or", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "//", "%", "||", "like")
) | {"is not distinct from"}
_MIRRORED = {JoinKind.LEFT: "right", JoinKind.RIGHT: "left"}


def explain(fragments: list[Fragment], note: Callable[[Step], str] | None = None) -> str:
    """One line for each operator. `note` says what follows it; by default, the estimated rows."""
    steps = list(_preorder(fragments[0].root, fragments, 0))
    printer = Printer(step.node for step, _ in reversed(steps))
    note = note or (lambda step: f"rowcount = {step.estimated_rows:.0f}")
    lines = []
    for step, depth in steps:
        text = f"{step.label}    {'  ' * depth}{printer.step(step, fragments)}"
        lines.append(f"{text}: {remark}" if (remark := note(step)) else text)
    return "\n".join(lines)


def explain_logical(root: Rel) -> str:
    printer = Printer(reversed(list(root.walk())))

    def lines(rel: Rel, depth: int) -> Iterator[str]:
        yield "  " * depth + printer.node(rel)
        for input in rel.inputs:
            yield from lines(input, depth + 1)

    return "\n".join(lines(root, 0))


def operator_name(rel: Rel) -> str:
    return type(rel).__name__.removesuffix("Prel")


class Printer:
    """Spells the nodes of one plan. Columns that share a name are told apart by a number."""

    def __init__(self, nodes: Iterable[Rel]) -> None:
        self._names: dict[Column, str] = {}
        self._taken = Counter[str]()
        for rel in nodes:
            for column in rel.defines:
                self.show(column)

    def step(self, step: Step, fragments: list[Fragment]) -> str:
        supplies = step.supplies if step.sender is None else fragments[step.sender].supplies
        filters = {
            "makesFilters": [f"#{key.filter} {self.show(key.column)}" for key in supplies],
            "runtimeFilters": [f"#{key.filter} {self.show(key.column)}" for key in step.tests],
        }
        return self.node(step.node, {name: keys for name, keys in filters.items() if keys})

    def node(self, rel: Rel, extra: dict[str, Any] | None = None) -> str:
        shown = describe(rel) | (extra or {})
        pairs = (f"{self.show(key)}=[{self.show(value)}]" for key, value in shown.items())
        return f"{operator_name(rel)}({', '.join(pairs)})" if shown else operator_name(rel)

    def show(self, value: Any) -> str:
        match value:
            case Column():
                return self._name(value)
            case Literal():
                return _literal(value)
            case Call():
                return self._call(value)
            case SortKey(column, (descending, nulls_first)):
                return self.show(column) + " DESC" * descending + " NULLS FIRST" * nulls_first
            case AggregateCall(_, name, args, distinct, filter):
                text = f"{name.upper()}({'DISTINCT ' * distinct}{self.show(args)})"
                return f"{text} FILTER {self.show(filter)}" if filter else text
            case tuple() | list():
                return ", ".join(map(self.show, value))
        return str(value)

    def _name(self, column: Column) -> str:
        if column not in self._names:
            repeats = self._taken[column.name]
            self._taken[column.name] += 1
            self._names[column] = f"{column.name}#{repeats}" if repeats else column.name
        return self._names[column]

    def _call(self, call: Call) -> str:
        if call.name in _INFIX and len(call.args) > 1:
            return f" {call.name.upper()} ".join(self._operand(arg, call) for arg in call.args)
        if call.name in ("cast", "try_cast"):
            return f"{call.name.upper()}({self.show(call.args[0])} AS {call.type})"
        if call.name == "in":
            return f"{self._operand(call.args[0], call)} IN ({self.show(call.args[1:])})"
        return f"{call.name.upper()}({self.show(call.args)})"

    def _operand(self, expr: Expr, parent: Call) -> str:
        if not isinstance(expr, Call) or expr.name not in _INFIX:
            return self.show(expr)
        plain = parent.name in ("and", "or") and expr.name not in ("and", "or")
        return self.show(expr) if plain else f"({self.show(expr)})"


@functools.singledispatch
def describe(rel: Rel) -> dict[Any, Any]:
    """What EXPLAIN shows of a node: by default, each attribute that is set."""
    attributes = zip(rel.field_names[rel.arity :], rel.attributes, strict=True)
    return {name: value for name, value in attributes if value is not None and value != ()}


@describe.register
def _(scan: logical.Scan) -> dict[Any, Any]:
    shown: dict[Any, Any] = {"table": f"[{scan.table.name}]", "columns": scan.outputs}
    if scan.table is not scan.table.whole:
        shown["pruned"] = f"{scan.table.rows} of {scan.table.whole.rows} rows left"
    return shown


@describe.register
def _(values: logical.Values) -> dict[Any, Any]:
    return {"columns": values.outputs, "rows": len(values.rows)}


@describe.register
def _(filter: logical.Filter) -> dict[Any, Any]:
    return {"condition": _condition(filter.conjuncts)}


@describe.register
def _(project: logical.Project) -> dict[Any, Any]:
    kept = [column for column, expr in project.items if column is expr]
    computed: dict[Any, Any] = {
        column: expr for column, expr in project.items if column is not expr
    }
    return {"keep": kept} | computed if kept else computed


@describe.register
def _(aggregate: logical.Aggregate) -> dict[Any, Any]:
    return {"group": aggregate.keys, **{call.output: call for call in aggregate.calls}}


@describe.register
def _(join: logical.Join) -> dict[Any, Any]:
    return _join(join.conjuncts, join.kind.value, join.mark)


@describe.register
def _(join: physical.JoinPrel) -> dict[Any, Any]:
    keys = [
        Call("is not distinct from" if nulls_equal else "=", (probe, build), types.BOOLEAN)
        for probe, build, nulls_equal in join.keys
    ]
    kind = join.kind.value
    if join.swapped and join.kind not in (JoinKind.INNER, JoinKind.FULL):
        kind = _MIRRORED.get(join.kind, f"right {kind}")
    return _join((*keys, *join.residual), kind, join.mark)


@describe.register
def _(union: logical.UnionAll) -> dict[Any, Any]:
    return dict(zip(union.outputs, zip(*union.sources, strict=True), strict=True))


@describe.register
def _(screen: logical.Screen) -> dict[Any, Any]:
    return {}


@describe.register
def _(exchange: physical.HashToRandomExchange) -> dict[Any, Any]:
    return {f"dist{number}": [key] for number, key in enumerate(exchange.keys)}


def _join(conjuncts: tuple[Expr, ...], kind: str, mark: logical.Mark | None) -> dict[Any, Any]:
    shown: dict[Any, Any] = {"condition": _condition(conjuncts), "joinType": kind}
    return shown | {mark.output: mark.test or "EXISTS"} if mark else shown


def _condition(conjuncts: tuple[Expr, ...]) -> Expr | str:
    if len(conjuncts) > 1:
        return Call("and", conjuncts, types.BOOLEAN)
    return conjuncts[0] if conjuncts else "true"


def _literal(literal: Literal) -> str:
    if literal.value is None:
        return "NULL"
    if literal.type is types.VARCHAR:
        return "'" + repr(literal.value + "'\"")[1:-4].replace("\\'", "''") + "'"
    if literal.type.is_decimal or literal.type.is_temporal:
        return str(literal.vector.array.cast(types.VARCHAR.arrow)[0])
    return str(literal.value).lower() if literal.type is types.BOOLEAN else str(literal.value)


def _preorder(step: Step, fragments: list[Fragment], depth: int) -> Iterator[tuple[Step, int]]:
    yield step, depth
    for input in inputs_across(step, fragments):
        yield from _preorder(input, fragments, depth + 1)
