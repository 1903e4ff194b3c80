"""A worker runs tasks. Its only state is its memory budget, with the cache in it."""

import time
from collections.abc import Callable

import engine.exec.steps  # noqa: F401
from engine.columns.batch import coalesce
from engine.exchange.block import Block, Store
from engine.exchange.sender import Sender, block_count
from engine.exec.memory import MemoryBudget
from engine.exec.pipeline import Pipeline
from engine.exec.spill import SpillFile
from engine.exec.task import Inputs, Task
from engine.exec.trait_check import checking_traits
from engine.plan.profile import StepProfile, TaskProfile, fragment_label

_OUTPUT_SHARE = 8
_MOST_OUTPUT_BYTES = 256 << 20


class Worker:
    def __init__(self, memory_limit: int, store: Store | None = None) -> None:
        """Output that there is no room for goes to `store` or, without one, to disk."""
        self.budget, self._store = MemoryBudget(memory_limit), store

    def run(
        self, task: Task, inputs: Inputs[Block], checkpoint: Callable[[], None] = lambda: None
    ) -> tuple[TaskProfile, list[Block]]:
        """The task's profile, and its `output_count` blocks. If it fails, there are none."""
        fragment, started = task.fragment, time.perf_counter()
        pipeline = Pipeline(task, inputs, self.budget, checkpoint)
        try:
            blocks = self._send(pipeline)
        finally:
            pipeline.close()

        profile, sent = pipeline.profile, blocks[: block_count(fragment)]
        profile.rows_sent = [block.rows for block in sent]
        profile.bytes_sent = [block.nbytes for block in sent]
        profile.stowed = any(block.stowed for block in blocks)
        seconds = time.perf_counter() - started - sum(s.seconds for s in profile.steps.values())
        sender = profile.steps.setdefault(fragment_label(fragment.id), StepProfile())
        sender.rows, sender.bytes = sum(profile.rows_sent), sum(profile.bytes_sent)
        sender.seconds = seconds
        profile.finished = time.time()
        return profile, blocks

    def _send(self, pipeline: Pipeline) -> list[Block]:
        task, fragment = pipeline.task, pipeline.task.fragment
        assert fragment.exchange is not None
        sender = Sender(fragment, task.boundaries)
        memory = pipeline.reservation(fragment_label(fragment.id), "an exchange")
        store = self._store or SpillFile(memory)
        room = min(self.budget.limit // _OUTPUT_SHARE, _MOST_OUTPUT_BYTES)
        batches = checking_traits(task, pipeline.run(fragment.root))
        for batch in coalesce(batches, fragment.exchange.columns):
            memory.overdraw(sender.push(batch))
            if memory.size > room:
                for block in sender.outputs:
                    block.stow(store)
                memory.shrink(memory.size)
        return sender.outputs
