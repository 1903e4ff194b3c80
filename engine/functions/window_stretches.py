"""Window functions over a partition that does not fit in memory, a stretch of it at a time.

A stretch is evaluated between its two neighbours, which cover every bounded frame. For an
unbounded frame, the aggregate's results for all other stretches are merged in.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.columns.grouping import Groups
from engine.columns.rows import all_rows
from engine.columns.vector import Constant, Vector
from engine.functions.aggregates import compute, merging_call
from engine.functions.window_aggregates import merged
from engine.functions.window_frames import Excerpt, Partitions, Runs
from engine.functions.window_functions import WINDOW_FUNCTIONS, evaluate_window
from engine.plan.expr import AggregateCall, Column
from engine.plan.window import Edge, Exclusion, Side, Unit, Window, WindowCall

_START, _END = Edge(Side.PRECEDING), Edge(Side.FOLLOWING)
_AT_AN_END = ("first_value", "last_value")
_BY_PLACE = ("row_number", "ntile", "lag", "lead")


class Stretches:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._calls = [_prepared(each, bool(window.order)) for each in window.calls]
        self.offsets: list[Column] = [each for call in self._calls for each in _offsets(call)]
        """The columns that say how many rows away a call looks."""
        self.keep_peers = any(map(_sees_peers, self._calls))
        self._shifts = any(each.call.name in ("lag", "lead") for each in self._calls)

    @property
    def possible(self) -> bool:
        return all(map(_goes_by_stretches, self._calls))

    def evaluate(self, stretches: Callable[[], Iterable[Batch]], rows: int) -> Iterator[Batch]:
        """Each stretch but the last must be longer than any offset."""
        unbounded = [each for each in self._calls if _is_unbounded(each)]
        parts: dict[WindowCall, list[Vector]] = {each: [] for each in unbounded}
        for stretch in stretches() if unbounded else ():
            for each in unbounded:
                parts[each].append(_result_for(each.call, stretch))
        excerpt, margin = Excerpt(0, 0, rows), int(bool(self.offsets or self._shifts))
        for number, (before, stretch, after) in enumerate(_in_threes(stretches(), margin)):
            partition = self._partition([*before, stretch, *after], excerpt)
            start, values = sum(each.rows for each in before), []
            for each in self._calls:
                own = evaluate_window(each, partition).slice(start, start + stretch.rows)
                if each in parts:
                    earlier = parts[each][: number - len(before)] * (each.frame.start == _START)
                    later = parts[each][number + 1 + len(after) :] * (each.frame.end == _END)
                    own = _between(each.call, earlier, own, later)
                values.append(own)
            yield stretch.beside(Batch.of(stretch.rows, self._window.defines, values))
            passed = start if margin else stretch.rows
            groups = int(partition.peers.begins[:passed].sum()) if self.keep_peers else 0
            excerpt = Excerpt(excerpt.rows_before + passed, excerpt.groups_before + groups, rows)

    def _partition(self, stretches: Sequence[Batch], excerpt: Excerpt) -> Partitions:
        batch = Batch.concat(self._window.input.columns, stretches)
        return Partitions(batch, Runs.of((), batch.rows), self._window.order, excerpt)


def _prepared(each: WindowCall, ordered: bool) -> WindowCall:
    frame = each.frame
    if not ordered and frame.unit is not Unit.ROWS:
        # All rows are peers, so the current row's group is the partition.
        start = _START if frame.start.side is Side.CURRENT else frame.start
        end = _END if frame.end.side is Side.CURRENT else frame.end
        each = each.replace(frame=frame.replace(start=start, end=end))
    return each


def _has_frame(each: WindowCall) -> bool:
    return each.call.name not in WINDOW_FUNCTIONS or each.call.name.endswith("_value")


def _is_unbounded(each: WindowCall) -> bool:
    return _has_frame(each) and (each.frame.start == _START or each.frame.end == _END)


def _offsets(each: WindowCall) -> Sequence[Column]:
    if _has_frame(each):
        return list(filter(None, (each.frame.start.distance, each.frame.end.distance)))
    return each.call.args[1:2] if each.call.name in ("lag", "lead") else ()


def _sees_peers(each: WindowCall) -> bool:
    if not _has_frame(each):
        return each.call.name not in _BY_PLACE
    frame = each.frame
    at_peers = frame.unit is not Unit.ROWS and Side.CURRENT in (frame.start.side, frame.end.side)
    return at_peers or frame.exclusion in (Exclusion.GROUP, Exclusion.TIES)


def _goes_by_stretches(each: WindowCall) -> bool:
    call = each.call
    if not _has_frame(each):
        return not (call.order or each.ignore_nulls)
    if each.frame.unit is not Unit.ROWS and _offsets(each):
        return False
    if not _is_unbounded(each):
        return True
    if call.name in _AT_AN_END:
        return not (call.order or each.ignore_nulls) and each.frame.exclusion is Exclusion.NO_OTHERS
    return call.name not in WINDOW_FUNCTIONS and merging_call(call, call.output) is not None


def _in_threes(
    stretches: Iterable[Batch], margin: int
) -> Iterator[tuple[list[Batch], Batch, list[Batch]]]:
    before: list[Batch] = []
    for stretch, following in itertools.pairwise(itertools.chain(stretches, [None])):
        assert stretch is not None
        yield before, stretch, [following] * margin if following else []
        before = [stretch] * margin


def _result_for(call: AggregateCall, stretch: Batch) -> Vector:
    if call.name not in _AT_AN_END:
        return compute(call, stretch, Groups.single(stretch.rows))
    row = 0 if call.name == "first_value" else stretch.rows - 1
    return stretch[call.args[0]].take(np.array([row], np.int32)).flat()


def _between(
    call: AggregateCall, earlier: list[Vector], own: Vector, later: list[Vector]
) -> Vector:
    """Each row's result, merged with the results for whole stretches on either side."""
    if call.name in _AT_AN_END:
        ends = earlier[:1] if call.name == "first_value" else later[-1:]
        return Constant(ends[0], len(own)) if ends else own
    merge, type = merging_call(call, call.output), call.output.type
    assert merge is not None

    def total(parts: list[Vector]) -> list[Vector]:
        if not parts:
            return []
        return [Constant(merged(merge, concat(type, parts), Groups.single(len(parts))), len(own))]

    sides = [*total(earlier), own, *total(later)]
    groups = Groups(np.tile(all_rows(len(own)), len(sides)), len(own))
    return merged(merge, concat(type, sides), groups)
