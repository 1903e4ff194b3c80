"""Bind window functions and their frames."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.coerce import cast
from engine.functions.registry import call, choose
from engine.functions.window_functions import WINDOW_FUNCTIONS
from engine.plan.expr import AggregateCall, Column, Expr
from engine.plan.rel import Rel
from engine.plan.traits import Collation
from engine.plan.window import Edge, Exclusion, Frame, Side, Unit, Window, WindowCall
from engine.sql.bind_expr import ExprBinder, check_aggregate, explicit_cast, unify
from engine.sql.invocation import Invocation, Ordering, Request, invocation_of, sort_keys
from engine.sql.syntax import consume, name_of

_VALUE_FUNCTIONS = {"first": "first_value", "last": "last_value"}


class _Edge(NamedTuple):
    side: Side
    values: tuple[Expr, ...] = ()
    """The distance and the key, as far as `Edge` has them."""


class _Over(NamedTuple):
    partition: tuple[Expr, ...]
    order: Ordering
    unit: Unit = Unit.RANGE
    edges: tuple[_Edge, _Edge] = _Edge(Side.PRECEDING), _Edge(Side.CURRENT)
    exclusion: Exclusion = Exclusion.NO_OTHERS

    @property
    def reads(self) -> list[Expr]:
        distances = (value for edge in self.edges for value in edge.values)
        return [*self.partition, *(value for value, _ in self.order), *distances]

    def frame(self, column_for: Mapping[Expr, Column]) -> Frame:
        start, end = (Edge(side, *(column_for[v] for v in values)) for side, values in self.edges)
        return Frame(self.unit, start, end, self.exclusion)


class Windows:
    """The window functions of one SELECT, each a column until `apply` computes them."""

    def __init__(self, definitions: Sequence[exp.Window], arrival: Ordering) -> None:
        """`arrival` is the order that the rows of FROM have, if they have one."""
        self._named = {name_of(each).lower(): each for each in definitions}
        if len(self._named) < len(definitions):
            raise BindError("two windows have the same name")
        self._arrival = arrival
        self._requests: dict[tuple[_Over, Request, bool], Column] = {}

    @property
    def columns(self) -> frozenset[Column]:
        return frozenset(self._requests.values())

    def bind(self, bind: ExprBinder, node: exp.Window) -> Expr:
        consume(node, "this", "partition_by", "order", "spec", "alias", "over")
        found = invocation_of(node.this)
        over, request = self._over(bind, node), bind.request(found)
        if not self.columns.isdisjoint(bind.subqueries.reads([*over.reads, *request.reads])):
            raise BindError("window functions cannot be nested")

        def compute(request: Request, type: types.SqlType) -> Expr:
            key = over, request, found.ignore_nulls
            return self._requests.setdefault(key, Column(request.name, type))

        name = _VALUE_FUNCTIONS.get(found.name, found.name)
        if name in WINDOW_FUNCTIONS and not (
            name != found.name and (found.filter or found.distinct)
        ):
            _check_clauses(found)
            _, signature = choose(name, [WINDOW_FUNCTIONS[name]], request.args)
            args = signature.cast_arguments(request.args)
            return compute(request._replace(name=name, args=args), signature.returns)
        check_aggregate(found)
        return request.expanded(compute)

    def apply(
        self,
        rel: Rel,
        as_columns: Callable[[Rel, list[Expr]], tuple[Rel, dict[Expr, Column]]],
        grouped: bool,
    ) -> Rel:
        """`rel` with a column for each function. Those with one partitioning come together, so
        that its rows move once; those with none come last, since they need a single task."""
        arrival = () if grouped or not self._requests else self._arrival
        read = [e for over, request, _ in self._requests for e in (*over.reads, *request.reads)]
        rel, column_for = as_columns(rel, read + [value for value, _ in arrival])
        windows: dict[tuple[Column, ...], dict[Collation, list[WindowCall]]] = {}
        for (over, request, ignore_nulls), output in self._requests.items():
            keys = tuple(dict.fromkeys(column_for[key] for key in over.partition))
            keys = next((each for each in windows if set(each) == set(keys)), keys)
            by_place = _goes_by_place(request.name, over)
            order = sort_keys(over.order or (arrival if by_place else ()), column_for)
            each = WindowCall(
                request.call(output, column_for), over.frame(column_for), ignore_nulls
            )
            windows.setdefault(keys, defaultdict(list))[order].append(each)
        for keys in sorted(windows, key=lambda keys: len(keys) or len(read) + 1):
            for order in sorted(windows[keys], key=len, reverse=True):
                rel = Window(rel, keys, order, tuple(windows[keys][order]))
        return rel

    def _over(self, bind: ExprBinder, node: exp.Window) -> _Over:
        parts = self._inherited(node, ())
        order = parts["order"].expressions if "order" in parts else []
        over = _Over(tuple(map(bind, parts.get("partition_by", ()))), bind.ordering(order))
        return _framed(bind, over, parts["spec"]) if "spec" in parts else over

    def _inherited(self, node: exp.Window, seen: tuple[str, ...]) -> dict[str, Any]:
        own = {
            key: node.args[key] for key in ("partition_by", "order", "spec") if node.args.get(key)
        }
        if (alias := node.args.get("alias")) is None:
            return own
        name = name_of(alias).lower()
        if name not in self._named or name in seen:
            raise BindError(f'window "{name}" does not exist')
        base = self._inherited(self._named[name], (*seen, name))
        if own.keys() & base.keys():
            raise BindError(f'a clause of window "{name}" cannot be overridden')
        return base | own


def numbered(rel: Rel, partition: Sequence[Column], order: Collation) -> tuple[Rel, Column]:
    """`rel` with each row's place in its partition, from 1."""
    number = Column("$row", types.BIGINT)
    row_number = WindowCall(AggregateCall(number, "row_number", ()))
    return Window(rel, tuple(dict.fromkeys(partition)), order, (row_number,)), number


def _goes_by_place(name: str, over: _Over) -> bool:
    """Whether a function would see the order of its rows, but not that they are peers."""
    if name in WINDOW_FUNCTIONS and not name.endswith("_value"):
        return name in ("row_number", "ntile", "lag", "lead")
    return over.unit is Unit.ROWS and over.exclusion in (Exclusion.NO_OTHERS, Exclusion.CURRENT_ROW)


def _check_clauses(found: Invocation) -> None:
    if found.filter or found.distinct:
        raise BindError(f'FILTER and DISTINCT do not apply to "{found.name}"')
    if found.order and found.name in ("dense_rank", "rank_dense"):
        raise BindError(f'"{found.name}" takes no ORDER BY of its own')


def _framed(bind: ExprBinder, over: _Over, spec: exp.WindowSpec) -> _Over:
    consume(spec, "kind", "start", "start_side", "end", "end_side", "exclude")
    unit = Unit(spec.text("kind").upper())

    def edge(which: str) -> _Edge:
        given: Any = spec.args.get(which) or "CURRENT ROW"
        if given == "CURRENT ROW":
            return _Edge(Side.CURRENT)
        side = Side.__members__.get(spec.text(f"{which}_side").upper())
        if side is None:
            raise BindError("the end of a frame needs PRECEDING or FOLLOWING")
        if given == "UNBOUNDED":
            if side is (Side.FOLLOWING if which == "start" else Side.PRECEDING):
                raise BindError(f"a frame cannot {which} at UNBOUNDED {side.name}")
            return _Edge(side)
        if unit is not Unit.RANGE:
            return _Edge(side, (explicit_cast(bind(given), types.BIGINT),))
        return _Edge(side, _range_end(over.order, side, bind(given)))

    exclusion = Exclusion(spec.text("exclude").upper() or "NO OTHERS")
    start, end = edge("start"), edge("end")
    if start.side > end.side:
        raise BindError("a frame cannot start after the side that it ends on")
    return over._replace(unit=unit, edges=(start, end), exclusion=exclusion)


def _range_end(order: Ordering, side: Side, distance: Expr) -> tuple[Expr, ...]:
    if len(order) != 1:
        raise BindError("a RANGE frame with an offset needs exactly one value in ORDER BY")
    [(key, direction)] = order
    # A frame may reach past the range of the key's type.
    key = cast(key, types.HUGEINT) if key.type.is_integer else key
    sign = "+" if (side is Side.FOLLOWING) != direction.descending else "-"
    return tuple(unify([call(sign, key, distance), key], "RANGE"))
