"""What a query leaves open on this data: choices among rows, and the rounding of its sums."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from engine.columns.ordering import Direction
from engine.errors import Error
from engine.functions.registry import is_volatile
from engine.optimizer.phases import Extensions, optimize
from engine.plan.expr import AggregateCall, Column, SortKey, expressions_in
from engine.plan.logical import Aggregate, Limit, Screen
from engine.plan.rel import Rel
from engine.plan.traits import Collation
from engine.settings.definition import Settings
from engine.validate.compare import ROUNDING, mismatch
from engine.validate.reference import last_limit
from engine.validate.trial import Trials
from engine.validate.values import Tolerance

# A sum of floats may be off by this many roundings of the sum of its terms' magnitudes.
_ROUNDINGS = 8
_ORDERLESS = ("count", "sum", "min", "max")

# Builds a node again, with ties among its input rows broken by the given keys.
_Decided = Callable[[Collation], Rel]


class Leeway:
    """Asked only once an answer differs, since it runs parts of the query."""

    def __init__(self, trials: Trials, query: Rel) -> None:
        """`query` is the logical plan, after decorrelation."""
        assert isinstance(query, Screen)
        self._trials, self._nodes = trials, list(dict.fromkeys(query.walk()))
        self._last_limit = last_limit(query)

    @functools.cached_property
    def tolerance(self) -> Tolerance:
        """Where the terms of a sum cancel, its error is small beside them but not beside it."""
        magnitude = 0.0
        for node in (node for node in self._nodes if isinstance(node, Aggregate)):
            sums = (call for call in node.calls if call.name == "sum")
            for term in (call.args[0] for call in sums if call.args[0].type.is_float):
                if (rows := self._rows(node.input, [term])) is not None:
                    values = np.abs(rows.column(0).to_numpy())
                    magnitude = max(magnitude, values[np.isfinite(values)].sum(dtype=np.float64))
        return ROUNDING._replace(absolute=_ROUNDINGS * sys.float_info.epsilon * magnitude)

    @functools.cached_property
    def open_choice(self) -> str | None:
        """Why the query has several right answers; None if nothing shows that it has."""
        for node in self._nodes:
            if any(map(is_volatile, expressions_in(node.attributes))):
                return "it calls a function that gives another value each time"
        for node in (node for node in self._nodes if node is not self._last_limit):
            for reason, tie_breakers, decided in _choices(node):
                if self._depends_on_ties(tie_breakers, decided):
                    return reason
        return None

    def _depends_on_ties(self, tie_breakers: Sequence[Column], decided: _Decided) -> bool:
        answers = []
        for direction in (Direction(), Direction(descending=True, nulls_first=True)):
            rel = decided(tuple(SortKey(column, direction) for column in tie_breakers))
            if (rows := self._rows(rel, rel.columns)) is None:
                return False
            answers.append(rows)
        return mismatch(*answers, tolerance=self.tolerance) is not None

    def _rows(self, rel: Rel, columns: Sequence[Column]) -> pa.Table | None:
        query = Screen(rel, tuple(columns), tuple(column.name for column in columns))
        # With the stock rules and settings: a wrong rule must not supply its own excuse.
        try:
            fragments = optimize(query, Settings(), 1, Extensions()).fragments
        except Error:
            return None
        return self._trials.run(fragments).rows


@functools.singledispatch
def _choices(node: Rel) -> Iterator[tuple[str, Sequence[Column], _Decided]]:
    """Each way in which a node may depend on the order of its input: in words, the columns that
    would settle it, and the node with it settled."""
    return iter(())


@_choices.register
def _(limit: Limit) -> Iterator[tuple[str, Sequence[Column], _Decided]]:
    reason = "a LIMIT in a subquery chooses among rows that its ORDER BY does not tell apart"
    yield reason, limit.columns, lambda keys: limit.replace(order=limit.order + keys)


@_choices.register
def _(aggregate: Aggregate) -> Iterator[tuple[str, Sequence[Column], _Decided]]:
    for call in (call for call in aggregate.calls if call.args and call.name not in _ORDERLESS):

        def decided(keys: Collation, call: AggregateCall = call) -> Rel:
            return aggregate.replace(calls=(call.replace(order=call.order + keys),))

        yield f"{call.name}() depends on the order of its rows", call.args, decided
