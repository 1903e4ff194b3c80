"""Operators that hold nothing back."""

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.exec.operators.base import Operator
from engine.functions.evaluate import Evaluator, select
from engine.plan.expr import Column
from engine.plan.physical import FilterPrel, LimitPrel, ProjectPrel


class FilterOp(Operator):
    def __init__(self, node: FilterPrel) -> None:
        self._conjuncts = node.conjuncts

    def push(self, batch: Batch) -> Iterator[Batch]:
        yield select(batch, self._conjuncts)


class ProjectOp(Operator):
    """A column that only passes through is not fetched."""

    def __init__(self, node: ProjectPrel) -> None:
        self._passed = [(column, expr) for column, expr in node.items if isinstance(expr, Column)]
        self._computed = [item for item in node.items if not isinstance(item[1], Column)]

    def push(self, batch: Batch) -> Iterator[Batch]:
        evaluate = Evaluator(batch)
        computed = Batch(batch.rows, {column: evaluate(expr) for column, expr in self._computed})
        yield batch.renamed(self._passed).beside(computed)


class LimitOp(Operator):
    """Skip `offset` rows, and pass on the next `fetch`."""

    def __init__(self, node: LimitPrel) -> None:
        self._seen, self._start = 0, node.offset
        self._stop = None if node.fetch is None else node.offset + node.fetch

    @property
    def done(self) -> bool:
        return self._stop is not None and self._seen >= self._stop

    def push(self, batch: Batch) -> Iterator[Batch]:
        start = max(self._start - self._seen, 0)
        stop = batch.rows if self._stop is None else self._stop - self._seen
        self._seen += batch.rows
        yield batch.slice(min(start, batch.rows), min(stop, batch.rows))
