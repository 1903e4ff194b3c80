"""Drive batches through a task's steps, and measure each."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator

from engine.columns.batch import Batch, coalesce_tiny
from engine.columns.combine import concat
from engine.exchange.block import Block
from engine.exec.memory import MemoryBudget, Reservation
from engine.exec.operators.base import Operator
from engine.exec.operators.join import INDEX_BYTES_PER_ROW
from engine.exec.operators.rowwise import LimitOp
from engine.exec.operators.scan import RuntimeFilter
from engine.exec.task import Inputs, Port, Task
from engine.plan.explain import operator_name
from engine.plan.fragment import FilterKey, Step
from engine.plan.profile import SPILLED_BYTES, StepProfile, TaskProfile
from engine.plan.rel import Rel
from engine.settings.execution import SPILL_FOLDER


class Pipeline:
    """One run of a task. Nothing happens until its batches are asked for."""

    def __init__(
        self,
        task: Task,
        inputs: Inputs[Block],
        budget: MemoryBudget,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        """`checkpoint` is called between batches, and raises if the task is to stop."""
        self.task, self.inputs, self.budget = task, inputs, budget
        self.checkpoint = checkpoint
        self.profile = TaskProfile(task.fragment.id, task.partition, started=time.time())
        self.filters: dict[int, RuntimeFilter | None] = {}
        """None for a filter whose keys do not fit in memory."""
        self._reservations: dict[str, Reservation] = {}
        self._accounted = 0.0

    def run(self, step: Step) -> Iterator[Batch]:
        """The step's output, without empty batches."""
        try:
            yield from self.measured(step.label, produce(step.node, step, self))
        finally:
            self._release(step.label)
            self.profile.finished = time.time()

    def close(self) -> None:
        """Release all memory. After an error, its traceback keeps the steps from doing so."""
        for label in list(self._reservations):
            self._release(label)

    def drive(self, operator: Operator, input: Step) -> Iterator[Batch]:
        if not operator.done:
            batches = self.run(input)
            if not isinstance(operator, LimitOp):
                batches = coalesce_tiny(batches, input.node.columns)
            for batch in batches:
                yield from operator.push(batch)
                if operator.done:
                    break
        yield from operator.finish()

    def memory(self, step: Step) -> Reservation:
        return self.reservation(step.label, operator_name(step.node))

    def reservation(self, label: str, holder: str) -> Reservation:
        if label not in self._reservations:
            folder = self.task.settings[SPILL_FOLDER]
            self._reservations[label] = Reservation(self.budget, holder, folder, self.checkpoint)
        return self._reservations[label]

    def runtime_filter(self, key: FilterKey, scan: Step) -> RuntimeFilter | None:
        if key.filter not in self.filters:
            blocks = list(self.inputs[Port(self.task.fragment.awaits[key.filter], key.filter)])
            size = sum(block.nbytes + INDEX_BYTES_PER_ROW * block.rows for block in blocks)
            if not self.memory(scan).try_grow(size):
                return None
            keys = [batch[key.column] for block in blocks for batch in block.batches([key.column])]
            self.filters[key.filter] = RuntimeFilter(concat(key.column.type, keys))
        return self.filters[key.filter]

    def measured(self, label: str, batches: Iterator[Batch]) -> Iterator[Batch]:
        profile = self.profile.steps.setdefault(label, StepProfile())
        while True:
            self.checkpoint()
            with self.timing(profile):
                batch = next(batches, None)
            if batch is None:
                return
            if batch.rows:
                profile.rows += batch.rows
                profile.bytes += batch.nbytes
                yield batch

    @contextlib.contextmanager
    def timing(self, profile: StepProfile) -> Iterator[None]:
        """Charge a step with the time spent here, less what is charged to others meanwhile."""
        started, accounted = time.perf_counter(), self._accounted
        yield
        own = time.perf_counter() - started - (self._accounted - accounted)
        profile.seconds += own
        self._accounted += own

    def above(self, step: Step) -> Iterator[Step]:
        """The steps that its rows pass, in order."""
        while step in self._readers:
            yield (step := self._readers[step])

    @functools.cached_property
    def _readers(self) -> dict[Step, Step]:
        return {input: step for step in self.task.fragment.root.walk() for input in step.inputs}

    def _release(self, label: str) -> None:
        if memory := self._reservations.pop(label, None):
            profile = self.profile.steps.setdefault(label, StepProfile())
            profile.count("peak bytes", memory.peak)
            if memory.spilled:
                profile.count(SPILLED_BYTES, memory.spilled)
            memory.shrink(memory.size)


@functools.singledispatch
def produce(node: Rel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    """The batches of one step. Each kind of node registers how it makes them."""
    raise AssertionError(f"{operator_name(node)} has no operator")
