"""Fire rules until the memo stops growing, then read off the cheapest plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.errors import PlanError
from engine.optimizer.rule import Rule
from engine.optimizer.volcano.memo import CostModel, Memo, RelSet, RelSubset, inputs_of
from engine.optimizer.volcano.queue import RuleMatch, RuleQueue
from engine.plan.rel import Rel
from engine.plan.traits import NONE, Traits

# Yields nodes that give a subset its traits, over other subsets of the same set.
Enforcer = Callable[[Any, RelSubset], Iterator[Rel]]


class VolcanoPlanner:
    def __init__(
        self, rules: Iterable[Rule], enforcers: Iterable[Enforcer], cost_model: CostModel
    ) -> None:
        self.memo = Memo(cost_model, self)
        self.context: Any = None
        """The first argument of every rule and enforcer."""
        self.provenance: dict[Rel, str] = {}
        """The rule or enforcer that made each member."""
        self._queue, self._enforcers = RuleQueue(rules), list(enforcers)
        self._required: set[RelSubset] = set()
        self._delivered: dict[RelSet, dict[Traits, None]] = defaultdict(dict)
        self._watchers: dict[RelSet, dict[RuleMatch, None]] = defaultdict(dict)
        self._firing: RuleMatch | None = None
        self._enforcing: str | None = None

    def find_best(self, root: Rel, traits: Traits) -> RelSubset:
        """Search, and return the root's subset that has `traits`."""
        goal = self.require(root, traits)
        while self._queue:
            self._fire(self._queue.pop())
        if goal.live.best is None:
            raise self._cannot_plan(goal.live)
        return goal.live

    def require(self, rel: Rel, traits: Traits) -> RelSubset:
        """The plans for `rel` that have `traits`, by nature or through an enforcer."""
        subset = self.memo.subset(self.memo.register(rel).set, traits)
        if subset not in self._required:
            self._required.add(subset)
            for enforcer in self._enforcers:
                for converter in list(enforcer(self.context, subset)):
                    outer, self._enforcing = self._enforcing, enforcer.__name__
                    self.memo.register(converter, subset.set)
                    self._enforcing = outer
        return subset

    def delivered(self, rel: Rel) -> list[RelSubset]:
        """The subsets that `rel` fills by nature. When there are more, the rule fires again."""
        set = self.memo.set_of(rel)
        assert self._firing is not None
        self._watchers[set][self._firing] = None
        return [self.memo.subset(set, traits) for traits in self._delivered[set]]

    def build_cheapest_plan(self, subset: RelSubset, chosen: dict[Rel, Rel]) -> Rel:
        """Replace each subset by its best member. `chosen` receives each node's member."""
        member = subset.live.best
        assert member is not None
        plan = member.with_inputs([self.build_cheapest_plan(i, chosen) for i in inputs_of(member)])
        chosen[plan] = member
        return plan

    def on_produce(self, rel: Rel, set: RelSet) -> None:
        maker = self._enforcing or (self._firing.rule.name if self._firing else None)
        if maker:
            self.provenance.setdefault(rel, maker)
        self._queue.add_matches(rel, self.memo)
        enforces = any(input.set.live is set for input in inputs_of(rel))
        if rel.traits.convention != NONE and not enforces:
            self._deliver(set, rel.traits)

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None:
        for match in self._watchers.pop(gone, {}):
            self._queue.add(match)

    def _deliver(self, set: RelSet, traits: Traits) -> None:
        if traits not in self._delivered[set]:
            self._delivered[set][traits] = None
            for match in self._watchers[set]:
                self._queue.add(match)

    def _fire(self, match: RuleMatch) -> None:
        if not all(rel in self.memo for rel in match.rels):
            return
        home, self._firing = self.memo.set_of(match.rels[0]), match
        for result in match.rule.on_match(self.context, *match.rels):
            self.memo.register(result, home)
        self._firing = None

    def _cannot_plan(self, goal: RelSubset) -> PlanError:
        """Name the lowest operator that has no plan at all."""
        stuck = (s for s in self.memo.sets if not any(sub.best for sub in s.subsets.values()))
        operator = type(next(stuck, goal.set).original).__name__
        return PlanError(
            f"no rule that is switched on gives {operator} the {goal.traits.convention.name} trait",
            hint="RESET the planner.enable_* settings that you have changed",
        )
