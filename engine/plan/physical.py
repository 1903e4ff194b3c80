"""Executable plan nodes, under Drill's names. Each derives its traits from its inputs'."""

import enum
from typing import NamedTuple

from engine.plan import logical
from engine.plan.expr import Column, Expr
from engine.plan.logical import JoinKind, Mark
from engine.plan.node import derived, node
from engine.plan.rel import Rel
from engine.plan.traits import (
    BROADCAST,
    RANDOM,
    SINGLETON,
    Collation,
    Distribution,
    Traits,
    hashed,
    physical,
)


class Prel(Rel):
    """A physical relation. Unless it says otherwise, rows stay where they are, in their order."""

    @derived
    def traits(self) -> Traits:
        return self.inputs[0].traits


@node
class ScanPrel(Prel, logical.Scan):
    distribution: Distribution

    @derived
    def traits(self) -> Traits:
        return physical(self.distribution)


@node
class ValuesPrel(Prel, logical.Values):
    @derived
    def traits(self) -> Traits:
        return physical(SINGLETON)


@node
class DirectScanPrel(ValuesPrel):
    """The one row of an aggregation that a table's metadata answers."""


@node
class FilterPrel(Prel, logical.Filter):
    pass


@node
class ProjectPrel(Prel, logical.Project):
    @derived
    def traits(self) -> Traits:
        kept = {expr: column for column, expr in self.items if isinstance(expr, Column)}
        return self.input.traits.through(
            kept | {key: key for key in kept if key in self.column_set}
        )


class Phase(enum.Enum):
    """Drill's names for the steps of an aggregation."""

    ONLY = "1of1"
    PARTIAL = "1of2"
    """It may emit a group more than once."""
    FINAL = "2of2"


@node
class AggPrel(Prel, logical.Aggregate):
    phase: Phase = Phase.ONLY

    @derived
    def traits(self) -> Traits:
        return physical(self.input.traits.distribution.through({key: key for key in self.keys}))


@node
class HashAggPrel(AggPrel):
    pass


@node
class StreamAggPrel(AggPrel):
    """Its input is sorted by its keys, if it has any."""

    @derived
    def traits(self) -> Traits:
        return self.input.traits.through({key: key for key in self.keys})


@node
class FirstDistinctPrel(Prel):
    """The first `count` different values of `keys` in each task. It reads no further."""

    input: Rel
    keys: tuple[Column, ...]
    count: int

    @derived
    def columns(self) -> tuple[Column, ...]:
        return self.keys

    @derived
    def traits(self) -> Traits:
        return physical(self.input.traits.distribution.through({key: key for key in self.keys}))


class JoinKey(NamedTuple):
    probe: Column
    build: Column
    nulls_equal: bool = False


@node
class JoinPrel(Prel):
    """Holds `build` in memory and streams `probe` past it.

    `kind` speaks of the left and the right input. The left one probes, unless `swapped`.
    """

    arity = 2
    probe: Rel
    build: Rel
    kind: JoinKind
    swapped: bool
    keys: tuple[JoinKey, ...]
    residual: tuple[Expr, ...]
    mark: Mark | None = None

    @derived
    def columns(self) -> tuple[Column, ...]:
        left, right = (self.build, self.probe) if self.swapped else (self.probe, self.build)
        return left.columns + (right.columns if self.kind.emits_pairs else self.defines)

    @property
    def defines(self) -> tuple[Column, ...]:
        return (self.mark.output,) if self.mark else ()

    @property
    def keeps_unmatched_probe(self) -> bool:
        return self.kind.keeps_unmatched_right if self.swapped else self.kind.keeps_unmatched_left

    @derived
    def traits(self) -> Traits:
        return physical(self.distribution)

    @property
    def distribution(self) -> Distribution:
        left, right = (self.build, self.probe) if self.swapped else (self.probe, self.build)
        # A row padded with NULLs is not where the hash of those NULLs would put it.
        if self.kind is JoinKind.FULL:
            return self.probe.traits.distribution.through({})
        if self.kind is JoinKind.INNER:
            return self.probe.traits.distribution
        return (right if self.kind is JoinKind.RIGHT else left).traits.distribution


@node
class HashJoinPrel(JoinPrel):
    pass


@node
class NestedLoopJoinPrel(JoinPrel):
    """A join without keys, which tests every pair of rows."""


@node
class CorrelatePrel(NestedLoopJoinPrel):
    """Filters the build rows for each probe row, though for many of those at once."""


@node
class MergeJoinPrel(JoinPrel):
    """Both inputs are sorted by the keys, and only rows near the current key are held."""

    @derived
    def traits(self) -> Traits:
        keeps_order = self.kind in (JoinKind.INNER, JoinKind.SEMI, JoinKind.ANTI)
        return physical(self.distribution, self.probe.traits.collation if keeps_order else ())


@node
class SortPrel(Prel):
    input: Rel
    order: Collation

    @derived
    def traits(self) -> Traits:
        return physical(self.input.traits.distribution, self.order)


@node
class TopNPrel(SortPrel):
    """The first `count` rows of each task, in order."""

    count: int


@node
class LimitPrel(Prel):
    input: Rel
    offset: int
    fetch: int | None


@node
class UnionAllPrel(Prel, logical.UnionAll):
    @derived
    def traits(self) -> Traits:
        return physical(self.branches[0].traits.distribution.through({}))


@node
class ScreenPrel(Prel, logical.Screen):
    pass


@node
class Exchange(Prel):
    """Moves rows between tasks. A plan is cut into fragments here."""

    input: Rel


@node
class UnionExchange(Exchange):
    """Every row goes to the one receiver."""

    @derived
    def traits(self) -> Traits:
        return physical(SINGLETON)


@node
class SingleMergeExchange(Exchange):
    """The one receiver merges the senders' sorted rows."""

    order: Collation

    @derived
    def traits(self) -> Traits:
        return physical(SINGLETON, self.order)


@node
class HashToRandomExchange(Exchange):
    """Each row goes to the receiver that the hash of its keys picks."""

    keys: tuple[Column, ...]

    @derived
    def traits(self) -> Traits:
        return physical(hashed(self.keys))


@node
class HashToMergeExchange(HashToRandomExchange):
    """Each receiver also merges the senders' sorted rows."""

    order: Collation

    @derived
    def traits(self) -> Traits:
        return physical(hashed(self.keys), self.order)


@node
class RoundRobinExchange(Exchange):
    """Each receiver gets an equal share of the rows."""

    @derived
    def traits(self) -> Traits:
        return physical(RANDOM)


@node
class BroadcastExchange(Exchange):
    """Every row goes to every receiver."""

    @derived
    def traits(self) -> Traits:
        return physical(BROADCAST)
