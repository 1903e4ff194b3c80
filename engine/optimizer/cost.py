"""The price of a physical node, in estimated seconds."""

from __future__ import annotations

import math

from engine.optimizer.estimate import Estimator
from engine.optimizer.volcano.memo import RelSet
from engine.plan import physical
from engine.plan.rel import Rel

# Nanoseconds for one row, unless named otherwise.
SCAN_COLUMN = 0.2
EXPRESSION = 0.5
PROBE = 2.0
BUILD = 6.0
BUILD_COLUMN = 1.5
JOIN_OUTPUT = 2.0
PAIR = 4.0
GROUP_KEY = 2.5
NEW_GROUP = 5.0
ACCUMULATE = 1.0
COMPARE = 1.5
ROUTE = 4.0
MOVE_BYTE = 0.5
NANOS_PER_FRAGMENT = 1e6

_STRING_BYTES = 24
_NUMBER_BYTES = 4


class CostModel:
    def __init__(self, estimator: Estimator, partitions: int) -> None:
        self._rows, self._partitions = estimator.rows, partitions

    def __call__(self, rel: Rel, set: RelSet) -> float:
        rows = self._rows(set.original)
        tasks = self._partitions if rel.traits.distribution.is_partitioned else 1
        if isinstance(rel, physical.Exchange):
            return (NANOS_PER_FRAGMENT + self._exchange(rel, rows)) * 1e-9
        return self._work(rel, rows, tasks) / tasks * 1e-9

    def _exchange(self, exchange: physical.Exchange, rows: float) -> float:
        moving = rows * row_bytes(exchange) * MOVE_BYTE
        match exchange:
            case physical.HashToRandomExchange():
                return (2 * moving + rows * ROUTE) / self._partitions
            case physical.SingleMergeExchange():
                return moving + rows * COMPARE * math.log2(self._partitions + 1)
        return moving

    def _work(self, rel: Rel, rows: float, tasks: int) -> float:
        """The nanoseconds that all tasks together spend."""
        taken = self._rows(rel.inputs[0]) if rel.inputs else rows
        match rel:
            case physical.ScanPrel():
                return rows * len(rel.outputs) * SCAN_COLUMN
            case physical.FilterPrel():
                return taken * len(rel.conjuncts) * EXPRESSION
            case physical.ProjectPrel():
                return rows * len(rel.defines) * EXPRESSION
            case physical.AggPrel():
                per_row = len(rel.keys) * GROUP_KEY + len(rel.calls) * ACCUMULATE
                return taken * per_row + rows * NEW_GROUP
            case physical.JoinPrel():
                held = self._rows(rel.build)
                copies = 1 if rel.build.traits.distribution.is_partitioned else tasks
                building = held * copies * (BUILD + row_bytes(rel.build) / 4 * BUILD_COLUMN)
                hashes = isinstance(rel, physical.HashJoinPrel)
                return building + taken * (PROBE if hashes else held * PAIR) + rows * JOIN_OUTPUT
            case physical.TopNPrel():
                return taken * COMPARE
            case physical.SortPrel():
                return taken * COMPARE * (1 + math.log2(taken + 1))
        return 0.0


def row_bytes(rel: Rel) -> int:
    return sum(_STRING_BYTES if column.type.is_bytes else _NUMBER_BYTES for column in rel.columns)
