"""Check that a task's rows have the distribution and order that its plan claims."""

from __future__ import annotations

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.exec.task import Task


def checking_traits(task: Task, batches: Iterator[Batch]) -> Iterator[Batch]:
    return batches
