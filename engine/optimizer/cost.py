"""The price of a physical node, in estimated seconds."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from engine.optimizer.estimate import Estimator
from engine.optimizer.volcano.memo import RelSet
from engine.plan import physical
from engine.plan.expr import Column
from engine.plan.rel import Rel
from engine.plan.traits import Distribution
from engine.settings.planner import BROADCAST_FACTOR

# Nanoseconds for one row, unless named otherwise. benchmarks/calibrate.py checks them.
SCAN_COLUMN = 0.2
EXPRESSION = 0.7
PROBE = 2.0
BUILD = 6.0
BUILD_BYTE = 0.4
JOIN_OUTPUT = 2.0
PAIR = 4.0
GROUP_KEY_BYTE = 0.5
NEW_GROUP = 8.0
ACCUMULATE = 1.0
COMPARE = 1.5
SORT_LEVEL = 1.0
SORT_BYTE = 1.5
ROUTE = 3.0
ROUTE_KEY_BYTE = 0.25
MOVE_BYTE = 0.5
MERGE = 20.0
MERGE_BYTE = 1.0
UNKNOWN_OPERATOR = 5.0
NANOS_PER_OPERATOR = 1e4
NANOS_PER_FRAGMENT = 1e6

# There may be far more rows than estimated. So in a near tie, a partial aggregation or a TopN on
# each task beats sending all rows to one.
_NANOS_OF_DOUBT = 3 * NANOS_PER_OPERATOR
# A table of this many keys has outgrown the processor's cache, and each key costs so much more.
_UNCACHED_KEYS = 200_000
_UNCACHED_FACTOR = 2.5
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
    """A node takes as long as its busiest task."""

    def __init__(self, estimator: Estimator, work: Callable[[Rel, Load], float]) -> None:
        self._estimator, self._work = estimator, work
        self._speedup = functools.cache(self._speedup_of)

    def __call__(self, rel: Rel, set: RelSet) -> float:
        estimator, distribution = self._estimator, rel.traits.distribution
        given = estimator.rows(set.original)
        taken = estimator.rows(rel.inputs[0]) if rel.inputs else given
        tasks = estimator.partitions if distribution.is_partitioned else 1
        nanos = self._work(rel, Load(taken, given, tasks, estimator)) / self._speedup(distribution)
        nanos += NANOS_PER_FRAGMENT if isinstance(rel, physical.Exchange) else NANOS_PER_OPERATOR
        if isinstance(rel, physical.BroadcastExchange):
            nanos *= estimator.settings[BROADCAST_FACTOR]
        if isinstance(rel, physical.UnionExchange) and set.original.traits.convention.is_abstract:
            nanos += _NANOS_OF_DOUBT
        return nanos * 1e-9

    def _speedup_of(self, distribution: Distribution) -> float:
        """The fewer values the hashed keys have, the more unevenly they fall on the tasks."""
        tasks = self._estimator.partitions if distribution.is_partitioned else 1
        if not distribution.keys:
            return tasks
        values = max(self._estimator.combinations(distribution.keys), 1)
        return tasks * values / (tasks + values - 1)


def bytes_of(columns: Iterable[Column]) -> int:
    return sum([_STRING_BYTES if column.type.is_bytes else _NUMBER_BYTES for column in columns])


def building(rows: float, row_bytes: float) -> float:
    """Holding rows, and indexing them by their keys."""
    return rows * (BUILD * _cache_penalty(rows) + row_bytes * BUILD_BYTE)


def shuffling(rows: float, row_bytes: float) -> float:
    return rows * (ROUTE + 2 * row_bytes * MOVE_BYTE)


def _cache_penalty(keys: float) -> float:
    return 1 + (_UNCACHED_FACTOR - 1) * min(keys / _UNCACHED_KEYS, 1)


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
    # Sorted input saves StreamAgg nothing but memory: it numbers the keys in the same way.
    per_row = bytes_of(aggregate.keys) * GROUP_KEY_BYTE + len(aggregate.calls) * ACCUMULATE
    is_local = any(map(load.estimator.is_clustered, aggregate.keys))
    in_runs = is_local and aggregate.phase is physical.Phase.PARTIAL
    return (load.taken * per_row + load.given * NEW_GROUP) * _cache_penalty(
        0 if in_runs else load.given
    )


@work_of.register
def _(first: physical.FirstDistinctPrel, load: Load) -> float:
    share_read = min(first.count / load.estimator.groups(load.taken, first.keys), 1)
    return load.taken * share_read * bytes_of(first.keys) * GROUP_KEY_BYTE


@work_of.register
def _(join: physical.JoinPrel, load: Load) -> float:
    held = load.estimator.rows(join.build)
    copies = 1 if join.build.traits.distribution.is_partitioned else load.tasks
    if isinstance(join, physical.NestedLoopJoinPrel):
        probing = held * PAIR
    else:
        probing = PROBE * max(len(join.keys), 1) + COMPARE * isinstance(
            join, physical.MergeJoinPrel
        )
    holding = copies * building(held, bytes_of(join.build.columns))
    return holding + load.taken * probing + load.given * JOIN_OUTPUT


@work_of.register
def _(sort: physical.SortPrel, load: Load) -> float:
    ordering = COMPARE + SORT_LEVEL * math.log2(load.taken + 1)
    return load.taken * (ordering + bytes_of(sort.columns) * SORT_BYTE)


@work_of.register
def _(top: physical.TopNPrel, load: Load) -> float:
    return load.taken * COMPARE


@work_of.register
def _(exchange: physical.Exchange, load: Load) -> float:
    _, distribution, collation, _ = exchange.traits
    row_bytes = bytes_of(exchange.columns)
    if distribution.is_partitioned:
        hashing = load.given * bytes_of(distribution.keys) * ROUTE_KEY_BYTE
        work = shuffling(load.given, row_bytes) + hashing
    else:
        work = load.given * row_bytes * MOVE_BYTE
    merging = MERGE + row_bytes * MERGE_BYTE + COMPARE * math.log2(load.estimator.partitions + 1)
    return work + bool(collation) * load.given * merging
