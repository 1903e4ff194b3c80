"""Divide a fragment into tasks, and say on which worker each runs."""

import math
from collections import Counter
from dataclasses import dataclass

from engine.exchange.sender import block_count
from engine.exec.scheduling.stage import Feed, Job, Source, Stage
from engine.exec.task import Port
from engine.plan.fragment import Fragment
from engine.plan.physical import UnionExchange
from engine.plan.table import Split

_STREAMED_ROWS_PER_TASK = 1 << 20
# Of `planner.slice_target`.
_TRIVIAL_SHARE = 0.1


@dataclass
class Share:
    """What one task reads."""

    splits: dict[str, list[Split]]
    sources: dict[Port, list[Source]]

    def rows_from(self, sender: int) -> float:
        return sum(source.rows for source in self.sources[Port(sender)])

    @property
    def rows(self) -> float:
        """Those that it receives."""
        return sum(self.rows_from(port.fragment) for port in self.sources if port.filter is None)

    @property
    def cuts(self) -> dict[int, list[tuple[float, float]]]:
        return {
            port.fragment: [(source.start, source.stop) for source in sources]
            for port, sources in self.sources.items()
            if not all(source.is_whole for source in sources)
        }


def shares_of(stage: Stage, stages: list[Stage]) -> list[Share]:
    return [
        Share(splits, {port: _sources(stage, port, stages, number) for port in stage.ports})
        for number, splits in enumerate(splits_of(stage.fragment))
    ]


def splits_of(fragment: Fragment) -> list[dict[str, list[Split]]]:
    """Task n is for worker n, modulo their number. A split's slot picks its task in the same way,
    so it meets the worker that has it cached, and pruning leaves the load even."""
    waves = _wave_count(fragment)
    shares: list[dict[str, list[Split]]] = [{} for _ in range(fragment.width * waves)]
    for label, table in fragment.tables.items():
        for share in shares:
            share[label] = []
        for place, split in enumerate(table.splits):
            wave = place * waves // len(table.splits)
            shares[wave * fragment.width + split.slot % fragment.width][label].append(split)
    return shares


def _wave_count(fragment: Fragment) -> int:
    """A scan that sends many rows to one receiver runs a wave at a time, as they are consumed."""
    if not isinstance(fragment.exchange, UnionExchange) or fragment.senders:
        return 1
    wanted = math.ceil(fragment.root.estimated_rows / _STREAMED_ROWS_PER_TASK / fragment.width)
    return max(1, min(wanted, sum(len(table.splits) for table in fragment.tables.values())))


def is_trivial(stage: Stage, slice_target: int) -> bool:
    """Whether the driver would have done its tasks before a worker had heard of them."""
    fragment, few = stage.fragment, slice_target * _TRIVIAL_SHARE
    made = (s.estimated_rows for s in fragment.root.walk() if s.sender is None and s.inputs)
    producers = {producer for job in stage.jobs for producer in job.producers}
    return (
        sum(table.rows for table in fragment.tables.values()) < slice_target
        and fragment.root.estimated_rows < few
        and max(made, default=0) < slice_target
        and sum(sum(each.profile.rows_sent) for each in producers if each.profile) < few
    )


def place(stage: Stage, nodes: list[int]) -> None:
    """Give each job a home. Scans go by their caches. Other tasks are spread evenly and, largest
    first, choose the node that holds most of their input."""
    if len(set(nodes)) == 1 or stage.fragment.tables:
        for number, job in enumerate(stage.jobs):
            job.home = (number if stage.senders else number % stage.fragment.width) % len(nodes)
        return
    held = {job: _bytes_by_node(job) for job in stage.jobs}
    free: list[int] = []
    for job in sorted(stage.jobs, key=lambda job: -held[job].total()):
        free = free or list(range(len(nodes)))
        job.home = max(free, key=lambda worker: held[job][nodes[worker]])
        free.remove(job.home)


def _bytes_by_node(job: Job) -> Counter[int]:
    held: Counter[int] = Counter()
    for port, sources in job.sources.items():
        for source in sources if port.filter is None else ():
            assert source.job.profile is not None
            held[source.job.profile.node] += source.job.profile.bytes_sent[source.output]
    return held


def _sources(stage: Stage, port: Port, stages: list[Stage], receiver: int) -> list[Source]:
    sender = stages[port.fragment]
    match stage.feeds.get(port.fragment) if port.filter is None else None:
        case Feed.COPIED:
            outputs = range(block_count(sender.fragment))
            return [Source(job, output) for job in sender.jobs for output in outputs]
        case Feed.ALIGNED:
            return [Source(job, 0) for job in sender.jobs[receiver :: stage.fragment.width]]
    output = sender.output_for(port, receiver)
    return [Source(job, output) for job in sender.jobs]
