"""A worker runs tasks. Its only state is its memory budget, with the cache in it."""

from __future__ import annotations

import time

import engine.exec.steps  # noqa: F401
from engine.exchange.block import Block
from engine.exchange.sender import block_count, send
from engine.exec.memory import MemoryBudget
from engine.exec.pipeline import Pipeline
from engine.exec.task import Inputs, Task
from engine.exec.trait_check import checking_traits
from engine.plan.fragment import Fragment
from engine.plan.profile import StepProfile, TaskProfile


class Worker:
    def __init__(self, memory_limit: int) -> None:
        self.budget = MemoryBudget(memory_limit)

    def run(self, task: Task, inputs: Inputs[Block]) -> tuple[TaskProfile, list[Block]]:
        """The task's profile, and its `output_count` blocks. If it fails, there are none."""
        fragment, started = task.fragment, time.perf_counter()
        pipeline = Pipeline(task, inputs, self.budget)
        blocks = send(fragment, checking_traits(task, pipeline.run(fragment.root)))

        profile, sent = pipeline.profile, blocks[: block_count(fragment)]
        profile.rows_sent = [block.rows for block in sent]
        profile.bytes_sent = [block.nbytes for block in sent]
        seconds = time.perf_counter() - started - sum(s.seconds for s in profile.steps.values())
        sender = StepProfile(sum(profile.rows_sent), sum(profile.bytes_sent), seconds)
        profile.steps[f"{fragment.id:02}-00"] = sender
        profile.finished = time.time()
        return profile, blocks


def output_count(fragment: Fragment) -> int:
    return block_count(fragment) + len(fragment.supplies)
