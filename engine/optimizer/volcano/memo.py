"""The memo: every plan found so far, with shared parts stored once."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Protocol

from engine.plan.expr import Column
from engine.plan.rel import Alternatives, Rel
from engine.plan.traits import Traits

# No node is free, so the cheapest plan never goes round a cycle of the memo.
_LEAST_COST = 1e-9

# The cost of a node of a set, without its inputs.
type CostModel = Callable[[Rel, RelSet], float]


class RelSet:
    """Expressions that give the same rows."""

    def __init__(self, id: int, original: Rel) -> None:
        self.id = id
        self.original = original
        """The first member, on which the estimates for all of them rest."""
        self.members: list[Member] = []
        self.subsets: dict[Traits, RelSubset] = {}
        self.equivalent_set: RelSet | None = None

    def __repr__(self) -> str:
        return f"RelSet#{self.id}"

    @property
    def live(self) -> RelSet:
        """This set, or the one that it has been merged into."""
        return self if self.equivalent_set is None else self.equivalent_set.live

    @property
    def rels(self) -> list[Rel]:
        return [member.rel for member in self.members]

    @property
    def logical(self) -> list[Member]:
        return [member for member in self.members if member.traits.convention.is_abstract]

    @property
    def parents(self) -> list[Member]:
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
        self.members: list[Member] = []
        self.parents: list[Member] = []
        self.best: Rel | None = None
        self.best_cost = math.inf

    def __repr__(self) -> str:
        convention, distribution, collation, _ = self.traits
        return f"RelSubset#{self.set.id}({convention.name}, {distribution}, {collation})"

    @property
    def field_values(self) -> tuple[()]:
        return ()

    @property
    def live(self) -> RelSubset:
        return self if self.set.equivalent_set is None else self.set.live.subsets[self.traits]

    @property
    def rels(self) -> list[Rel]:
        return [member.rel for member in self.members]


class Member:
    """A node's place in the memo.

    One that was made on demand, such as an exchange, serves only the subsets that asked for it.
    So the best plan of a subset does not depend on which others the search has looked at.
    """

    __slots__ = ("inputs", "on_demand", "own_cost", "rel", "set", "subsets", "traits")

    def __init__(self, rel: Rel, set: RelSet, on_demand: bool) -> None:
        self.rel, self.set, self.on_demand = rel, set, on_demand
        self.traits, self.inputs = rel.traits, tuple(inputs_of(rel))
        self.own_cost = math.inf
        self.subsets: list[RelSubset] = []

    @property
    def cost(self) -> float:
        """With the best plans of its inputs."""
        total = self.own_cost
        for input in self.inputs:
            total += input.best_cost
        return total

    @property
    def is_converter(self) -> bool:
        """Whether it takes the rows of its own set, and changes only their traits."""
        return len(self.inputs) == 1 and self.inputs[0].set is self.set


class MemoObserver(Protocol):
    def on_produce(self, member: Member) -> None:
        """`member` is new, or has new neighbours since a merge."""

    def on_subset(self, subset: RelSubset) -> None: ...

    def on_rename(self, old: Rel, new: Rel) -> None: ...

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None: ...


class Memo:
    def __init__(self, cost_model: CostModel, observer: MemoObserver) -> None:
        self.none_convention_has_infinite_cost = True
        self.members: dict[Rel, Member] = {}
        self._cost_model, self._observer = cost_model, observer
        self._sets: list[RelSet] = []
        self._has_costs = False
        self._tie_breaker = itertools.count()

    @property
    def sets(self) -> list[RelSet]:
        return [each for each in self._sets if each.equivalent_set is None]

    def set_of(self, rel: Rel) -> RelSet:
        return rel.set.live if isinstance(rel, RelSubset) else self.members[rel].set

    def cost(self, rel: Rel) -> float:
        """The cost of a member over the best plans of its inputs."""
        return self.members[rel].cost

    def register(self, rel: Rel, equivalent: RelSet | None = None) -> Rel:
        """Add a tree, inputs first, and return its top as the memo has it.

        If that is in another set than `equivalent`, the two sets merge.
        """
        return self._register(rel, equivalent, None, {})

    def register_for(self, rel: Rel, wanted: RelSubset) -> Rel:
        """As `register`, for a node that is made on the demand of one subset."""
        return self._register(rel, wanted.set, wanted, {})

    def subset(self, set: RelSet, traits: Traits) -> RelSubset:
        if (subset := set.subsets.get(traits)) is None:
            subset = set.subsets[traits] = RelSubset(set, traits)
            for member in set.members:
                if not member.on_demand:
                    self._enrol(member, subset)
            self._observer.on_subset(subset)
        return subset

    def remove(self, member: Member) -> None:
        """Take out a member on which no subset's cost rests."""
        del self.members[member.rel]
        member.set.members.remove(member)
        for input in member.inputs:
            input.parents.remove(member)
        for subset in member.subsets:
            subset.members.remove(member)

    def _register(
        self, rel: Rel, home: RelSet | None, wanted: RelSubset | None, seen: dict[int, RelSubset]
    ) -> Rel:
        if isinstance(rel, Alternatives):
            for choice in rel.choices:
                home = self.set_of(top := self._register(choice, home, wanted, seen))
            return top
        if isinstance(rel, RelSubset):
            return self._merge_into(home, rel.live)
        inputs = [self._as_input(input, seen) for input in rel.inputs]
        rel = rel.with_inputs([input.live for input in inputs])
        if (member := self.members.get(rel)) is None:
            self._add(rel, home.live if home else self._new_set(rel), wanted)
            return rel
        if member.on_demand and member.set is (home and home.live):
            self._admit(member, wanted)
        return self._merge_into(home, member.rel)

    def _as_input(self, rel: Rel, seen: dict[int, RelSubset]) -> RelSubset:
        if isinstance(rel, RelSubset):
            return rel
        if id(rel) not in seen:
            top = self._register(rel, None, None, seen)
            subset = seen[id(rel)] = self.subset(self.set_of(top), top.traits)
            if (member := self.members.get(top)) and member.on_demand:
                self._admit(member, subset)
        return seen[id(rel)]

    def _merge_into(self, home: RelSet | None, top: Rel) -> Rel:
        if home is None or home.live is self.set_of(top):
            return top
        traits = top.traits
        self._merge(home.live, self.set_of(top))
        if self._has_costs:
            self._reprice()
        return top if top in self.members else self.subset(home.live, traits)

    def _new_set(self, original: Rel) -> RelSet:
        self._sets.append(RelSet(len(self._sets), original))
        return self._sets[-1]

    def _add(self, rel: Rel, set: RelSet, wanted: RelSubset | None) -> None:
        if rel.column_set != set.original.column_set:
            raise AssertionError(f"{type(rel).__name__} has other columns than its set")
        member = self.members[rel] = Member(rel, set, on_demand=wanted is not None)
        self._price(member)
        set.members.append(member)
        for input in member.inputs:
            input.parents.append(member)
        self._admit(member, wanted)
        self._observer.on_produce(member)

    def _admit(self, member: Member, wanted: RelSubset | None) -> None:
        member.on_demand &= wanted is not None
        for subset in (wanted.live,) if wanted else member.set.subsets.values():
            self._enrol(member, subset)

    def _enrol(self, member: Member, subset: RelSubset) -> None:
        if member.traits.satisfies(subset.traits) and subset not in member.subsets:
            subset.members.append(member)
            member.subsets.append(subset)
            if member.cost < subset.best_cost:
                self._propagate(member)

    def _price(self, member: Member) -> None:
        if not (member.traits.convention.is_abstract and self.none_convention_has_infinite_cost):
            member.own_cost = max(self._cost_model(member.rel, member.set), _LEAST_COST)
            self._has_costs |= member.own_cost < math.inf

    def _propagate(self, changed: Member) -> None:
        """Offer a member to its subsets, and each improvement to their parents, cheapest first."""
        pending = [(changed.cost, 0, changed)]
        while pending:
            cost, _, member = heapq.heappop(pending)
            for subset in member.subsets:
                if cost < subset.best_cost:
                    subset.best, subset.best_cost = member.rel, cost
                    for parent in subset.parents:
                        heapq.heappush(pending, (parent.cost, next(self._tie_breaker), parent))

    def _reprice(self) -> None:
        """After a merge, the members of one set have the estimates of another."""
        for subset in (subset for set in self.sets for subset in set.subsets.values()):
            subset.best, subset.best_cost = None, math.inf
        for member in self.members.values():
            self._price(member)
        for member in self.members.values():
            self._propagate(member)

    def _merge(self, first: RelSet, second: RelSet) -> None:
        def claim(set: RelSet, other: RelSet) -> tuple[bool, int, int, int]:
            is_child = any(parent.set is other for parent in set.parents)
            return is_child, len(set.parents), len(set.members), -set.id

        stays = claim(first, second) > claim(second, first)
        survivor, gone = (first, second) if stays else (second, first)
        gone.equivalent_set = survivor
        for traits in gone.subsets:
            self.subset(survivor, traits)
        for member in gone.members:
            asked, member.subsets, member.set = member.subsets, [], survivor
            survivor.members.append(member)
            for wanted in asked if member.on_demand else (None,):
                self._admit(member, wanted)
        self._observer.on_set_merged(survivor, gone)
        for parent in gone.parents:
            if self.members.get(parent.rel) is parent:
                self._rename(parent)
        for member in list(survivor.live.members):
            self._observer.on_produce(member)

    def _rename(self, parent: Member) -> None:
        """Give a member its inputs' live subsets. If it then equals another, their sets merge."""
        self.remove(parent)
        renamed = parent.rel.with_inputs([input.live for input in parent.inputs])
        self._observer.on_rename(parent.rel, renamed)
        for wanted in parent.subsets if parent.on_demand else (None,):
            self._register(renamed, parent.set, wanted, {})


def inputs_of(member: Rel) -> Iterator[RelSubset]:
    return iter(member.inputs)  # type: ignore[arg-type]
