"""What a query leaves open on this data: choices among rows, and the rounding of its sums."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

from engine.columns.ordering import Direction
from engine.errors import Error
from engine.functions.registry import is_volatile
from engine.optimizer.phases import Extensions, optimize
from engine.plan.expr import AggregateCall, Column, SortKey, expressions_in
from engine.plan.logical import Aggregate, Limit, Screen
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
_ORDERLESS = ("count", "sum", "min", "max")
_ALL_ROWS = 2**40
_UP, _DOWN = Direction(), Direction(descending=True, nulls_first=True)


class Leeway:
    """Asked only once an answer differs, since it runs variants of the query."""

    def __init__(self, trials: Trials, query: Screen) -> None:
        self._trials, self._query = trials, query

    @functools.cached_property
    def tolerance(self) -> Tolerance:
        """Where the terms of a sum cancel, its error is small beside them but not beside it."""
        magnitude = 0.0
        for node in filter(is_self_contained, _nodes(self._query)):
            sums = (call for call in _calls(node) if call.name == "sum")
            for term in (call.args[0] for call in sums if call.args[0].type.is_float):
                if (rows := self._rows(Screen(node.inputs[0], (term,), ("term",)))) is not None:
                    values = np.abs(rows.column(0).to_numpy())
                    magnitude = max(magnitude, values[np.isfinite(values)].sum(dtype=np.float64))
        return ROUNDING._replace(absolute=_ROUNDINGS * sys.float_info.epsilon * magnitude)

    @functools.cached_property
    def open_choice(self) -> str | None:
        """Why the query has several right answers; None if nothing shows that it has."""
        nodes, last = list(_nodes(self._query)), last_limit(self._query)
        if any(is_volatile(expr) for node in nodes for expr in expressions_in(node.attributes)):
            return "it calls a function that gives another value each time"
        for node in (node for node in nodes if node is not last):
            if (reason := _reason(node)) and self._depends_on_ties_in(node):
                return reason
        return None

    def _depends_on_ties_in(self, node: Rel) -> bool:
        # The comparison allows for ties at the last LIMIT, so they are broken one way in both.
        last = last_limit(self._query)
        fixed: dict[Rel, Direction] = {last: _UP} if last else {}
        up, down = (self._rows(_decided(self._query, fixed | {node: way})) for way in (_UP, _DOWN))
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


def _reason(node: Rel) -> str | None:
    """How the node's rows might depend on the order of its input."""
    match node:
        case Limit():
            return "a LIMIT in a subquery chooses among rows that its ORDER BY does not tell apart"
        case Window():
            return "a window function depends on the order of rows that its ORDER BY leaves tied"
    names = sorted({f"{call.name}()" for call in _calls(node) if call.name not in _ORDERLESS})
    return f"{' or '.join(names)} depends on the order of its rows" if names else None


def _decided(query: Rel, directions: Mapping[Rel, Direction]) -> Rel:
    """The query, with the ties of some nodes broken by all that tells their rows apart."""

    @functools.cache
    def reshared(share: Share) -> Share:
        return dataclasses.replace(share, rel=rebuilt(share.rel))

    def rebuilt(rel: Rel) -> Rel:
        if isinstance(rel, SharedScan):
            return rel.replace(share=reshared(rel.share))
        copy = rel.with_inputs([rebuilt(input) for input in rel.inputs])
        return _without_ties(copy, directions[rel]) if rel in directions else copy

    return rebuilt(query)


def _without_ties(node: Rel, direction: Direction) -> Rel:
    def by(columns: Iterable[Column]) -> Collation:
        return tuple(SortKey(column, direction) for column in columns)

    match node:
        case Limit():
            return node.replace(order=node.order + by(node.columns))
        case Window():
            # More keys would change which rows are peers. The window's own sort is stable.
            return node.replace(input=Limit(node.input, by(node.input.columns), 0, _ALL_ROWS))
    calls = (
        call if call.name in _ORDERLESS else call.replace(order=call.order + by(call.args))
        for call in _calls(node)
    )
    return node.replace(calls=tuple(calls))
