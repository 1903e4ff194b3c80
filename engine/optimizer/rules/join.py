"""Joins: which side is held in memory, and how matching rows come to be on one task."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from engine.optimizer.context import Search
from engine.optimizer.estimate import equated
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import NOT_DISTINCT, Column, Expr, is_call
from engine.plan.logical import Join
from engine.plan.physical import HashJoinPrel, JoinKey, JoinPrel, NestedLoopJoinPrel
from engine.plan.rel import Rel
from engine.plan.traits import BROADCAST, SINGLETON, Distribution, hashed
from engine.settings.planner import (
    BROADCAST_THRESHOLD,
    ENABLE_BROADCAST_JOIN,
    ENABLE_HASHJOIN,
    ENABLE_HASHJOIN_SWAP,
    ENABLE_NESTEDLOOPJOIN,
)


@dataclass(frozen=True)
class _Sides:
    """A join, with one of its inputs chosen to be built on."""

    join: Join
    probe: Rel
    build: Rel
    swapped: bool
    operator: type[JoinPrel]
    keys: tuple[JoinKey, ...]
    residual: tuple[Expr, ...]

    @property
    def may_copy_build(self) -> bool:
        # No one task can tell whether a build row matched on another.
        kind = self.join.kind
        return not (kind.tracks_left if self.swapped else kind.keeps_unmatched_right)

    def placed(self, search: Search, probe: Distribution, build: Distribution) -> Rel:
        inputs = search.require(self.probe, probe), search.require(self.build, build)
        join = self.join
        return self.operator(*inputs, join.kind, self.swapped, self.keys, self.residual, join.mark)


def can_hash(join: Join) -> bool:
    """Whether the join has an equality to look up: a key, or the comparison of an IN."""
    tests = (*join.conjuncts, join.mark.test) if join.mark and join.mark.test else join.conjuncts
    return any(_key_in(test, join.left, join.right) for test in tests)


@rule(Pattern(Join, where=can_hash), ENABLE_HASHJOIN)
def hash_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """Hash both inputs on the keys, or bring both to one task."""
    small = search.fits_one_task(join.left) and search.fits_one_task(join.right)
    for sides in _choices(search, join, HashJoinPrel):
        if small or not sides.keys:
            yield sides.placed(search, SINGLETON, SINGLETON)
        if search.is_small(join) and search.is_small(join.left) and search.is_small(join.right):
            continue
        for keys in _key_choices(search, sides):
            yield sides.placed(search, hashed(k.probe for k in keys), hashed(k.build for k in keys))


@rule(Pattern(Join, where=can_hash), ENABLE_HASHJOIN, ENABLE_BROADCAST_JOIN)
def broadcast_hash_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """Copy the build side to every task; leave the probe side in place."""
    for sides in _choices(search, join, HashJoinPrel):
        if search.estimator.rows(sides.build) < search.settings[BROADCAST_THRESHOLD]:
            yield from _broadcast(search, sides)


@rule(Pattern(Join), ENABLE_NESTEDLOOPJOIN)
def nested_loop_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """The join of last resort: it takes any condition."""
    if can_hash(join) and search.settings[ENABLE_HASHJOIN]:
        return
    for sides in _choices(search, join, NestedLoopJoinPrel):
        yield sides.placed(search, SINGLETON, SINGLETON)
        yield from _broadcast(search, sides)


def _broadcast(search: Search, sides: _Sides) -> Iterator[Rel]:
    if sides.may_copy_build:
        for distribution in search.distributions(sides.probe):
            if distribution.is_partitioned:
                yield sides.placed(search, distribution, BROADCAST)


def _choices(search: Search, join: Join, operator: type[JoinPrel]) -> Iterator[_Sides]:
    for swapped in (False, True) if search.settings[ENABLE_HASHJOIN_SWAP] else (False,):
        probe, build = (join.right, join.left) if swapped else (join.left, join.right)
        found = {
            conjunct: _key_in(conjunct, probe, build) if operator is HashJoinPrel else None
            for conjunct in join.conjuncts
        }
        keys = tuple(key for key in found.values() if key)
        residual = tuple(conjunct for conjunct, key in found.items() if not key)
        yield _Sides(join, probe, build, swapped, operator, keys, residual)


def _key_choices(search: Search, sides: _Sides) -> list[tuple[JoinKey, ...]]:
    """The keys to hash on: all of them, or those by which an input is already placed."""
    choices = [sides.keys]
    for side, by_column in (
        (sides.probe, {key.probe: key for key in sides.keys}),
        (sides.build, {key.build: key for key in sides.keys}),
    ):
        placed = (each for each in search.distributions(side) if each.gathers(by_column))
        choices += [tuple(by_column[column] for column in each.keys) for each in placed]
    return [keys for keys in dict.fromkeys(choices) if keys]


def _key_in(conjunct: Expr, probe: Rel, build: Rel) -> JoinKey | None:
    sides = equated(conjunct)
    for first, second in (sides, sides[::-1]) if sides else ():
        if isinstance(first, Column) and isinstance(second, Column):
            if first in probe.column_set and second in build.column_set:
                return JoinKey(first, second, is_call(conjunct, NOT_DISTINCT))
    return None
