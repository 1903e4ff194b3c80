"""What happened while a query ran."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SPILLED_BYTES = "spilled bytes"

EventKind = Literal["adaptive", "retry", "straggler"]


def fragment_label(fragment: int) -> str:
    """The label of a fragment's sender."""
    return f"{fragment:02}-00"


@dataclass
class StepProfile:
    """One operator in one task. Its time leaves out its inputs' time."""

    rows: int = 0
    bytes: int = 0
    """The size of the columns that it had fetched when it passed its rows on."""
    seconds: float = 0.0
    counters: dict[str, int] = field(default_factory=dict)
    row_groups: set[tuple[str, int]] = field(default_factory=set)
    """For a scan, the file and number of each row group that gave it rows."""

    def count(self, name: str, amount: int = 1) -> None:
        self.counters[name] = self.counters.get(name, 0) + amount


@dataclass
class TaskProfile:
    fragment: int
    partition: int
    worker: int | None = None
    """None for the driver."""
    node: int = 0
    started: float = 0.0
    finished: float = 0.0
    """Seconds since the epoch."""
    steps: dict[str, StepProfile] = field(default_factory=dict)
    """By label. The sender is operator 00 of its fragment."""
    rows_sent: list[int] = field(default_factory=list)
    bytes_sent: list[int] = field(default_factory=list)
    """To each receiver; a broadcast has one entry for all."""
    rows_received: int = 0
    stowed: bool = False
    """Whether some of its output left the worker's memory early, for want of room."""


@dataclass
class Progress:
    """How far a fragment has come. Its number of tasks can change until the first starts."""

    tasks: int
    finished: int = 0
    running: tuple[int, ...] = ()
    """The worker of each task that has been handed out."""


class Event(NamedTuple):
    """A departure from the plan: a change for a measured size, or a task that ran again."""

    kind: EventKind
    label: str
    """The operator concerned; for a whole task, the sender of its fragment."""
    text: str


@dataclass
class QueryProfile:
    """Another thread may read this while the query runs."""

    tasks: list[TaskProfile] = field(default_factory=list)
    """The first successful run of each task. Some belong to fragments added on the way."""
    progress: dict[int, Progress] = field(default_factory=dict)
    """By fragment. It has the plan's fragments from the start, and no others."""
    events: list[Event] = field(default_factory=list)

    def total(self, label: str) -> StepProfile:
        """One operator, summed over its tasks."""
        total = StepProfile()
        for step in (task.steps[label] for task in self.tasks if label in task.steps):
            total.rows += step.rows
            total.bytes += step.bytes
            total.seconds += step.seconds
            total.row_groups |= step.row_groups
            for name, amount in step.counters.items():
                total.count(name, amount)
        return total
