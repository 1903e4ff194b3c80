"""Run a query's fragments in dependency order. The driver passes handles, and never rows."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures

from engine.columns.batch import Batch
from engine.exchange.block import Block
from engine.exchange.sender import block_count, block_for
from engine.exec.memory import MemoryBudget
from engine.exec.pipeline import Pipeline
from engine.exec.placement import tasks_of
from engine.exec.pool import Attempt, Handle, Pool
from engine.exec.task import Port, Task
from engine.plan.fragment import Fragment
from engine.plan.profile import QueryProfile
from engine.settings.definition import Settings

_WAVES_AHEAD = 2


class _Stage:
    """A fragment's tasks, on their way from waiting to finished."""

    def __init__(self, fragment: Fragment, settings: Settings) -> None:
        self.fragment = fragment
        self.waiting = deque(tasks_of(fragment, settings))
        self.task_count = len(self.waiting)
        self.ports = [Port(sender) for sender in fragment.senders]
        self.ports += [Port(source, filter) for filter, source in fragment.awaits.items()]
        self.outputs: dict[int, dict[int, Handle]] = {}
        """For each finished task, those of its blocks that nobody has taken yet."""
        self.allowance = self.task_count
        """How many of the tasks may have started."""
        self.readers = 0
        """How many receivers still need the rows. A shared subplan has several."""

    @property
    def finished(self) -> bool:
        return len(self.outputs) == self.task_count

    def output_for(self, port: Port, receiver: int) -> int:
        if port.filter is None:
            return block_for(self.fragment, receiver)
        filters = [key.filter for key in self.fragment.supplies]
        return block_count(self.fragment) + filters.index(port.filter)


class _Replayed:
    """Blocks that each receiver of a shared subplan reads from the start."""

    def __init__(self, blocks: Callable[[], Iterator[Block]]) -> None:
        self._blocks = blocks

    def __iter__(self) -> Iterator[Block]:
        return self._blocks()


class Execution:
    """One run of a plan. Fragment 0 runs here, and asking for its batches drives the rest."""

    def __init__(
        self, fragments: list[Fragment], settings: Settings, pool: Pool, budget: MemoryBudget
    ) -> None:
        self.profile = QueryProfile()
        self._pool, self._budget = pool, budget
        self._stages = [_Stage(fragment, settings) for fragment in fragments]
        for sender in (id for fragment in fragments for id in fragment.senders):
            self._stages[sender].readers += 1
        self._running: dict[futures.Future[object], tuple[Task, Attempt]] = {}

    def batches(self) -> Iterator[Batch]:
        root = self._stages[0]
        for sender in (self._stages[id] for id in root.fragment.senders):
            if not sender.fragment.supplies and sender.readers == 1:
                sender.allowance = _WAVES_AHEAD * sender.fragment.width
        inputs = {port: _Replayed(functools.partial(self._stream, port)) for port in root.ports}
        pipeline = Pipeline(root.waiting[0], inputs, self._budget)
        self.profile.tasks.append(pipeline.profile)
        try:
            self._launch()
            yield from pipeline.run(root.fragment.root)
        finally:
            for _, attempt in self._running.values():
                self._pool.cancel(attempt)
            self._running.clear()
            self._stages.clear()

    def _stream(self, port: Port) -> Iterator[Block]:
        stage = self._stages[port.fragment]
        for partition in range(stage.task_count):
            stage.allowance += 1
            self._launch()
            while partition not in stage.outputs:
                self._collect()
                self._launch()
            outputs, output = stage.outputs[partition], stage.output_for(port, 0)
            yield self._pool.fetch(outputs[output] if stage.readers > 1 else outputs.pop(output))

    def _launch(self) -> None:
        for stage in reversed(self._stages[1:]):
            if not stage.waiting or not all(self._stages[p.fragment].finished for p in stage.ports):
                continue
            while stage.waiting and stage.waiting[0].partition < stage.allowance:
                task = stage.waiting.popleft()
                inputs = {port: self._handles(port, task.partition) for port in stage.ports}
                attempt = self._pool.submit(self._worker_for(task), task, inputs)
                self._running[attempt.done] = task, attempt  # type: ignore[index]
            if not stage.waiting:
                self._free_rows_sent_to(stage)

    def _collect(self) -> None:
        done, _ = futures.wait(self._running, return_when=futures.FIRST_COMPLETED)
        for future in done:
            task, attempt = self._running.pop(future)
            profile = self._pool.outcome(attempt)
            profile.worker = self._worker_for(task)
            self.profile.tasks.append(profile)
            self._stages[task.fragment.id].outputs[task.partition] = dict(
                enumerate(attempt.outputs)
            )

    def _worker_for(self, task: Task) -> int:
        return task.partition % task.fragment.width % self._pool.size

    def _handles(self, port: Port, receiver: int) -> list[Handle]:
        stage = self._stages[port.fragment]
        output = stage.output_for(port, receiver)
        return [stage.outputs[partition][output] for partition in range(stage.task_count)]

    def _free_rows_sent_to(self, stage: _Stage) -> None:
        for sender in (self._stages[id] for id in stage.fragment.senders):
            sender.readers -= 1
            for outputs in () if sender.readers else sender.outputs.values():
                for output in range(block_count(sender.fragment)):
                    del outputs[output]
