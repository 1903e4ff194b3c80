"""Print a plan in Drill's layout, with columns by name."""

import enum
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine import types
from engine.plan import logical, multiply, physical, sharing, window
from engine.plan.column_names import ColumnNames
from engine.plan.expr import AggregateCall, Call, Column, Expr, Literal, SortKey
from engine.plan.fragment import Fragment, Step, inputs_across
from engine.plan.logical import JoinKind
from engine.plan.node import Node
from engine.plan.rel import Rel
from engine.plan.table import Field, Table
from engine.plan.traits import Traits

_INFIX = frozenset(
    ("and", "or", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "//", "%", "||", "like")
) | {"is not distinct from"}
_MIRRORED = {JoinKind.LEFT: "right", JoinKind.RIGHT: "left"}


def explain(fragments: list[Fragment], note: Callable[[Step], str] | None = None) -> str:
    """One line for each operator. `note` says what follows it; by default, the estimated rows."""
    printer = Printer.of(fragments)
    note = note or (lambda step: f"rowcount = {step.estimated_rows:.0f}")
    lines = []
    for step, depth, is_repeat in outline(fragments):
        start = f"{step.label}    {'  ' * depth}"
        if is_repeat:
            lines.append(f"{start}{operator_name(step.node)}, as above")
            continue
        text = start + printer.step(step, fragments)
        lines.append(f"{text}: {remark}" if (remark := note(step)) else text)
    return "\n".join(lines)


def outline(fragments: list[Fragment]) -> Iterator[tuple[Step, int, bool]]:
    """Each step in preorder, its depth, and whether it has come before. What several receivers
    share is opened up only the first time."""
    seen: set[Step] = set()
    pending = [(fragments[0].root, 0)]
    while pending:
        step, depth = pending.pop()
        yield step, depth, step in seen
        if step not in seen:
            seen.add(step)
            pending += [(input, depth + 1) for input in reversed(inputs_across(step, fragments))]


def nodes_by_label(plan: Rel, fragments: list[Fragment]) -> dict[str, Rel]:
    """For each step, the node of `plan` that it was cut from."""
    found: dict[str, Rel] = {}
    producers = {rel.id: rel.producer for rel in plan.walk() if isinstance(rel, sharing.With)}
    pending = [(fragments[0].root, plan)]
    while pending:
        step, rel = pending.pop()
        if step.label not in found:
            # Cutting drops some nodes, and turns the reader of a share into a receiver.
            while type(rel) is not type(step.node) and rel.inputs:
                rel = rel.inputs[0]
            found[step.label] = rel
            below = [producers[rel.id]] if isinstance(rel, sharing.SharedScanPrel) else rel.inputs
            pending += zip(inputs_across(step, fragments), below, strict=False)
    return found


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
    """Spells the nodes of one plan, which it is given inputs first."""

    def __init__(self, nodes: Iterable[Rel]) -> None:
        self._name = ColumnNames(list(nodes))

    @staticmethod
    def of(fragments: list[Fragment]) -> Printer:
        return Printer(reversed([step.node for step, _, again in outline(fragments) if not again]))

    def step(self, step: Step, fragments: list[Fragment]) -> str:
        supplies = step.supplies if step.sender is None else fragments[step.sender].supplies
        filters = {
            "makesFilters": [f"#{key.filter} {self.show(key.column)}" for key in supplies],
            "runtimeFilters": [f"#{key.filter} {self.show(key.column)}" for key in step.tests],
        }
        if step.sender is not None and fragments[step.sender].shared:
            filters["shared"] = list(map(self.show, step.node.columns))
        return self.node(step.node, {name: keys for name, keys in filters.items() if keys})

    def node(self, rel: Rel, extra: dict[str, Any] | None = None) -> str:
        shown = describe(rel) | (extra or {})
        return f"{operator_name(rel)}({self._pairs(shown)})" if shown else operator_name(rel)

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
            case AggregateCall(_, name, args, distinct, filter, order):
                ordered = f" ORDER BY {self.show(order)}" if order else ""
                text = f"{name.upper()}({'DISTINCT ' * distinct}{self.show(args)}{ordered})"
                return f"{text} FILTER {self.show(filter)}" if filter else text
            case Table() | Field():
                return value.name
            case Traits(distribution=distribution, collation=order):
                keys = f"({self.show(distribution.keys)})" if distribution.keys else ""
                sorting = f" sorted by {self.show(order)}" if order else ""
                return f"{distribution.placement.name}{keys}{sorting}"
            case tuple() | list():
                return ", ".join(map(self._item, value))
            case window.WindowCall(call, frame, ignore_nulls):
                return self.show(call) + " IGNORE NULLS" * ignore_nulls + self._frame(frame)
            case enum.Enum():
                return value.name.lower()
            case Node():
                fields = _those_set(zip(value.field_names, value.field_values, strict=True))
                return f"{type(value).__name__}({self._pairs(fields)})"
        return str(value)

    def _pairs(self, shown: dict[Any, Any]) -> str:
        return ", ".join(f"{self.show(key)}=[{self.show(value)}]" for key, value in shown.items())

    def _item(self, value: Any) -> str:
        return f"({self.show(value)})" if isinstance(value, tuple) else self.show(value)

    def _frame(self, frame: window.Frame) -> str:
        def spelled(edge: window.Edge) -> str:
            if edge.side is window.Side.CURRENT:
                return "CURRENT ROW"
            return f"{self.show(edge.distance or 'UNBOUNDED')} {edge.side.name}"

        if frame == window.Frame():
            return ""
        text = f" {frame.unit.value} BETWEEN {spelled(frame.start)} AND {spelled(frame.end)}"
        excludes = frame.exclusion is not window.Exclusion.NO_OTHERS
        return f"{text} EXCLUDE {frame.exclusion.value}" if excludes else text

    def _call(self, call: Call) -> str:
        if call.name in _INFIX and len(call.args) > 1:
            return f" {call.name.upper()} ".join(self._operand(arg, call) for arg in call.args)
        if call.name in ("cast", "try_cast"):
            return f"{call.name.upper()}({self.show(call.args[0])} AS {call.type})"
        if call.name == "is null":
            return f"{self._operand(call.args[0], call)} IS NULL"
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
    return _those_set(zip(rel.field_names[rel.arity :], rel.attributes, strict=True))


@describe.register
def _(scan: logical.Scan) -> dict[Any, Any]:
    shown: dict[Any, Any] = {"table": f"[{scan.table.name}]", "columns": scan.outputs}
    if scan.table is not scan.table.whole:
        shown["pruned"] = f"{scan.table.rows} of {scan.table.whole.rows} rows left"
    return shown | scan.table.details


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
def _(union: logical.UnionAll | sharing.RecursiveUnion) -> dict[Any, Any]:
    shown = dict(zip(union.outputs, zip(*union.sources, strict=True), strict=True))
    return _those_set([("distinct", getattr(union, "distinct", False))]) | shown


@describe.register
def _(expand: multiply.Expand) -> dict[Any, Any]:
    return dict(zip(expand.outputs, zip(*expand.variants, strict=True), strict=True))


@describe.register
def _(rel: window.Window) -> dict[Any, Any]:
    shown = _those_set([("partition", rel.partition), ("order", rel.order)])
    return shown | {each.call.output: each for each in rel.calls}


@describe.register
def _(scan: sharing.SharedScan | sharing.SharedScanPrel) -> dict[Any, Any]:
    name = scan.share.name if isinstance(scan, sharing.SharedScan) else scan.name
    return {"name": name, "columns": scan.outputs}


@describe.register
def _(share: sharing.With) -> dict[Any, Any]:
    return {"shares": share.sources}


@describe.register
def _(table: sharing.WorkTable) -> dict[Any, Any]:
    return {"columns": table.outputs}


@describe.register
def _(screen: logical.Screen) -> dict[Any, Any]:
    # In a physical plan, a sort or a merge shows the order.
    return {} if isinstance(screen, physical.Prel) else _those_set([("order", screen.order)])


@describe.register
def _(exchange: physical.HashToRandomExchange) -> dict[Any, Any]:
    return {f"dist{number}": [key] for number, key in enumerate(exchange.keys)}


def _those_set(fields: Iterable[tuple[str, Any]]) -> dict[Any, Any]:
    return {name: value for name, value in fields if value not in (None, ()) and value is not False}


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
