"""Divide a fragment into tasks, and say on which worker each runs."""

from __future__ import annotations

import math

from engine.exec.task import Task
from engine.plan.fragment import Fragment
from engine.plan.physical import UnionExchange
from engine.plan.table import Split
from engine.settings.definition import Settings

_STREAMED_ROWS_PER_TASK = 1 << 20


def tasks_of(fragment: Fragment, settings: Settings) -> list[Task]:
    """Task n is for worker n, modulo their number. A split's slot picks its task in the same way,
    so it meets the worker that has it cached, and pruning leaves the load even."""
    waves = _waves(fragment)
    count = fragment.width * waves
    shares: list[dict[str, list[Split]]] = [{} for _ in range(count)]
    for label, table in fragment.tables.items():
        for share in shares:
            share[label] = []
        for place, split in enumerate(table.splits):
            wave = place * waves // len(table.splits)
            shares[wave * fragment.width + split.slot % fragment.width][label].append(split)
    return [Task(fragment, number, share, settings) for number, share in enumerate(shares)]


def _waves(fragment: Fragment) -> int:
    """A scan that sends many rows to one receiver runs a wave at a time, as they are consumed."""
    if not isinstance(fragment.exchange, UnionExchange) or fragment.senders:
        return 1
    wanted = math.ceil(fragment.root.estimated_rows / _STREAMED_ROWS_PER_TASK / fragment.width)
    return max(1, min(wanted, sum(len(table.splits) for table in fragment.tables.values())))
