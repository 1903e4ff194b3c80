"""Build a task's operators, and drive batches through them."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.exchange.block import Block
from engine.exchange.receiver import receive
from engine.exec.memory import MemoryBudget, Reservation
from engine.exec.operators.aggregate import AggregateOp
from engine.exec.operators.base import Held, Operator
from engine.exec.operators.join import JoinOp
from engine.exec.operators.rowwise import FilterOp, LimitOp, ProjectOp
from engine.exec.operators.scan import RuntimeFilter, ScanOp
from engine.exec.operators.sort import SortOp, TopNOp
from engine.exec.task import Inputs, Port, Task
from engine.plan import physical
from engine.plan.explain import operator_name
from engine.plan.fragment import FilterKey, Step
from engine.plan.profile import StepProfile, TaskProfile
from engine.plan.rel import Rel
from engine.settings import COLUMN_CACHE


class Pipeline:
    """One run of a task. Nothing happens until its batches are asked for."""

    def __init__(self, task: Task, inputs: Inputs[Block], budget: MemoryBudget) -> None:
        self.task, self.inputs, self.budget = task, inputs, budget
        self.profile = TaskProfile(task.fragment.id, task.partition, started=time.time())
        self.filters: dict[int, RuntimeFilter] = {}
        self._reservations: dict[str, Reservation] = {}
        self._accounted = 0.0

    def run(self, step: Step) -> Iterator[Batch]:
        """The step's output, without empty batches."""
        try:
            yield from self.measured(step.label, produce(step.node, step, self))
        finally:
            if memory := self._reservations.pop(step.label, None):
                self.profile.steps[step.label].count("peak bytes", memory.peak)
                memory.shrink(memory.size)
            self.profile.finished = time.time()

    def drive(self, operator: Operator, input: Step) -> Iterator[Batch]:
        if not operator.done:
            for batch in self.run(input):
                yield from operator.push(batch)
                if operator.done:
                    break
        yield from operator.finish()

    def memory(self, step: Step) -> Reservation:
        if step.label not in self._reservations:
            self._reservations[step.label] = Reservation(self.budget, operator_name(step.node))
        return self._reservations[step.label]

    def runtime_filter(self, key: FilterKey) -> RuntimeFilter:
        if key.filter not in self.filters:
            blocks = self.inputs[Port(self.task.fragment.awaits[key.filter], key.filter)]
            keys = [batch[key.column] for block in blocks for batch in block.batches([key.column])]
            self.filters[key.filter] = RuntimeFilter(concat(key.column.type, keys))
        return self.filters[key.filter]

    def measured(self, label: str, batches: Iterator[Batch]) -> Iterator[Batch]:
        profile = self.profile.steps.setdefault(label, StepProfile())
        while True:
            started, accounted = time.perf_counter(), self._accounted
            batch = next(batches, None)
            own = time.perf_counter() - started - (self._accounted - accounted)
            profile.seconds += own
            self._accounted += own
            if batch is None:
                return
            if batch.rows:
                profile.rows += batch.rows
                profile.bytes += batch.nbytes
                yield batch


@functools.singledispatch
def produce(node: Rel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    """The batches of one step. Each kind of node registers how it makes them."""
    raise AssertionError(f"{operator_name(node)} has no operator")


@produce.register
def _(node: physical.ScanPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    filters = [(key.column, pipeline.runtime_filter(key)) for key in step.tests]
    cache = pipeline.budget if pipeline.task.settings[COLUMN_CACHE] else None
    scan = ScanOp(node, filters, cache, pipeline.profile.steps[step.label])
    for split in pipeline.task.splits[step.label]:
        yield from scan.read(split)


@produce.register
def _(node: physical.ValuesPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    vectors = (
        concat(column.type, [row[place].vector for row in node.rows])
        for place, column in enumerate(node.outputs)
    )
    yield Batch.of(len(node.rows), node.outputs, vectors)


@produce.register
def _(node: physical.Exchange, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    assert step.sender is not None
    return receive(node, pipeline.inputs[Port(step.sender)])


@produce.register
def _(node: physical.FilterPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(FilterOp(node), *step.inputs)


@produce.register
def _(node: physical.ProjectPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(ProjectOp(node), *step.inputs)


@produce.register
def _(node: physical.LimitPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(LimitOp(node), *step.inputs)


@produce.register
def _(node: physical.AggPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(AggregateOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.SortPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(SortOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.TopNPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(TopNOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.JoinPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    probe, build = step.inputs
    held = Held(node.build.columns, pipeline.memory(step))
    for batch in pipeline.run(build):
        held.add(batch)
    rows = held.drain_as_one()
    join = JoinOp(node, rows, pipeline.memory(step))
    for key in step.supplies:
        pipeline.filters[key.filter] = RuntimeFilter(rows[key.column], join.index_of(key.column))
    yield from pipeline.drive(join, probe)


@produce.register
def _(node: physical.UnionAllPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    for branch, sources in zip(step.inputs, node.sources, strict=True):
        for batch in pipeline.run(branch):
            yield batch.renamed(zip(node.outputs, sources, strict=True))


@produce.register
def _(node: physical.ScreenPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.run(*step.inputs)
