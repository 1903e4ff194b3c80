"""Cut a physical plan at its exchanges, into fragments that any worker can run."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.plan.expr import Column
from engine.plan.node import node
from engine.plan.physical import Exchange, Prel, ScanPrel
from engine.plan.rel import Rel
from engine.plan.table import Table
from engine.plan.traits import SINGLETON, Traits


@node
class Stub(Prel):
    """Stands for a node's input, so that a step carries no more of the plan than itself."""

    arity = 0
    outputs: tuple[Column, ...]
    delivered: Traits

    @property
    def defines(self) -> tuple[Column, ...]:
        return self.outputs

    @functools.cached_property
    def traits(self) -> Traits:
        return self.delivered


@dataclass(frozen=True)
class FilterKey:
    """One end of a runtime filter: the column that supplies its keys, or the one it tests."""

    filter: int
    column: Column


@dataclass(eq=False)
class Step:
    """One operator of a fragment. The step of an exchange is its receiver."""

    label: str
    """Drill's `fragment-operator` number."""
    node: Rel
    estimated_rows: float
    inputs: list[Step] = field(default_factory=list)
    sender: int | None = None
    """For a receiver, the fragment that sends to it."""
    supplies: list[FilterKey] = field(default_factory=list)
    tests: list[FilterKey] = field(default_factory=list)

    def walk(self) -> Iterator[Step]:
        yield self
        for input in self.inputs:
            yield from input.walk()

    def __getstate__(self) -> dict[str, Any]:
        # A worker gets its own splits, not the description of the whole table.
        if isinstance(self.node, ScanPrel):
            return vars(self) | {"node": self.node.replace(table=None)}
        return vars(self)


@dataclass(eq=False)
class Fragment:
    """A tree of steps that runs as `width` tasks, each on its own share of the rows."""

    id: int
    root: Step
    width: int
    exchange: Exchange | None
    """Where the rows go. Fragment 0 has none: its rows are the result."""
    receivers: int
    supplies: list[FilterKey] = field(default_factory=list)
    """Runtime filters whose keys the tasks return beside their rows."""
    awaits: dict[int, int] = field(default_factory=dict)
    """For each runtime filter from elsewhere, the fragment that supplies it."""

    @property
    def senders(self) -> list[int]:
        return [step.sender for step in self.root.walk() if step.sender is not None]

    @property
    def tables(self) -> dict[str, Table]:
        """The table of each scan, by the step's label."""
        steps = self.root.walk()
        return {step.label: step.node.table for step in steps if isinstance(step.node, ScanPrel)}


def cut(plan: Rel, estimates: Mapping[Rel, float], partitions: int) -> list[Fragment]:
    """The plan's fragments. They and their steps are numbered as Drill does: breadth first."""
    fragments: list[Fragment] = []
    pending: list[tuple[Rel, Exchange | None, int]] = [(plan, None, 1)]
    for id, (top, exchange, receivers) in enumerate(pending):
        width = 1 if top.traits.distribution == SINGLETON else partitions
        roots: list[Step] = []
        queue = deque([(top, roots)])
        number = 0 if id == 0 else 1
        while queue:
            rel, siblings = queue.popleft()
            stubs = [Stub(input.columns, input.traits) for input in rel.inputs]
            step = Step(f"{id:02}-{number:02}", rel.with_inputs(stubs), estimates[rel])
            siblings.insert(0, step)
            number += 1
            if isinstance(step.node, Exchange):
                step.sender = len(pending)
                pending.append((rel.inputs[0], step.node, width))
            else:
                queue.extend((input, step.inputs) for input in reversed(rel.inputs))
        fragments.append(Fragment(id, roots[0], width, exchange, receivers))
    return fragments


def inputs_across(step: Step, fragments: list[Fragment]) -> list[Step]:
    """A step's inputs, looking through an exchange to the fragment that sends."""
    return step.inputs if step.sender is None else [fragments[step.sender].root]
