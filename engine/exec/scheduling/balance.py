"""Even out a stage's tasks by their measured input: split the hot ones and merge the small."""

import math
import statistics
from collections.abc import Iterator

from engine.exec.scheduling.freedom import may_divide, may_merge
from engine.exec.scheduling.placement import Share
from engine.exec.scheduling.stage import Source, Stage
from engine.exec.task import Port
from engine.plan.fragment import Step
from engine.plan.physical import HashToRandomExchange, JoinPrel
from engine.plan.profile import Event, fragment_label

# In multiples of an ordinary task's input.
_HOT, _AFTER_SPLIT = 2.0, 1.5
# As a share of `planner.slice_target`: too few rows to be worth a task even on an idle worker.
_TRIVIAL_SHARE = 0.01


def merge_small(
    stage: Stage, shares: list[Share], slice_target: int, workers: int, events: list[Event]
) -> list[Share]:
    """Neighbours are merged, so that ranges stay in order. Every worker keeps a task."""
    if not may_merge(stage.fragment.root):
        return shares
    sizes = [share.rows for share in shares]
    room = max(min(sum(sizes) / workers, slice_target), slice_target * _TRIVIAL_SHARE)
    groups: list[list[Share]] = []
    filled = math.inf
    for share, size in zip(shares, sizes, strict=True):
        if filled + size > room:
            groups.append([])
            filled = 0
        groups[-1].append(share)
        filled += size
    if len(groups) == len(shares):
        return shares
    text = f"merged {len(shares)} small partitions into {len(groups)}"
    events.append(Event("adaptive", fragment_label(stage.fragment.id), text))
    return [_merged(group) for group in groups]


def _merged(shares: list[Share]) -> Share:
    # A block that the shares have in common, such as a broadcast, is read once.
    sources = {
        port: list(dict.fromkeys(source for share in shares for source in share.sources[port]))
        for port in shares[0].sources
    }
    return Share({}, sources)


def split_hot(
    stage: Stage, shares: list[Share], slice_target: int, events: list[Event]
) -> list[Share]:
    """A join's hot partition goes to several tasks, and its matches are copied to each."""
    sizes = [share.rows for share in shares]
    ordinary = max(statistics.median_low(sizes), statistics.fmean(sizes) / 2)
    hot = max(_HOT * ordinary, slice_target)
    if max(sizes) <= hot or not (receivers := _divisible_receivers(stage)):
        return shares
    result = []
    for number, (share, size) in enumerate(zip(shares, sizes, strict=True)):
        sender = max(receivers, key=share.rows_from)
        copied = size - share.rows_from(sender)
        copied += sum(split.rows for splits in share.splits.values() for split in splits)
        if size <= hot or 3 * copied > size:
            result.append(share)
            continue
        room = max(_AFTER_SPLIT * ordinary - copied, copied, ordinary)
        parts = list(_divided(share.sources[Port(sender)], room))
        result += [Share(share.splits, share.sources | {Port(sender): part}) for part in parts]
        text = (
            f"split hot partition {number} ({size:,.0f} rows) among {len(parts)} tasks, "
            f"and copied its {copied:,.0f} matching rows to each"
        )
        events.append(Event("adaptive", receivers[sender].label, text))
    return result


def _divisible_receivers(stage: Stage) -> dict[int, Step]:
    steps = list(stage.fragment.root.walk())
    if not any(isinstance(step.node, JoinPrel) for step in steps):
        return {}
    return {
        step.sender: step
        for step in steps
        if step.sender is not None and isinstance(step.node, HashToRandomExchange)
        if stage.senders.count(step.sender) == 1 and may_divide(stage.fragment, step)
    }


def _divided(sources: list[Source], room: float) -> Iterator[list[Source]]:
    """Blocks are kept whole where they fit, since one that is cut must be kept safe."""
    part: list[Source] = []
    filled = 0.0
    for source in sources:
        cuts = max(math.ceil(source.rows / room), 1)
        for cut in range(cuts):
            piece = source._replace(start=cut / cuts, stop=(cut + 1) / cuts)
            if filled and filled + piece.rows > room:
                yield part
                part, filled = [], 0
            part.append(piece)
            filled += piece.rows
    yield part
