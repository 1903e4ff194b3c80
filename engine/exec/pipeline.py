"""Drive batches through a task's steps, and measure each."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.exchange.block import Block
from engine.exec.memory import MemoryBudget, Reservation
from engine.exec.operators.base import Operator
from engine.exec.operators.scan import RuntimeFilter
from engine.exec.task import Inputs, Port, Task
from engine.plan.explain import operator_name
from engine.plan.fragment import FilterKey, Step
from engine.plan.profile import StepProfile, TaskProfile
from engine.plan.rel import Rel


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
