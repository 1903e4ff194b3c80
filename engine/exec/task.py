"""A task: one fragment on one share of the rows. It is plain data, and can be run again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.exchange.block import Block
from engine.plan.fragment import Fragment
from engine.plan.table import Split
from engine.settings.definition import Settings


@dataclass(frozen=True)
class Task:
    fragment: Fragment
    partition: int
    splits: Mapping[str, list[Split]]
    """What each scan reads, by its label."""
    settings: Settings
    cuts: Mapping[int, list[tuple[float, float]]] = field(default_factory=dict)
    """Where it takes only part of a sender's blocks: the fractions of each between which."""
    boundaries: Block | None = None
    """Where it sends by range: the keys that part the receivers."""


class Port(NamedTuple):
    """One input of a task: the rows that a fragment sends it, or the keys of a runtime filter."""

    fragment: int
    filter: int | None = None


type Inputs[B] = Mapping[Port, Iterable[B]]
