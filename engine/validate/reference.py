"""The oracle's answer to a query, and the other answers that are just as right."""

import functools
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from engine.errors import Error
from engine.plan.logical import Limit, Project, Screen
from engine.sql.statement import Parameters
from engine.validate.compare import ROUNDING, Mismatch, mismatch, mismatch_among_ties
from engine.validate.values import EXACT, Array, Tolerance, joined, plain, row_numbers

if TYPE_CHECKING:
    from engine.validate.oracle import Oracle

# How far past a LIMIT to look for the end of a tie, in turn.
_ROWS_PAST_THE_LIMIT = (1_000, 100_000, 10_000_000)
# Tighter than ROUNDING, since the order within a tie goes unchecked.
_TIE = Tolerance(1e-11)
_PARAMETER = re.compile(r'"identifier": "(\w+)"')
_ESTIMATING_CALL = re.compile(r'"function_name": "((?:approx|reservoir)_\w+)"')


class UndecidedError(Error):
    """Too many rows tie for a place in the result to tell whether an answer is among them."""


class _Ranking(NamedTuple):
    """The query's rows in order, without its LIMIT and OFFSET, and their sort keys."""

    rows: pa.Table
    keys: list[pa.Array]
    whole: bool


class Reference:
    """Rows that tie under ORDER BY may come in any order, and any of them may fill a LIMIT."""

    def __init__(
        self, oracle: Oracle, sql: str, query: Screen, parameters: Parameters = ()
    ) -> None:
        self._oracle, self._sql, self._query = oracle, sql, query
        self._parameters = parameters
        self._rankings: dict[int, _Ranking] = {}
        self.rows = self._oracle.answer(sql, parameters)

    def difference(self, actual: pa.Table) -> str | None:
        """The first difference, in words; None if there is none."""
        found = self.mismatch(actual)
        return str(found) if found else None

    def mismatch(self, actual: pa.Table, tolerance: Tolerance = ROUNDING) -> Mismatch | None:
        if actual.shape != self.rows.shape or not (self._query.order or last_limit(self._query)):
            return mismatch(self.rows, actual, tolerance=tolerance)
        if not mismatch(self.rows, actual, ordered=True, tolerance=tolerance):
            return None
        limit = last_limit(self._query) if self._clause("LIMIT") else None
        if not (limit or self._clause("ORDER")):
            return mismatch(self.rows, actual, tolerance=tolerance)
        start = limit.offset if limit else 0
        stop = start + len(actual)
        for further in _ROWS_PAST_THE_LIMIT:
            ranking = self._ranking(stop + further)
            if len(ranking.rows) < stop:
                return mismatch(self.rows, actual, ordered=True, tolerance=tolerance)
            runs = self._runs(ranking, actual, start, _TIE._replace(absolute=tolerance.absolute))
            first = int(np.searchsorted(runs, runs[start]))
            last = int(np.searchsorted(runs, runs[stop - 1], "right"))
            found = mismatch_among_ties(
                ranking.rows[first:last], runs[first:last], actual, runs[start:stop], tolerance
            )
            if not found or ranking.whole or last < len(runs):
                return found
        raise UndecidedError(f"more than {_ROWS_PAST_THE_LIMIT[-1]:,} rows tie at the LIMIT")

    def doubt(self, tolerance: Tolerance) -> str | None:
        """Why the oracle's answer is not the only right one, if the oracle itself shows that."""
        if estimate := _ESTIMATING_CALL.search(json.dumps(self._syntax)):
            return f"{estimate[1]}() is an estimate"
        if self.mismatch(self._oracle.answer(self._sql, self._parameters), tolerance):
            return "DuckDB gives another answer each time"
        return None

    def _convert(self, function: str, text: str) -> str:
        return str(self._oracle.answer(f"SELECT {function}(?)", [text])[0][0].as_py())

    @functools.cached_property
    def _syntax(self) -> dict[str, Any]:
        """DuckDB's syntax tree of the query; empty for the forms that it cannot serialize."""
        statements = json.loads(self._convert("json_serialize_sql", self._sql)).get("statements")
        return dict(statements[0]["node"]) if statements else {}

    def _clause(self, kind: str) -> dict[str, Any]:
        modifiers = self._syntax.get("modifiers", [])
        return next((each for each in modifiers if each["type"].startswith(kind)), {})

    @functools.cached_property
    def _sort_keys(self) -> tuple[list[int], list[Any]]:
        """The column of each sort key, and the expressions that must be selected to have them."""
        outputs, order = self._query.outputs, self._query.order
        written = self._clause("ORDER").get("orders", [])
        columns: list[int] = []
        hidden: list[Any] = []
        for place, key in enumerate(order if written else ()):
            if key.column in outputs:
                columns.append(outputs.index(key.column))
            elif len(written) == len(order) and "select_list" in self._syntax:
                columns.append(len(outputs) + len(hidden))
                hidden.append(written[place]["expression"])
            else:
                break
        return columns, hidden

    def _ranking(self, count: int) -> _Ranking:
        if count not in self._rankings:
            rows = self._first_rows(count)
            keys = [plain(rows.column(place)) for place in self._sort_keys[0]]
            shown = rows.select(range(self.rows.num_columns))
            self._rankings[count] = _Ranking(shown, keys, len(rows) < count)
        return self._rankings[count]

    def _first_rows(self, count: int) -> pa.Table:
        limit, hidden = self._clause("LIMIT"), self._sort_keys[1]
        if not limit and not hidden:
            return self.rows
        node = self._syntax | {"modifiers": [m for m in self._syntax["modifiers"] if m != limit]}
        if hidden:
            node["select_list"] = node["select_list"] + hidden
        tree = json.dumps({"error": False, "statements": [{"node": node}]})
        given = self._parameters
        values = (
            given if isinstance(given, Mapping) else {str(n): v for n, v in enumerate(given, 1)}
        )
        # DuckDB refuses values that only the LIMIT used.
        used = {name: values[name] for name in _PARAMETER.findall(tree)}
        return self._oracle.answer(
            f"{self._convert('json_deserialize_sql', tree)} LIMIT {count}", used
        )

    def _runs(self, ranking: _Ranking, actual: pa.Table, start: int, tie: Tolerance) -> Array:
        """A rising number for each run of rows that tie."""
        rows = len(ranking.rows)
        runs = np.zeros(rows, np.int64)
        # Where rounding may have ordered a run, the later keys say nothing about it.
        rounded = np.zeros(rows, np.bool_)
        for key, place in zip(ranking.keys, self._sort_keys[0], strict=True):
            changes = np.diff(row_numbers([key], rows, tie)) != 0
            runs = np.append(0, np.cumsum((np.diff(runs) != 0) | (changes & ~rounded[1:])))
            if pa.types.is_floating(key.type):
                shown = place < actual.num_columns
                both = joined(key, plain(actual.column(place))) if shown else None
                values = key if both is None else both
                homes = np.append(runs, runs[start : start + len(values) - rows])
                leaders = np.searchsorted(runs, homes)
                near, same = (row_numbers([values], len(values), each) for each in (tie, EXACT))
                inexact = (near == near[leaders]) & (same != same[leaders])
                rounded |= np.isin(runs, homes[inexact])
        return runs


def last_limit(query: Screen) -> Limit | None:
    """The LIMIT that picks the rows of the result itself."""
    rel = query.input
    while isinstance(rel, Project):
        rel = rel.input
    return rel if isinstance(rel, Limit) else None
