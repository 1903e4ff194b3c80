"""The driver's record of fragments and tasks: what each reads, and where its output is."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.exchange.sender import block_count
from engine.exec.pool import Handle
from engine.exec.task import Port, Task
from engine.plan.fragment import Fragment
from engine.plan.profile import TaskProfile


@dataclass(eq=False)
class Job:
    """A task and its lineage, from which it can run again."""

    task: Task
    sources: dict[Port, list[Source]]
    home: int = 0
    """The worker that it prefers."""
    pinned: bool = False
    """Whether a second run might give readers other rows, so that the first must be kept safe."""
    wanted: bool = False
    """Whether it is waiting or running."""
    losses: int = 0
    profile: TaskProfile | None = None
    """That of its first success."""
    outputs: list[Handle] | None = None
    origin: tuple[Any, bool] | None = None
    """Where the outputs were made, and whether any were stowed; None if they cannot be lost."""

    @property
    def producers(self) -> Iterator[Job]:
        return (source.job for sources in self.sources.values() for source in sources)


class Source(NamedTuple):
    """One output of a finished job, or the part of its rows between two fractions."""

    job: Job
    output: int
    start: float = 0.0
    stop: float = 1.0

    @property
    def rows(self) -> float:
        assert self.job.profile is not None
        return self.job.profile.rows_sent[self.output] * (self.stop - self.start)

    @property
    def is_whole(self) -> bool:
        return self.stop - self.start == 1


class Feed(enum.Enum):
    """How a stage's tasks share a sender's blocks, where that is not as the plan says."""

    COPIED = "every task reads every block"
    ALIGNED = "each task reads the sender of its own number"


@dataclass(eq=False)
class Stage:
    fragment: Fragment
    feeds: dict[int, Feed] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    """Made when the inputs have been measured."""
    finished: bool = False
    """Whether each job has succeeded once."""

    def __post_init__(self) -> None:
        self.become(self.fragment)

    def become(self, fragment: Fragment) -> None:
        self.fragment, self.senders = fragment, fragment.senders
        self.ports = [Port(sender) for sender in dict.fromkeys(self.senders)]
        self.ports += [Port(source, filter) for filter, source in fragment.awaits.items()]
        self.needs = {port.fragment for port in self.ports}

    @property
    def is_idle(self) -> bool:
        return self.finished and not any(job.wanted for job in self.jobs)

    @property
    def rows(self) -> int:
        return sum(sum(job.profile.rows_sent) for job in self.jobs if job.profile)

    @property
    def nbytes(self) -> int:
        return sum(sum(job.profile.bytes_sent) for job in self.jobs if job.profile)

    def output_for(self, port: Port, receiver: int) -> int:
        blocks = block_count(self.fragment)
        if port.filter is None:
            return receiver % blocks
        return blocks + [key.filter for key in self.fragment.supplies].index(port.filter)


def receiver_count(stages: list[Stage], sender: int) -> int:
    """How many steps read a fragment's rows. A shared subplan has several."""
    return sum(stage.senders.count(sender) for stage in stages)
