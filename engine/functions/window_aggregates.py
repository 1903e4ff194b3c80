"""Run any aggregate over the frames of a window, through the aggregate's own definition."""

import itertools

import numpy as np

from engine.columns import exact, widths
from engine.columns.batch import BATCH_ROWS, Batch
from engine.columns.combine import concat
from engine.columns.grouping import Groups, group_rows
from engine.columns.ordering import ordinals
from engine.columns.rows import all_rows, blank_rows, gather, sort_by_bucket, true_rows
from engine.columns.vector import Numbers, Vector, both, is_true
from engine.functions import wavelet
from engine.functions.aggregate_registry import choose_aggregate
from engine.functions.aggregates import compute, merging_call
from engine.functions.window_distributions import SHORT_FRAME, distribution_over
from engine.functions.window_frames import Frames, Partitions, Span, restricted, sizes_of
from engine.kernels import frames
from engine.kernels.jit import Array
from engine.plan.expr import AggregateCall
from engine.plan.window import Frame

_LISTED_ROWS = 4 * BATCH_ROWS
_COVERED_FRAMES = 1 << 15


def aggregate_over(call: AggregateCall, frame: Frame, partitions: Partitions) -> Vector:
    batch, runs = partitions.batch, partitions.runs
    if frame.is_whole(bool(partitions.order)):
        groups = Groups(runs.ids, len(runs.edges) - 1, runs.edges[:-1])
        return compute(call, batch, groups).take(runs.ids)
    spans = partitions.frames(frame)
    wanted = is_true(batch[call.filter]) if call.filter else None
    for arg in call.args if choose_aggregate(call.name, call.args)[0].skips_nulls else ():
        wanted = both(wanted, batch[arg].valid)
    if wanted is not None:
        batch, spans = batch.take(true_rows(wanted)), restricted(spans, wanted)
    return _over(
        call.replace(filter=None, distinct=call.distinct and not _is_extreme(call)), batch, spans
    )


def _over(call: AggregateCall, batch: Batch, spans: Frames) -> Vector:
    """`batch` has only the rows that count."""
    sizes = sizes_of(spans)
    if not call.distinct and call.name == "count":
        return Numbers(call.output.type, sizes)
    if not call.distinct and call.name == "sum" and _has_small_total(batch[call.args[0]]):
        totals = np.zeros(batch.rows + 1, np.int64)
        np.cumsum(batch[call.args[0]].values, out=totals[1:])
        sums = sum(gather(totals, span.stops) - gather(totals, span.starts) for span in spans)
        return exact.checked(call.output.type, np.asarray(sums)).masked(sizes > 0)
    if _is_extreme(call) and batch.rows and _only_move_forward(spans):
        return _by_queue(call, batch, spans[0])
    if merge := merging_call(call, call.output):
        return _by_segment_tree(call, merge, batch, spans)
    if sizes.mean() > SHORT_FRAME:
        if call.distinct and len(spans) == 1 and _merges_in_any_order(call):
            return _by_first_occurrences(call.replace(distinct=False, order=()), batch, spans[0])
        if not (call.distinct or call.order):
            args = batch.vectors(call.args)
            if (found := distribution_over(call.name, call.output.type, args, spans)) is not None:
                return found
    return _by_listing(call, batch, spans)


def _only_move_forward(spans: Frames) -> bool:
    return len(spans) == 1 and all((ends[1:] >= ends[:-1]).all() for ends in spans[0])


def _merges_in_any_order(call: AggregateCall) -> bool:
    function, _ = choose_aggregate(call.name, call.args)
    return call.name == "sum" or (function.merge is not None and not function.ordered)


def _is_extreme(call: AggregateCall) -> bool:
    return call.name in ("min", "max")


def _has_small_total(values: Vector) -> bool:
    if not values.type.is_exact or widths.is_wide(values.values):
        return False
    return exact.magnitude(values) * len(values) < 2**63


def _by_queue(call: AggregateCall, batch: Batch, span: Span) -> Vector:
    values, rows = batch[call.args[0]], blank_rows(len(span.starts))
    words = widths.at_least(ordinals(values), 8)
    words = ~words if call.name == "max" else words
    frames.least_rows(words, span.starts, span.stops, blank_rows(batch.rows), rows)
    return values.take(rows).masked(None if (filled := span.sizes > 0).all() else filled)


def _by_segment_tree(
    call: AggregateCall, merge: AggregateCall, batch: Batch, spans: Frames
) -> Vector:
    """Each level holds the results for pairs of the level below. A frame takes two of each."""
    levels = [compute(call, batch, Groups.apart(batch.rows))]
    while 2 ** len(levels) <= sizes_of(spans).max():
        pairs = len(levels[-1]) // 2
        ids = all_rows(2 * pairs) >> 1
        levels.append(merged(merge, levels[-1].slice(0, 2 * pairs), Groups(ids, pairs)))
    tree, firsts = concat(call.output.type, levels), np.cumsum([0, *map(len, levels)])
    room = _COVERED_FRAMES * len(spans) * 2 * len(levels) + 1
    owners, nodes, results = blank_rows(room), blank_rows(room), []
    for first in range(0, len(spans[0].starts), _COVERED_FRAMES):
        starts, stops = _in_turn(spans, slice(first, first + _COVERED_FRAMES))
        count = frames.cover(starts, stops, len(spans), firsts, owners, nodes)
        groups = Groups(owners[:count], len(starts) // len(spans))
        results.append(merged(merge, tree.take(nodes[:count].copy()), groups))
    return concat(call.output.type, results)


def _by_first_occurrences(call: AggregateCall, batch: Batch, span: Span) -> Vector:
    """A row counts in a frame if the last row with the same value lies before the frame."""
    values = group_rows(batch.vectors(call.args), batch.rows)
    rows, starts = sort_by_bucket(values.ids, values.count)
    after_last = np.zeros(batch.rows, np.int32)
    after_last[rows[1:]] = rows[:-1] + 1
    after_last[rows[starts[:-1]]] = 0
    merge, count = merging_call(call, call.output), len(span.starts)
    assert merge is not None
    pairs, result = Groups(np.tile(all_rows(count), 2), count), None
    for order, spans in wavelet.below(after_last, [span], np.minimum(span.starts + 1, batch.rows)):
        part = _over(call, batch.take(order), spans)
        result = part if result is None else merged(merge, concat(part.type, [result, part]), pairs)
    assert result is not None
    return result


def _by_listing(call: AggregateCall, batch: Batch, spans: Frames) -> Vector:
    """Each frame becomes a group with its own copy of its rows. Peers with one frame share it."""
    differs = np.zeros(len(spans[0].starts), np.bool_)
    differs[0] = True
    for ends in itertools.chain(*spans):
        differs[1:] |= ends[1:] != ends[:-1]
    spans = [Span(span.starts[differs], span.stops[differs]) for span in spans]
    ends = np.cumsum(sizes_of(spans), dtype=np.int64)
    cuts = np.unique([0, *np.searchsorted(ends, range(0, ends[-1], _LISTED_ROWS)), len(ends)])
    results = []
    for first, last in itertools.pairwise(cuts):
        span = Span(*_in_turn(spans, slice(first, last)))
        owners = np.repeat(all_rows(len(span.starts)), span.sizes)
        rows = all_rows(len(owners)) + gather(span.stops - np.cumsum(span.sizes), owners)
        groups = Groups(owners // len(spans), int(last - first))
        results.append(compute(call, batch.take(rows.astype(np.int32)), groups))
    return concat(call.output.type, results).take(np.cumsum(differs, dtype=np.int32) - 1)


def _in_turn(spans: Frames, part: slice) -> tuple[Array, Array]:
    """The starts and the stops of some frames, with each frame's spans side by side."""
    starts, stops = (
        np.stack([each[part] for each in ends], 1) for ends in zip(*spans, strict=True)
    )
    return starts.ravel(), stops.ravel()


def merged(merge: AggregateCall, parts: Vector, groups: Groups) -> Vector:
    return compute(merge, Batch(len(parts), {merge.output: parts}), groups)
