"""Physical properties of a relation: who runs it, where its rows are, and in what order."""

import enum
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, Self

from engine.plan.expr import Column, SortKey


class Convention(NamedTuple):
    """A family of nodes that can consume one another."""

    name: str
    is_abstract: bool = False
    """Its nodes say what to compute and not how, so they cannot run."""
    rules: Callable[[], Iterable[Any]] = tuple
    """The rules that a planner takes on when it first meets the convention."""


NONE = Convention("NONE", is_abstract=True)
LOGICAL = Convention("LOGICAL", is_abstract=True)
PHYSICAL = Convention("PHYSICAL")


class Placement(enum.Enum):
    ANY = "each row is on exactly one task"
    SINGLETON = "there is one task"
    RANDOM = "there are several tasks, and each row is on one of them"
    HASH = "as RANDOM, and the hash of its keys says on which"
    BROADCAST = "every task has every row"

    __hash__ = object.__hash__


class Distribution(NamedTuple):
    placement: Placement
    keys: tuple[Column, ...] = ()

    def __repr__(self) -> str:
        return self.placement.name + (f"({', '.join(map(repr, self.keys))})" if self.keys else "")

    def satisfies(self, required: Distribution) -> bool:
        if required.placement is Placement.ANY:
            return self.placement is not Placement.BROADCAST
        if required.placement is Placement.RANDOM:
            return self.is_partitioned
        return self == required

    @property
    def is_partitioned(self) -> bool:
        return self.placement in (Placement.RANDOM, Placement.HASH)

    def gathers(self, keys: Iterable[Column]) -> bool:
        """Whether rows that agree on `keys` are sure to be on the same task."""
        if self.placement is Placement.HASH:
            return set(self.keys) <= set(keys)
        return self.placement is Placement.SINGLETON

    def through(self, kept: Mapping[Column, Column]) -> Distribution:
        """This distribution after a step that keeps only some columns, perhaps renamed."""
        if not self.keys:
            return self
        return hashed(kept[key] for key in self.keys) if kept.keys() >= set(self.keys) else RANDOM


ANY = Distribution(Placement.ANY)
SINGLETON = Distribution(Placement.SINGLETON)
RANDOM = Distribution(Placement.RANDOM)
BROADCAST = Distribution(Placement.BROADCAST)


def hashed(keys: Iterable[Column]) -> Distribution:
    return Distribution(Placement.HASH, tuple(keys))


# The order of the rows within each task.
Collation = tuple[SortKey, ...]


class Trait(Protocol):
    """A property that an extension defines. It must be hashable."""

    def satisfies(self, required: Self) -> bool: ...


class Traits(NamedTuple):
    convention: Convention
    distribution: Distribution = ANY
    collation: Collation = ()
    others: tuple[Trait, ...] = ()
    """At most one of each class. One that is absent is neither promised nor required."""

    def satisfies(self, required: Traits) -> bool:
        return (
            self.convention == required.convention
            and self.distribution.satisfies(required.distribution)
            and self.collation[: len(required.collation)] == required.collation
            and (not required.others or all(map(self._has, required.others)))
        )

    def _has(self, required: Trait) -> bool:
        return any(type(own) is type(required) and own.satisfies(required) for own in self.others)

    def through(self, kept: Mapping[Column, Column]) -> Traits:
        # Order by a later key means nothing once an earlier one is gone.
        leading = itertools.takewhile(lambda key: key.column in kept, self.collation)
        collation = tuple(SortKey(kept[key.column], key.direction) for key in leading)
        return Traits(self.convention, self.distribution.through(kept), collation)


def physical(distribution: Distribution, collation: Collation = ()) -> Traits:
    return Traits(PHYSICAL, distribution, collation)
