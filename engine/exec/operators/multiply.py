"""Operators that make several rows of one."""

import functools
from collections.abc import Iterator

import numpy as np

from engine.columns.batch import BATCH_ROWS, Batch
from engine.columns.nested import list_parts
from engine.columns.rows import gather
from engine.columns.vector import Numbers, Vector, constant
from engine.exec.operators.base import Operator
from engine.functions.evaluate import Evaluator
from engine.kernels.jit import Array
from engine.plan.multiply import ExpandPrel, RepeatPrel, UnnestPrel
from engine.types import BIGINT


class RepeatOp(Operator):
    def __init__(self, node: RepeatPrel, task: int, tasks: int) -> None:
        self._node = node
        self._share = (task, tasks) if node.shared else (0, 1)

    def push(self, batch: Batch) -> Iterator[Batch]:
        counts = _or_zero(Evaluator(batch)(self._node.count))
        for rows, numbers in _copies(counts, *self._share):
            numbered = Batch(len(rows), {self._node.number: Numbers(BIGINT, numbers)})
            yield batch.take(rows).beside(numbered)


class UnnestOp(Operator):
    def __init__(self, node: UnnestPrel) -> None:
        self._node = node

    def push(self, batch: Batch) -> Iterator[Batch]:
        lists = [_Lists(vector) for vector in batch.vectors(self._node.lists)]
        for rows, numbers in _copies(functools.reduce(np.maximum, (e.sizes for e in lists))):
            values = [*(each.elements(rows, numbers) for each in lists), Numbers(BIGINT, numbers)]
            yield batch.take(rows).beside(Batch.of(len(rows), self._node.defines, values))


class ExpandOp(Operator):
    def __init__(self, node: ExpandPrel) -> None:
        self._node = node

    def push(self, batch: Batch) -> Iterator[Batch]:
        evaluate = Evaluator(batch)
        for variant in self._node.variants:
            yield batch.beside(Batch.of(batch.rows, self._node.outputs, map(evaluate, variant)))


class _Lists:
    def __init__(self, vector: Vector) -> None:
        self._starts, self._values = list_parts(vector)
        self.sizes = np.diff(self._starts)

    def elements(self, rows: Array, places: Array) -> Vector:
        if not len(self._values):
            return constant(self._values.type, None, len(rows))
        inside = places < gather(self.sizes, rows)
        if inside.all():
            first = int(self._starts[rows[0]] + places[0])
            if self._starts[rows[-1]] + places[-1] - first + 1 == len(rows):
                return self._values.slice(first, first + len(rows))
        positions = (gather(self._starts, rows) + places) * inside
        return self._values.take(positions.astype(np.int32)).masked(inside)


def _or_zero(counts: Vector) -> Array:
    values: Array = np.maximum(counts.values, 0, dtype=np.int64)
    return values if counts.valid is None else values * counts.valid


def _copies(counts: Array, task: int = 0, tasks: int = 1) -> Iterator[tuple[Array, Array]]:
    """A task's share of the copies, a batch at a time: the row of each, and its number."""
    stops = np.cumsum(counts)
    starts, total = stops - counts, int(stops[-1])
    last = total * (task + 1) // tasks
    for start in range(total * task // tasks, last, BATCH_ROWS):
        stop = min(start + BATCH_ROWS, last)
        first, past = np.searchsorted(stops, start, "right"), np.searchsorted(starts, stop)
        sizes = stops[first:past].clip(max=stop) - starts[first:past].clip(start)
        rows = np.repeat(np.arange(first, past, dtype=np.int32), sizes)
        numbers = np.arange(start, stop)
        numbers -= starts[first] if past - first == 1 else gather(starts, rows)
        yield rows, numbers
