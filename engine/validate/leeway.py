"""What a query leaves open on this data: choices among rows, and the rounding of its sums."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from engine import types
from engine.columns.ordering import Direction
from engine.errors import Error
from engine.functions import registry
from engine.optimizer.phases import Extensions, optimize
from engine.plan.expr import AggregateCall, Column, Literal, SortKey, expressions_in
from engine.plan.logical import Aggregate, Limit, Project, Screen
from engine.plan.rel import Rel
from engine.plan.sharing import Share, SharedScan, is_self_contained
from engine.plan.traits import Collation
from engine.plan.window import Window
from engine.settings.definition import Settings
from engine.settings.planner import SLICE_TARGET
from engine.validate.compare import ROUNDING, mismatch
from engine.validate.reference import last_limit
from engine.validate.trial import Trials
from engine.validate.values import Tolerance

# A sum of floats may be off by this many roundings of the sum of its terms' magnitudes.
_ROUNDINGS = 8
# More than adding in another order changes a sum, and less than the comparison notices.
_NUDGE = 1e-13
_ORDERLESS = ("count", "sum", "min", "max")
_ALL_ROWS = 2**40
_UP, _DOWN = Direction(), Direction(descending=True, nulls_first=True)

# Settles what a node leaves open, one way or the other.
_Settle = Callable[[Any, Direction], Rel]
_Changes = dict[Rel, tuple[_Settle, Direction]]


class Leeway:
    """Asked only once an answer differs, since it runs variants of the query."""

    def __init__(self, trials: Trials, query: Screen) -> None:
        self._trials, self._query = trials, query

    @functools.cached_property
    def tolerance(self) -> Tolerance:
        """Where the terms of a sum cancel, its error is small beside them but not beside it."""
        magnitude = 0.0
        for node in filter(is_self_contained, _nodes(self._query)):
            for term in (call.args[0] for call in _float_sums(node)):
                if (rows := self._rows(Screen(node.inputs[0], (term,), ("term",)))) is not None:
                    values = np.abs(rows.column(0).to_numpy())
                    magnitude = max(magnitude, values[np.isfinite(values)].sum(dtype=np.float64))
        return ROUNDING._replace(absolute=_ROUNDINGS * sys.float_info.epsilon * magnitude)

    @functools.cached_property
    def open_choice(self) -> str | None:
        """Why the query has several right answers; None if nothing shows that it has."""
        nodes, last = list(_nodes(self._query)), last_limit(self._query)
        if any(map(registry.is_volatile, expressions_in(tuple(node.attributes for node in nodes)))):
            return "it calls a function that gives another value each time"
        for node in (node for node in nodes if node is not last):
            for reason, settle in _choices(node):
                if self._depends_on(node, settle):
                    return reason
        return None

    def _depends_on(self, node: Rel, settle: _Settle) -> bool:
        # The comparison allows for ties at the last LIMIT, so they are broken one way in both.
        last = last_limit(self._query)
        fixed: _Changes = {last: (_order_limit, _UP)} if last else {}
        variants = (_changed(self._query, fixed | {node: (settle, way)}) for way in (_UP, _DOWN))
        up, down = map(self._rows, variants)
        if up is None or down is None:
            return False
        return mismatch(up, down, tolerance=self.tolerance) is not None

    def _rows(self, query: Rel) -> pa.Table | None:
        """In one task and by the stock rules: a wrong rule must not supply its own excuse."""
        assert isinstance(query, Screen)
        try:
            found = optimize(query, Settings({SLICE_TARGET.name: _ALL_ROWS}), 1, Extensions())
        except Error:
            return None
        return self._trials.run(found.fragments).rows


def _nodes(query: Rel) -> Iterator[Rel]:
    pending, shares = [query], set[Share]()
    while pending:
        for node in pending.pop().walk():
            yield node
            if isinstance(node, SharedScan) and node.share not in shares:
                shares.add(node.share)
                pending.append(node.share.rel)


def _calls(node: Rel) -> tuple[AggregateCall, ...]:
    if isinstance(node, Window):
        return tuple(each.call for each in node.calls)
    return node.calls if isinstance(node, Aggregate) else ()


def _float_sums(node: Rel) -> list[AggregateCall]:
    return [call for call in _calls(node) if call.name == "sum" and call.output.type.is_float]


def _choices(node: Rel) -> Iterator[tuple[str, _Settle]]:
    """What the node might leave open, in words, and how to settle it."""
    if isinstance(node, Limit):
        yield "a LIMIT in a subquery chooses among rows that nothing tells apart", _order_limit
    elif isinstance(node, Window):
        yield "a window function depends on the order of rows that tie", _order_window
    elif any(call.name not in _ORDERLESS for call in _calls(node)):
        yield "an aggregate depends on the order of its rows", _order_calls
    if isinstance(node, Aggregate) and _float_sums(node):
        yield "the last digits of a sum of floats decide a comparison or a rounding", _nudge_sums


def _changed(query: Rel, changes: _Changes) -> Rel:
    @functools.cache
    def reshared(share: Share) -> Share:
        return dataclasses.replace(share, rel=rebuilt(share.rel))

    def rebuilt(rel: Rel) -> Rel:
        if isinstance(rel, SharedScan):
            return rel.replace(share=reshared(rel.share))
        copy = rel.with_inputs([rebuilt(input) for input in rel.inputs])
        if rel not in changes:
            return copy
        settle, direction = changes[rel]
        return settle(copy, direction)

    return rebuilt(query)


def _by(columns: Iterable[Column], direction: Direction) -> Collation:
    return tuple(SortKey(column, direction) for column in columns)


def _order_limit(limit: Limit, direction: Direction) -> Rel:
    return limit.replace(order=limit.order + _by(limit.columns, direction))


def _order_window(window: Window, direction: Direction) -> Rel:
    # More keys would change which rows are peers. The window's own sort is stable.
    order = _by(window.input.columns, direction)
    return window.replace(input=Limit(window.input, order, 0, _ALL_ROWS))


def _order_calls(aggregate: Aggregate, direction: Direction) -> Rel:
    def ordered(call: AggregateCall) -> AggregateCall:
        keys = () if call.name in _ORDERLESS else _by(call.args, direction)
        return call.replace(order=call.order + keys)

    return aggregate.replace(calls=tuple(map(ordered, aggregate.calls)))


def _nudge_sums(aggregate: Aggregate, direction: Direction) -> Rel:
    factor = Literal(1 - _NUDGE if direction.descending else 1 + _NUDGE, types.DOUBLE)
    exact = {call.output: call.output.fresh() for call in _float_sums(aggregate)}
    calls = (call.replace(output=exact.get(call.output, call.output)) for call in aggregate.calls)
    items = (
        (column, registry.call("*", exact[column], factor) if column in exact else column)
        for column in aggregate.columns
    )
    return Project(aggregate.replace(calls=tuple(calls)), tuple(items))
