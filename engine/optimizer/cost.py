"""The price of a physical node, in estimated seconds."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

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
UNKNOWN_OPERATOR = 5.0
NANOS_PER_FRAGMENT = 1e6

_STRING_BYTES = 24
_NUMBER_BYTES = 4


class Load(NamedTuple):
    """What a node has to get through."""

    taken: float
    """The rows of its first input."""
    given: float
    tasks: int
    estimator: Estimator


class CostModel:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def __call__(self, rel: Rel, set: RelSet) -> float:
        estimator = self._estimator
        given = estimator.rows(set.original)
        taken = estimator.rows(rel.inputs[0]) if rel.inputs else given
        tasks = estimator.partitions if rel.traits.distribution.is_partitioned else 1
        nanos = work_of(rel, Load(taken, given, tasks, estimator)) / tasks
        return (nanos + NANOS_PER_FRAGMENT * isinstance(rel, physical.Exchange)) * 1e-9


@functools.singledispatch
def work_of(rel: Rel, load: Load) -> float:
    """The nanoseconds that all of a node's tasks together spend."""
    return max(load.taken, load.given) * UNKNOWN_OPERATOR


@work_of.register
def _(
    rel: physical.ValuesPrel | physical.LimitPrel | physical.UnionAllPrel | physical.ScreenPrel,
    load: Load,
) -> float:
    return 0.0


@work_of.register
def _(scan: physical.ScanPrel, load: Load) -> float:
    return load.given * len(scan.outputs) * SCAN_COLUMN


@work_of.register
def _(filter: physical.FilterPrel, load: Load) -> float:
    return load.taken * len(filter.conjuncts) * EXPRESSION


@work_of.register
def _(project: physical.ProjectPrel, load: Load) -> float:
    return load.given * len(project.defines) * EXPRESSION


@work_of.register
def _(aggregate: physical.AggPrel, load: Load) -> float:
    per_row = len(aggregate.keys) * GROUP_KEY + len(aggregate.calls) * ACCUMULATE
    return load.taken * per_row + load.given * NEW_GROUP


@work_of.register
def _(join: physical.JoinPrel, load: Load) -> float:
    held = load.estimator.rows(join.build)
    copies = 1 if join.build.traits.distribution.is_partitioned else load.tasks
    building = held * copies * (BUILD + row_bytes(join.build) / 4 * BUILD_COLUMN)
    probing = PROBE if isinstance(join, physical.HashJoinPrel) else held * PAIR
    return building + load.taken * probing + load.given * JOIN_OUTPUT


@work_of.register
def _(sort: physical.SortPrel, load: Load) -> float:
    return load.taken * COMPARE * (1 + math.log2(load.taken + 1))


@work_of.register
def _(top: physical.TopNPrel, load: Load) -> float:
    return load.taken * COMPARE


@work_of.register
def _(exchange: physical.Exchange, load: Load) -> float:
    per_row = row_bytes(exchange) * MOVE_BYTE
    if exchange.traits.distribution.is_partitioned:
        per_row = 2 * per_row + ROUTE
    if exchange.traits.collation:
        per_row += COMPARE * math.log2(load.estimator.partitions + 1)
    return load.given * per_row


def row_bytes(rel: Rel) -> int:
    return sum(_STRING_BYTES if column.type.is_bytes else _NUMBER_BYTES for column in rel.columns)
