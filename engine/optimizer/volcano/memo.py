"""The memo: every plan found so far, with shared parts stored once."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Protocol

from engine.plan.expr import Column
from engine.plan.rel import Rel
from engine.plan.traits import NONE, Traits

# No node is free, so the cheapest plan never goes round a cycle of the memo.
_LEAST_COST = 1e-9

# The cost of a node of a set, without its inputs.
CostModel = Callable[[Rel, "RelSet"], float]


class RelSet:
    """Expressions that give the same rows."""

    def __init__(self, id: int, original: Rel) -> None:
        self.id = id
        self.original = original
        """The first member, on which the estimates for all of them rest."""
        self.rels: list[Rel] = []
        self.subsets: dict[Traits, RelSubset] = {}
        self.equivalent_set: RelSet | None = None

    @property
    def live(self) -> RelSet:
        """This set, or the one that it has been merged into."""
        return self if self.equivalent_set is None else self.equivalent_set.live

    @property
    def parents(self) -> list[Rel]:
        subsets = self.subsets.values()
        return list(dict.fromkeys(parent for subset in subsets for parent in subset.parents))


class RelSubset(Rel):
    """The members of a set that satisfy some traits. In the memo, every input is a subset."""

    arity = 0
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __init__(self, set: RelSet, traits: Traits) -> None:
        self.set, self.traits = set, traits
        self.columns: tuple[Column, ...] = set.original.columns
        self.column_set = set.original.column_set
        self.best: Rel | None = None
        self.best_cost = math.inf
        self.parents: list[Rel] = []

    def __repr__(self) -> str:
        return f"RelSubset#{self.set.id}{tuple(self.traits)}"

    @property
    def field_values(self) -> tuple[()]:
        return ()

    @property
    def live(self) -> RelSubset:
        return self.set.live.subsets[self.traits]

    @property
    def rels(self) -> list[Rel]:
        return [rel for rel in self.set.rels if rel.traits.satisfies(self.traits)]


class MemoObserver(Protocol):
    def on_produce(self, rel: Rel, set: RelSet) -> None:
        """`rel` is new, or has new neighbours since a merge."""

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None: ...


class Memo:
    def __init__(self, cost_model: CostModel, observer: MemoObserver) -> None:
        self._cost_model, self._observer = cost_model, observer
        self._sets: list[RelSet] = []
        self._set_of: dict[Rel, RelSet] = {}
        self._own_cost: dict[Rel, float] = {}

    @property
    def sets(self) -> list[RelSet]:
        return [each for each in self._sets if each.equivalent_set is None]

    def __contains__(self, rel: Rel) -> bool:
        return rel in self._set_of

    def set_of(self, rel: Rel) -> RelSet:
        return (rel.set if isinstance(rel, RelSubset) else self._set_of[rel]).live

    def register(self, rel: Rel, equivalent: RelSet | None = None) -> RelSubset:
        """Add a tree, inputs first. If the memo has it in another set, the two sets merge."""
        member = rel
        if not isinstance(rel, RelSubset):
            member = rel.with_inputs([self.register(input) for input in rel.inputs])
            if member not in self._set_of:
                self._add(member, equivalent.live if equivalent else self._new_set(rel))
        home = self.set_of(member)
        if equivalent and equivalent.live is not home:
            self._merge(equivalent.live, home)
        return self.subset(home.live, member.traits)

    def subset(self, set: RelSet, traits: Traits) -> RelSubset:
        if (subset := set.subsets.get(traits)) is None:
            subset = set.subsets[traits] = RelSubset(set, traits)
            for rel in subset.rels:
                if (cost := self.cost(rel)) < subset.best_cost:
                    subset.best, subset.best_cost = rel, cost
        return subset

    def cost(self, rel: Rel) -> float:
        """The cost of a member over the best plans of its inputs."""
        total = self._own_cost[rel]
        for input in inputs_of(rel):
            total += input.best_cost
        return total

    def _new_set(self, original: Rel) -> RelSet:
        self._sets.append(RelSet(len(self._sets), original))
        return self._sets[-1]

    def _add(self, rel: Rel, set: RelSet) -> None:
        if rel.column_set != set.original.column_set:
            raise AssertionError(f"{type(rel).__name__} has other columns than its set")
        self._set_of[rel] = set
        runnable = rel.traits.convention != NONE
        self._own_cost[rel] = max(self._cost_model(rel, set), _LEAST_COST) if runnable else math.inf
        set.rels.append(rel)
        for input in inputs_of(rel):
            input.parents.append(rel)
        self._propagate(rel)
        self._observer.on_produce(rel, set)

    def _propagate(self, changed: Rel) -> None:
        """Offer a member to its subsets, and each improvement to their parents, cheapest first."""
        order = itertools.count()
        pending = [(self.cost(changed), next(order), changed)]
        while pending:
            cost, _, rel = heapq.heappop(pending)
            for subset in self._set_of[rel].subsets.values():
                if cost < subset.best_cost and rel.traits.satisfies(subset.traits):
                    subset.best, subset.best_cost = rel, cost
                    for parent in subset.parents:
                        heapq.heappush(pending, (self.cost(parent), next(order), parent))

    def _merge(self, first: RelSet, second: RelSet) -> None:
        def claim(set: RelSet) -> tuple[int, int, int]:
            return len(set.parents), len(set.rels), -set.id

        gone, survivor = sorted((first, second), key=claim)
        gone.equivalent_set = survivor
        for traits in gone.subsets:
            self.subset(survivor, traits)
        for rel in gone.rels:
            self._set_of[rel] = survivor
        survivor.rels += gone.rels
        for rel in gone.rels:
            self._propagate(rel)
        self._observer.on_set_merged(survivor, gone)
        # Its parents now have other inputs. Those that become equal merge their sets in turn.
        for parent in gone.parents:
            if parent in self._set_of:
                self.register(parent, self._remove(parent))
        for rel in list(survivor.live.rels):
            self._observer.on_produce(rel, survivor.live)

    def _remove(self, rel: Rel) -> RelSet:
        set = self._set_of.pop(rel)
        set.rels.remove(rel)
        for input in inputs_of(rel):
            input.parents.remove(rel)
        for subset in set.subsets.values():
            if subset.best == rel:
                subset.best, subset.best_cost = None, math.inf
        for other in set.rels:
            self._propagate(other)
        return set


def inputs_of(member: Rel) -> Iterator[RelSubset]:
    return iter(member.inputs)  # type: ignore[arg-type]
