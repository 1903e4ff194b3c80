"""Cut a physical plan at its exchanges, into fragments that any worker can run."""

import functools
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.plan.expr import Column
from engine.plan.node import node
from engine.plan.physical import Exchange, Prel, RoundRobinExchange, ScanPrel, UnionExchange
from engine.plan.rel import Defining, Rel
from engine.plan.sharing import (
    RecursiveUnion,
    SharedScanPrel,
    Spool,
    WithPrel,
    WorkTable,
    work_tables_read,
)
from engine.plan.table import Table
from engine.plan.traits import SINGLETON, Traits, physical


@node
class Stub(Prel, Defining):
    """Stands for a node's input, so that a step carries no more of the plan than itself."""

    arity = 0
    outputs: tuple[Column, ...]
    delivered: Traits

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
    shared: bool = False
    """Several receivers read its rows, each under columns of its own."""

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
    return _Cutter(plan, estimates, partitions).fragments()


class _Cutter:
    def __init__(self, plan: Rel, estimates: Mapping[Rel, float], partitions: int) -> None:
        self._estimates, self._partitions = estimates, partitions
        nodes = list(plan.walk())
        self._recurses = any(isinstance(rel, WorkTable) for rel in nodes)
        # In a plan of one task, a share is held in that task's memory.
        spread = any(rel.traits.distribution != SINGLETON for rel in nodes)
        self._shares = {rel.id: rel for rel in nodes if spread and isinstance(rel, WithPrel)}
        self._producers: dict[int, int] = {}
        self._pending: list[tuple[Rel, Exchange | None, int]] = [(plan, None, 1)]

    def fragments(self) -> list[Fragment]:
        fragments = [self._fragment(id, *each) for id, each in enumerate(self._pending)]
        for id in self._producers.values():
            fragments[id].shared = True
        return fragments

    def _fragment(self, id: int, top: Rel, exchange: Exchange | None, receivers: int) -> Fragment:
        width = 1 if top.traits.distribution == SINGLETON else self._partitions
        roots: list[Step] = []
        queue = deque([(top, roots)])
        number = 0 if id == 0 else 1
        while queue:
            rel, siblings = queue.popleft()
            while self._is_skipped(rel):
                rel = rel.inputs[0]
            stubs = [Stub(input.columns, input.traits) for input in rel.inputs]
            step = Step(f"{id:02}-{number:02}", rel.with_inputs(stubs), self._estimates[rel])
            siblings.insert(0, step)
            number += 1
            if isinstance(step.node, Exchange):
                step.sender = len(self._pending)
                self._pending.append((rel.inputs[0], step.node, width))
            elif isinstance(rel, SharedScanPrel) and rel.id in self._shares:
                step.node, step.sender = self._receiver_of_share(rel, width)
            else:
                queue.extend((input, step.inputs) for input in reversed(rel.inputs))
        return Fragment(id, roots[0], width, exchange, receivers)

    def _is_skipped(self, rel: Rel) -> bool:
        if isinstance(rel, WithPrel):
            return rel.id in self._shares
        # A recursion loops within one task, where the rows are together whatever their keys.
        return self._recurses and isinstance(rel, Exchange) and _is_in_a_round(rel)

    def _receiver_of_share(self, scan: SharedScanPrel, width: int) -> tuple[Exchange, int]:
        share = self._shares[scan.id]
        kind = UnionExchange if scan.distribution == SINGLETON else RoundRobinExchange
        if scan.id not in self._producers:
            self._producers[scan.id] = len(self._pending)
            sending = kind(Stub(share.sources, share.producer.traits))
            self._pending.append((share.producer, sending, width))
        read = dict(zip(scan.places, scan.outputs, strict=True))
        sent = zip(share.places, share.sources, strict=True)
        columns = tuple(read.get(place) or source.fresh() for place, source in sent)
        traits = physical(share.producer.traits.distribution.through({}))
        return kind(Stub(columns, traits)), self._producers[scan.id]


def _is_in_a_round(rel: Rel) -> bool:
    def has_spool(rel: Rel) -> bool:
        inputs = () if isinstance(rel, RecursiveUnion) else rel.inputs
        return isinstance(rel, Spool) or any(map(has_spool, inputs))

    return has_spool(rel) or bool(work_tables_read(rel))


def inputs_across(step: Step, fragments: list[Fragment]) -> list[Step]:
    """A step's inputs, looking through an exchange to the fragment that sends."""
    return step.inputs if step.sender is None else [fragments[step.sender].root]
