"""Joins: which side is held in memory, and how matching rows come to be on one task."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.optimizer.context import Search
from engine.optimizer.cost import bytes_of
from engine.optimizer.estimate import equated
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import NOT_DISTINCT, Column, Expr, SortKey, is_call, operands
from engine.plan.hint import HintKind
from engine.plan.logical import Join
from engine.plan.physical import (
    HashJoinPrel,
    JoinKey,
    JoinPrel,
    MergeJoinPrel,
    NestedLoopJoinPrel,
)
from engine.plan.rel import Rel
from engine.plan.traits import BROADCAST, SINGLETON, Collation, Distribution, hashed
from engine.settings.planner import (
    BROADCAST_MAX_BYTES,
    BROADCAST_THRESHOLD,
    ENABLE_BROADCAST_JOIN,
    ENABLE_HASHJOIN,
    ENABLE_HASHJOIN_SWAP,
    ENABLE_MERGEJOIN,
    ENABLE_NESTEDLOOPJOIN,
)


class Sides(NamedTuple):
    """A join, with an operator for it and one of its inputs chosen to be built on."""

    join: Join
    probe: Rel
    build: Rel
    swapped: bool
    operator: type[JoinPrel]
    keys: tuple[JoinKey, ...]
    residual: tuple[Expr, ...]

    @staticmethod
    def of(join: Join, operator: type[JoinPrel], swapped: bool = False) -> Sides:
        probe, build = (join.right, join.left) if swapped else (join.left, join.right)
        has_keys = not issubclass(operator, NestedLoopJoinPrel)
        found = [_key_in(each, probe, build) if has_keys else None for each in join.conjuncts]
        residual = tuple(each for each, key in zip(join.conjuncts, found, strict=True) if not key)
        return Sides(join, probe, build, swapped, operator, tuple(filter(None, found)), residual)

    @property
    def may_copy_build(self) -> bool:
        # No one task can tell whether a build row matched on another.
        kind = self.join.kind
        return not (kind.tracks_left if self.swapped else kind.keeps_unmatched_right)

    @property
    def orders(self) -> tuple[Collation, Collation]:
        """What the operator needs of the probe side and of the build side."""
        if self.operator is not MergeJoinPrel:
            return (), ()
        probe, build = zip(*((SortKey(k.probe), SortKey(k.build)) for k in self.keys), strict=True)
        return probe, build

    def placed(self, search: Search, probe: Distribution, build: Distribution) -> Rel:
        (probe_order, build_order), join = self.orders, self.join
        return self.operator(
            search.require(self.probe, probe, probe_order),
            search.require(self.build, build, build_order),
            *(join.kind, self.swapped, self.keys, self.residual, join.mark),
        )


def can_merge(join: Join) -> bool:
    return any(_key_in(conjunct, join.left, join.right) for conjunct in join.conjuncts)


def can_hash(join: Join) -> bool:
    """Whether the join has an equality to look up: a key, or the comparison of an IN."""
    tests = operands("and", join.mark.test) if join.mark and join.mark.test else ()
    is_in = bool(tests) and all(_key_in(test, join.left, join.right) for test in tests)
    return is_in or can_merge(join)


@rule(Pattern(Join, where=can_hash), ENABLE_HASHJOIN)
def hash_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """Hash both inputs on the keys, or bring both to one task."""
    for sides in _choices(search, join, HashJoinPrel, HintKind.SHUFFLE_HASH):
        yield from _distributed(search, sides)


@rule(Pattern(Join, where=can_hash), ENABLE_HASHJOIN, ENABLE_BROADCAST_JOIN)
def broadcast_hash_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """Copy the build side to every task; leave the probe side in place."""
    is_asked_for = _is_hinted(search, join, HintKind.BROADCAST)
    for sides in _choices(search, join, HashJoinPrel, HintKind.BROADCAST):
        if is_asked_for and SINGLETON in search.distributions(sides.probe):
            yield sides.placed(search, SINGLETON, SINGLETON)
        if is_asked_for or _fits_every_task(search, sides.build):
            yield from broadcast(search, sides)


@rule(Pattern(Join, where=can_merge), ENABLE_MERGEJOIN)
def merge_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """As the hash joins, over inputs in the order of the keys."""
    # To sort an input costs more than to hash it.
    may_sort = _is_wanted(search, join, HintKind.MERGE_JOIN) or not search.settings[ENABLE_HASHJOIN]
    if may_sort or all(_has_an_order(search, input) for input in join.inputs):
        sides = Sides.of(join, MergeJoinPrel)
        yield from _distributed(search, sides)
        if search.settings[ENABLE_BROADCAST_JOIN] and _fits_every_task(search, sides.build):
            yield from broadcast(search, sides)


@rule(Pattern(Join), ENABLE_NESTEDLOOPJOIN)
def nested_loop_join_prule(search: Search, join: Join) -> Iterator[Rel]:
    """The join of last resort: it takes any condition."""
    if _is_wanted(search, join, HintKind.NESTED_LOOP) or not (
        (search.settings[ENABLE_HASHJOIN] and can_hash(join))
        or (search.settings[ENABLE_MERGEJOIN] and can_merge(join))
    ):
        for sides in _choices(search, join, NestedLoopJoinPrel, HintKind.NESTED_LOOP):
            yield sides.placed(search, SINGLETON, SINGLETON)
            yield from broadcast(search, sides)


def broadcast(search: Search, sides: Sides) -> Iterator[Rel]:
    if sides.may_copy_build:
        for distribution in search.distributions(sides.probe):
            if distribution.is_partitioned:
                yield sides.placed(search, distribution, BROADCAST)


def _distributed(search: Search, sides: Sides) -> Iterator[Rel]:
    probe, build = sides.probe, sides.build
    if not sides.keys or (search.fits_one_task(probe) and search.fits_one_task(build)):
        yield sides.placed(search, SINGLETON, SINGLETON)
    if not (search.is_small(probe) and search.is_small(build) and search.is_small(sides.join)):
        for keys in _key_choices(search, sides):
            yield sides.placed(search, hashed(k.probe for k in keys), hashed(k.build for k in keys))


def _choices(
    search: Search, join: Join, operator: type[JoinPrel], kind: HintKind
) -> Iterator[Sides]:
    """Either input may be built on, unless a hint of this kind names one."""
    if (hint := search.hints.on_join(join)) and hint.kind is kind:
        yield Sides.of(join, operator, swapped=hint.names_left)
        return
    yield Sides.of(join, operator)
    if search.settings[ENABLE_HASHJOIN_SWAP]:
        yield Sides.of(join, operator, swapped=True)


def _is_hinted(search: Search, join: Join, kind: HintKind) -> bool:
    hint = search.hints.on_join(join)
    return hint is not None and hint.kind is kind


def _is_wanted(search: Search, join: Join, kind: HintKind) -> bool:
    return search.exhaustive or _is_hinted(search, join, kind)


def _has_an_order(search: Search, rel: Rel) -> bool:
    return any(traits.collation for traits in search.delivered(rel))


def _fits_every_task(search: Search, rel: Rel) -> bool:
    rows, settings = search.estimator.rows(rel), search.settings
    size = rows * bytes_of(rel.columns)
    return rows < settings[BROADCAST_THRESHOLD] and size < settings[BROADCAST_MAX_BYTES]


def _key_choices(search: Search, sides: Sides) -> list[tuple[JoinKey, ...]]:
    """The keys to hash on: all of them, the best one, or those by which an input is placed."""
    choices = [sides.keys]
    if len(sides.keys) > 1:
        by_probe = {key.probe: key for key in sides.keys}
        by_build = {key.build: key for key in sides.keys}
        for input, by_column in ((sides.probe, by_probe), (sides.build, by_build)):
            placed = (each for each in search.distributions(input) if each.gathers(by_column))
            choices += [tuple(by_column[column] for column in each.keys) for each in placed]
        if single := search.single_key(list(by_probe)):
            choices.append((by_probe[single],))
    return [keys for keys in dict.fromkeys(choices) if keys]


def _key_in(conjunct: Expr, probe: Rel, build: Rel) -> JoinKey | None:
    sides = equated(conjunct)
    for first, second in (sides, sides[::-1]) if sides else ():
        if isinstance(first, Column) and isinstance(second, Column):
            if first in probe.column_set and second in build.column_set:
                return JoinKey(first, second, is_call(conjunct, NOT_DISTINCT))
    return None
