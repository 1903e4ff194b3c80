"""The top-down driver, after Cascades: it skips whatever cannot beat a plan that it has.

Traits are derived upwards: a set is implemented after its inputs, so each rule fires once. They are
passed down on demand: a subset gets its enforcers only if a plan that needs it may still win.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from engine.optimizer.rule import RuleMatch, Stage
from engine.optimizer.volcano.drivers import RuleDriver
from engine.optimizer.volcano.memo import Member, RelSet, RelSubset

if TYPE_CHECKING:
    from engine.optimizer.volcano.planner import VolcanoPlanner

# A task yields the tasks that must be done before it goes on.
type Task = Iterator[Task]


class TopDownRuleDriver(RuleDriver):
    def __init__(self, planner: VolcanoPlanner, bounded: bool = True) -> None:
        super().__init__(planner)
        self.cut_off = 0
        """How often a bound has spared the search an input."""
        self._bounded = bounded
        self._matches: dict[RelSet, dict[RuleMatch, None]] = defaultdict(dict)
        self._enforced: set[RelSubset] = set()
        self._entered: set[RelSet | RelSubset] = set()
        self._implemented: set[RelSet] = set()
        self._floors: dict[RelSet | RelSubset, float] = {}
        """Costs below which there is no plan."""
        self._is_outdated = True

    def drive(self, goal: RelSubset) -> None:
        while self._is_outdated:
            while match := self.queue.pop():
                self.planner.fire(match)
            self._entered, self._implemented, self._floors = set(), set(), {}
            self._is_outdated = False
            stack = [self._optimize_subset(goal.live, math.inf)]
            while stack:
                if (task := next(stack[-1], None)) is None:
                    stack.pop()
                else:
                    stack.append(task)

    def add(self, match: RuleMatch) -> None:
        if match.rule.stage is not Stage.IMPLEMENT:
            self.queue.add(match)
            self._is_outdated = True
            return
        set = self.planner.memo.set_of(match.rels[0])
        self._matches[set][match] = None
        self._is_outdated |= set in self._implemented

    def on_produce(self, member: Member) -> None:
        self._is_outdated |= member.set in self._implemented and not member.on_demand

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None:
        self._matches[survivor] |= self._matches.pop(gone, {})
        self._is_outdated = True

    def _optimize_set(self, set: RelSet) -> Task:
        """Implement a set, and find the cost of its cheapest plan, whatever the traits."""
        self._entered.add(set)
        while True:
            logical = set.logical
            for input in (input for member in logical for input in member.inputs):
                if input.set not in self._entered:
                    yield self._optimize_set(input.set)
            if not (matches := self._matches.pop(set, None)):
                break
            for match in matches:
                self.planner.fire(match)
        self._implemented.add(set)
        natural = [
            member
            for member in set.members
            if member.own_cost < math.inf and not (member.on_demand or member.is_converter)
        ]
        yield self._optimize_members(natural, math.inf)
        floor = min([member.cost for member in natural], default=0.0)
        if self.planner.index.pass_throughs(set):
            # Such plans are yet to be made. All that is known is that they read the inputs.
            floor = min(floor, *(self._inputs_floor(member) for member in logical))
        self._floors[set] = floor

    def _optimize_subset(self, subset: RelSubset, bound: float) -> Task:
        """Find the best plan of a subset, unless it costs `bound` or more."""
        self._entered.add(subset)
        if subset.set not in self._entered:
            yield self._optimize_set(subset.set)
        if self._may_improve(subset, bound):
            if subset not in self._enforced:
                self._enforced.add(subset)
                self.planner.enforce(subset)
            yield self._optimize_members(subset.members, min(bound, subset.best_cost))
        self._floors[subset] = min(bound, subset.best_cost) if self._bounded else math.inf
        self._entered.remove(subset)

    def _optimize_members(self, members: list[Member], bound: float) -> Task:
        """Find the cheapest of `members`, unless it costs `bound` or more."""
        for member in sorted(members, key=self._least_cost):
            if bound < math.inf and self.planner.is_spent and any(m.cost <= bound for m in members):
                return
            for input in member.inputs:
                slack = bound - self._least_cost(member) if self._bounded else math.inf
                if not slack > 0:
                    self.cut_off += input.set not in self._entered or input not in self._floors
                    break
                limit = self._floor(input) + slack
                if input not in self._entered and self._may_improve(input, limit):
                    yield self._optimize_subset(input, limit)
            bound = min(bound, member.cost)

    def _may_improve(self, subset: RelSubset, bound: float) -> bool:
        if not self._bounded:
            return subset not in self._floors
        return self._floor(subset) < min(bound, subset.best_cost)

    def _least_cost(self, member: Member) -> float:
        total = member.own_cost
        for input in member.inputs:
            total += self._floor(input)
        return total

    def _inputs_floor(self, member: Member) -> float:
        return sum(self._floors.get(input.set, 0.0) for input in member.inputs)

    def _floor(self, subset: RelSubset) -> float:
        floors = self._floors
        return min(subset.best_cost, max(floors.get(subset, 0.0), floors.get(subset.set, 0.0)))
