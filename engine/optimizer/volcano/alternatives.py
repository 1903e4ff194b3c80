"""The complete plans that a memo holds: how many there are, the nth, and a varied selection."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from engine.optimizer.volcano.memo import Memo, RelSubset, inputs_of
from engine.plan.rel import Rel

# What a member that no plan has used yet is worth, as a share of the cheapest plan's cost.
_FIRST_BONUS = 0.02
_BONUS_GROWTH = 1.6
# How many such members one operator of a new kind is worth.
_NEW_KIND = 10
# Sampling starts with the parts that cost less than this many times the cheapest plan.
_AFFORDABLE = 30
_SAME_COST = 1 + 1e-9


class Alternative(NamedTuple):
    plan: Rel
    members: dict[Rel, Rel]
    """The member of the memo behind each node."""
    cost: float


@dataclass(eq=False)
class _Option:
    """A member that can fill some place in a plan, with the options for each of its inputs."""

    member: Rel
    own_cost: float
    inputs: list[_Place]
    count: int


@dataclass(eq=False)
class _Place:
    options: list[_Option]
    count: int


class Alternatives:
    """Plans are numbered from 0, which is the cheapest.

    Enforcers form cycles in the memo, so these plans leave out any enforcer that adds nothing, that
    sits right on one for the same trait, or that has one of its own class below it in its set.
    """

    def __init__(self, memo: Memo, root: RelSubset, ceiling: float = math.inf) -> None:
        """Members whose cheapest plan costs `ceiling` or more are left out."""
        self._memo, self._goal, self._ceiling = memo, root.live, ceiling
        self._known: dict[Hashable, _Place] = {}
        self._places: list[_Place] = []
        """Inputs come before the places that read them."""
        self._root = self._place(self._goal, frozenset(), None)

    @property
    def count(self) -> int:
        return self._root.count

    def nth(self, number: int) -> Alternative:
        if not 0 <= number < self.count:
            raise IndexError(f"there are {self.count} plans")
        members: dict[Rel, Rel] = {}

        def build(place: _Place, number: int) -> tuple[Rel, float]:
            for option in place.options:
                if number < option.count:
                    break
                number -= option.count
            inputs, cost = [], option.own_cost
            for input in option.inputs:
                number, digit = divmod(number, input.count)
                below, below_cost = build(input, digit)
                inputs.append(below)
                cost += below_cost
            members[plan := option.member.with_inputs(inputs)] = option.member
            return plan, cost

        plan, cost = build(self._root, number)
        return Alternative(plan, members, cost)

    def varied(self, makers: Mapping[Rel, str], seed: int = 0) -> Iterator[Alternative]:
        """Every plan once: the cheapest, then enough to use each member, then the rest at random.

        `makers` names the rule behind each member.
        """

        def affordable() -> Iterator[Alternative]:
            ceiling = _AFFORDABLE * self._goal.best_cost
            yield from Alternatives(self._memo, self._goal, ceiling)._shuffled(seed)

        seen: set[Rel] = set()
        for each in itertools.chain(self._covering(makers), affordable(), self._shuffled(seed)):
            if each.plan not in seen:
                seen.add(each.plan)
                yield each

    def _place(self, subset: RelSubset, above: frozenset[type], trait: int | None) -> _Place:
        """`above` has the classes of the enforcers over this place; the nearest gives `trait`."""
        key = subset, above, trait
        if key not in self._known:
            # A plan that leads back here finds no way on, which also ends cycles among sets.
            self._known[key] = _Place([], 0)
            cost = self._memo.cost
            members = [member for member in subset.rels if cost(member) < self._ceiling]
            members.sort(key=lambda member: (member is not subset.best, cost(member)))
            found = (self._option(member, subset, above, trait) for member in self._widest(members))
            options = [option for option in found if option and option.count]
            self._known[key] = _Place(options, sum(option.count for option in options))
            self._places.append(self._known[key])
        return self._known[key]

    def _widest(self, members: list[Rel]) -> Iterator[Rel]:
        """Leave out a member if a twin that asks less of its inputs has all of its plans."""
        twins: dict[tuple[object, ...], list[Rel]] = defaultdict(list)
        for member in members:
            twins[_operation(member)].append(member)
        for member in members:
            rivals = (twin for twin in twins[_operation(member)] if twin is not member)
            limit = self._memo.cost(member) * _SAME_COST
            if not any(
                _asks_less(twin, member) and self._memo.cost(twin) <= limit for twin in rivals
            ):
                yield member

    def _option(
        self, member: Rel, subset: RelSubset, above: frozenset[type], trait: int | None
    ) -> _Option | None:
        subsets = [input.live for input in inputs_of(member)]
        own_cost = self._memo.cost(member) - sum(input.best_cost for input in subsets)
        if len(subsets) == 1 and subsets[0].set is subset.set:
            [source] = subsets
            pairs = enumerate(zip(member.traits, source.traits, strict=True))
            given = next((place for place, (new, old) in pairs if new != old), None)
            idle = source.traits.satisfies(subset.traits) or given == trait
            if type(member) in above or (idle and member is not subset.best):
                return None
            inputs = [self._place(source, above | {type(member)}, given)]
        else:
            inputs = [self._place(input, frozenset(), None) for input in subsets]
        return _Option(member, own_cost, inputs, math.prod(input.count for input in inputs))

    def _covering(self, makers: Mapping[Rel, str]) -> Iterator[Alternative]:
        """Each plan is the cheapest once a bonus is taken off for what is new in it. The bonus
        grows, so close rivals come first and ruinous members last."""
        unused = {
            member: (type(member), makers.get(member)) for member in self._reachable_members()
        }
        new_kinds = set(unused.values())
        best_cost, bonus = self._goal.best_cost, 0.0
        while unused and bonus < math.inf:
            worth = {
                member: bonus * (_NEW_KIND if kind in new_kinds else 1)
                for member, kind in unused.items()
            }
            found = self.nth(self._cheapest(worth) if bonus else 0)
            fresh = [unused.pop(member) for member in found.members.values() if member in unused]
            if fresh:
                new_kinds.difference_update(fresh)
                yield found
            if not fresh or bonus < best_cost:
                bonus = max(bonus * _BONUS_GROWTH, _FIRST_BONUS * best_cost)

    def _reachable_members(self) -> Iterator[Rel]:
        reached = {self._root}
        for place in reversed(self._places):
            for option in place.options if place in reached else ():
                reached.update(option.inputs)
                yield option.member

    def _cheapest(self, worth: Mapping[Rel, float]) -> int:
        """The number of the plan that costs least, after the `worth` of its members."""
        best: dict[_Place, tuple[float, int]] = {}
        for place in self._places:
            least, first = (math.inf, 0), 0
            for option in place.options:
                cost, number = option.own_cost - worth.get(option.member, 0.0), 0
                for input in reversed(option.inputs):
                    cost += best[input][0]
                    number = number * input.count + best[input][1]
                least = min(least, (cost, first + number))
                first += option.count
            best[place] = least
        return best[self._root][1]

    def _shuffled(self, seed: int) -> Iterator[Alternative]:
        # A Fisher-Yates shuffle that stores only what it has moved, as the count may be vast.
        generator, moved = random.Random(seed), dict[int, int]()
        for start in range(self.count):
            drawn = generator.randrange(start, self.count)
            yield self.nth(moved.get(drawn, drawn))
            moved[drawn] = moved.get(start, start)


def _operation(member: Rel) -> tuple[object, ...]:
    return type(member), member.attributes, tuple(input.live.set for input in inputs_of(member))


def _asks_less(twin: Rel, member: Rel) -> bool:
    pairs = list(zip(member.inputs, twin.inputs, strict=True))
    is_other = any(own.traits != other.traits for own, other in pairs)
    return is_other and all(own.traits.satisfies(other.traits) for own, other in pairs)
