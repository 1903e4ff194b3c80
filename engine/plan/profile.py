"""What happened while a query ran."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class StepProfile:
    """One operator in one task. Its time leaves out its inputs' time."""

    rows: int = 0
    bytes: int = 0
    """The size of the columns that it had fetched when it passed its rows on."""
    seconds: float = 0.0
    counters: dict[str, int] = field(default_factory=dict)

    def count(self, name: str, amount: int = 1) -> None:
        self.counters[name] = self.counters.get(name, 0) + amount


@dataclass
class TaskProfile:
    fragment: int
    partition: int
    worker: int | None = None
    """None for the driver."""
    started: float = 0.0
    finished: float = 0.0
    """Seconds since the epoch."""
    steps: dict[str, StepProfile] = field(default_factory=dict)
    """By label. The sender is operator 00 of its fragment."""
    rows_sent: list[int] = field(default_factory=list)
    bytes_sent: list[int] = field(default_factory=list)
    """To each receiver; a broadcast has one entry for all."""


@dataclass
class QueryProfile:
    tasks: list[TaskProfile] = field(default_factory=list)

    def total(self, label: str) -> StepProfile:
        """One operator, summed over its tasks."""
        total = StepProfile()
        for step in (task.steps[label] for task in self.tasks if label in task.steps):
            total.rows += step.rows
            total.bytes += step.bytes
            total.seconds += step.seconds
            for name, amount in step.counters.items():
                total.count(name, amount)
        return total
