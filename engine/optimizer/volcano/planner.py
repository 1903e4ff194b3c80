"""Fire rules into the memo, in a driver's order, and then read off the cheapest plan."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from engine.errors import PlanError
from engine.optimizer.listener import Listener
from engine.optimizer.rule import Pattern, Rule, RuleMatch, Stage, Transformation
from engine.optimizer.volcano.converters import (
    AbstractConverter,
    ConversionGraph,
    ConverterRule,
    Enforcer,
    TraitDef,
)
from engine.optimizer.volcano.drivers import IterativeRuleDriver, RuleDriver
from engine.optimizer.volcano.matching import RuleIndex
from engine.optimizer.volcano.memo import CostModel, Member, Memo, RelSet, RelSubset, inputs_of
from engine.plan.rel import Rel
from engine.plan.traits import Convention, Traits

# Exploring may take this share of the budget. The rest is for implementing what it found.
_EXPLORING_SHARE = 0.25


class _Firing(NamedTuple):
    match: RuleMatch
    wanted: RelSubset | None


class VolcanoPlanner:
    def __init__(
        self,
        cost_model: CostModel,
        rules: Iterable[Rule | ConverterRule] = (),
        trait_defs: Sequence[TraitDef] = (),
        driver: Callable[[VolcanoPlanner], RuleDriver] = IterativeRuleDriver,
        accepts: Callable[[Rule | ConverterRule], bool] = lambda rule: True,
    ) -> None:
        """A rule that `accepts` refuses is left out, whoever adds it."""
        self.memo = Memo(functools.partial(_cost, cost_model), self)
        self.index, self.conversions = RuleIndex(), ConversionGraph()
        self.context: Any = None
        """The first argument of every rule and enforcer."""
        self.listeners: Sequence[Listener] = ()
        self.excludes: Callable[[Rule, Rel], bool] | None = None
        """Says whether a rule is to leave one node alone."""
        self.budget = math.inf
        """After firing so many rules, the search ends as soon as it has a plan."""
        self.fired = 0
        self.fruitful: set[Rule] = set()
        """The rules that have had a result."""
        self.derivations: dict[Rel, RuleMatch] = {}
        """The match that made each member. Those of the input have none."""
        self.provenance: dict[Rel, str] = {}
        """The name of the rule in that match."""
        self._trait_defs, self._accepts = trait_defs, accepts
        self._met: set[type[Rel] | Convention] = set()
        self._known: set[Rel] = set()
        self._pruned: set[Rel] = set()
        self._delivered: dict[RelSet, dict[Traits, None]] = defaultdict(dict)
        self._watchers: dict[RelSet, dict[RuleMatch, None]] = defaultdict(dict)
        self._firing: _Firing | None = None
        for rule in rules:
            self.add_rule(rule)
        self.driver = driver(self)

    def add_rule(self, rule: Rule | ConverterRule) -> None:
        if not self._accepts(rule):
            return
        if isinstance(rule, ConverterRule):
            self.conversions.edges.append(rule)
        else:
            self.index.add(rule)

    def remove_rule(self, rule: Rule | ConverterRule) -> None:
        if isinstance(rule, ConverterRule):
            self.conversions.edges.remove(rule)
        else:
            self.index.remove(rule)

    def register(self, rel: Rel, equivalent: Rel | None = None) -> RelSet:
        """Add an expression. The caller vouches that it gives the same rows as `equivalent`."""
        home = self.register(equivalent) if equivalent else None
        return self.memo.set_of(self.memo.register(rel, home))

    def require(self, rel: Rel, traits: Traits) -> RelSubset:
        """The plans for `rel` that have `traits`, by nature or through an enforcer."""
        set = rel.set.live if isinstance(rel, RelSubset) else self.register(rel)
        return self.memo.subset(set, traits)

    def delivered(self, rel: Rel) -> list[Traits]:
        """The traits that `rel` has by nature. When there are more, the rule fires again."""
        set = self.memo.set_of(rel)
        if self._firing and not self._firing.wanted:
            self._watchers[set][self._firing.match] = None
        return list(self._delivered[set])

    def prune(self, rel: Rel) -> None:
        """Let a member trigger no more rules."""
        self._pruned.add(rel)

    def find_best(self, root: Rel, traits: Traits) -> RelSubset:
        """Search, and return the root's subset that has `traits`."""
        goal = self.require(root, traits)
        self.driver.drive(goal)
        if goal.live.best is None:
            raise self._cannot_plan(goal.live)
        return goal.live

    def build_cheapest_plan(self, subset: RelSubset, chosen: dict[Rel, Rel]) -> Rel:
        """Replace each subset by its best member. `chosen` receives each node's member."""

        @functools.cache
        def build(subset: RelSubset) -> Rel:
            member = subset.best
            assert member is not None
            plan = member.with_inputs([build(input) for input in inputs_of(member)])
            chosen[plan] = member
            for listener in self.listeners:
                listener.rel_chosen(member)
            return plan

        return build(subset.live)

    def trace(self, member: Rel) -> list[RuleMatch]:
        """The matches that lead from a node of the input to `member`, the last one first."""
        steps: list[RuleMatch] = []
        while (match := self.derivations.get(member)) and match not in steps:
            steps.append(match)
            member = match.rels[0]
        return steps

    # For drivers.

    @property
    def is_spent(self) -> bool:
        return self.fired >= self.budget

    def fire(self, match: RuleMatch, wanted: RelSubset | None = None) -> None:
        """Apply a rule, unless the match is stale or excluded. `wanted` is for whom it fires."""
        rule, rels = match
        if not (wanted or self._is_fresh(match)) or self._is_beyond_budget(match):
            return
        if self.excludes and self.excludes(rule, rels[0]):
            return
        arguments = (self.context, wanted, *rels) if wanted else (self.context, *rels)
        if rule.matches and not rule.matches(*arguments):
            return
        self.fired += 1
        home = wanted.set if wanted else self.memo.set_of(rels[0])
        outer, self._firing = self._firing, _Firing(match, wanted)
        for listener in self.listeners:
            listener.rule_attempted(match, before=True)
        for result in rule.on_match(*arguments):
            self._transform_to(match, result, home, wanted)
        for listener in self.listeners:
            listener.rule_attempted(match, before=False)
        self._firing = outer

    def enforce(self, wanted: RelSubset) -> None:
        """Make the plans that give a subset its traits on demand, trait by trait."""
        set, traits = wanted.set, wanted.traits
        if any(not member.on_demand for member in wanted.members) and not set.logical:
            # A step inside one rule's result, which has just the traits that the rule meant.
            return
        for definition in self._trait_defs:
            if definition.convention == traits.convention:
                if definition.of(traits) != definition.default:
                    for rule in filter(self._accepts, map(_as_rule, definition.enforcers)):
                        self.fire(RuleMatch(rule, (set.original,)), wanted)
        for match in self.index.pass_throughs(set):
            if self._is_fresh(match):
                self.fire(match, wanted)

    # For the memo.

    def on_produce(self, member: Member) -> None:
        rel, convention = member.rel, member.traits.convention
        if self._firing and rel not in self._known:
            self.derivations[rel] = self._firing.match
            self.provenance[rel] = self._firing.match.rule.name
        self._known.add(rel)
        if type(rel) not in self._met:
            self._meet(type(rel), rel.own_rules)
        if convention not in self._met:
            self._meet(convention, convention.rules)
        for listener in self.listeners:
            listener.rel_equivalence_found(rel, member.set)
        for match in self.index.new_matches(member):
            self.driver.add(match)
        if member.own_cost < math.inf and not member.on_demand:
            self._deliver(member)
        self.driver.on_produce(member)

    def on_subset(self, subset: RelSubset) -> None:
        if not subset.traits.convention.is_abstract:
            self.driver.on_require(subset)

    def on_rename(self, old: Rel, new: Rel) -> None:
        self._known.add(new)
        if old in self._pruned:
            self.prune(new)
        if old in self.derivations:
            self.derivations.setdefault(new, self.derivations[old])
            self.provenance.setdefault(new, self.provenance[old])

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None:
        self.driver.on_set_merged(survivor, gone)

    def _meet(self, novelty: type[Rel] | Convention, rules: Callable[[], Iterable[Any]]) -> None:
        self._met.add(novelty)
        added = list(rules())
        for rule in added:
            self.add_rule(rule)
        for member in list(self.memo.members.values()) if added else ():
            for match in self.index.new_matches(member):
                self.driver.add(match)

    def _deliver(self, member: Member) -> None:
        delivered = self._delivered[member.set]
        if member.traits in delivered:
            return
        delivered[member.traits] = None
        for match in self._watchers[member.set]:
            self.driver.add(match)
        if self.conversions.edges and not member.is_converter:
            for rule in self.conversions.rules_from(self.memo.subset(member.set, member.traits)):
                self.driver.add(RuleMatch(rule, (member.rel,)))

    def _is_fresh(self, match: RuleMatch) -> bool:
        members, pruned = self.memo.members, self._pruned
        return all(rel in members and rel not in pruned for rel in match.rels)

    def _is_beyond_budget(self, match: RuleMatch) -> bool:
        """The input is always implemented, so that there is a plan."""
        if match.rule.stage is Stage.EXPLORE:
            return self.fired >= self.budget * _EXPLORING_SHARE
        if not self.is_spent or match.rule.stage is not Stage.IMPLEMENT:
            return False
        origin = self.derivations.get(match.rels[0])
        return origin is not None and origin.rule.stage is Stage.EXPLORE

    def _transform_to(
        self, match: RuleMatch, result: Rel | Transformation, home: RelSet, wanted: RelSubset | None
    ) -> None:
        self.fruitful.add(match.rule)
        if match.rule.prunes_old:
            self.prune(match.rels[0])
        if isinstance(result, Transformation):
            for rel, equivalent in result.equivalences:
                self.register(rel, equivalent)
            result = result.result
        for listener in self.listeners:
            listener.rule_production_succeeded(match, result, before=True)
        if wanted:
            self.memo.register_for(result, wanted)
        else:
            self.memo.register(result, home)
        for listener in self.listeners:
            listener.rule_production_succeeded(match, result, before=False)

    def _cannot_plan(self, goal: RelSubset) -> PlanError:
        """Name the lowest operator that no rule implements, or else the trait that none gives."""
        stuck, visited = goal, {goal}
        while below := [
            input
            for member in stuck.members or stuck.set.logical
            if not member.is_converter and (stuck.members or not self._delivered[stuck.set])
            for input in member.inputs
            if input.best is None and input not in visited
            if member.own_cost < math.inf or not self._delivered[input.set]
        ]:
            visited.add(stuck := below[0])
        wanted = goal.traits if stuck.traits.convention.is_abstract else stuck.traits
        missing = f"the convention {wanted.convention.name}"
        if any(traits.convention == wanted.convention for traits in self._delivered[stuck.set]):
            asked = (each for each in self._trait_defs if each.of(wanted) != each.default)
            missing = (
                " and ".join(f"the {each.name} {each.of(wanted)}" for each in asked) or missing
            )
        return PlanError(
            f"no rule that is switched on gives {stuck.set.original.pattern_class.__name__} "
            f"{missing}",
            hint="RESET the planner settings that you have changed",
        )


def _cost(cost_model: CostModel, rel: Rel, set: RelSet) -> float:
    return math.inf if isinstance(rel, AbstractConverter) else cost_model(rel, set)


@functools.cache
def _as_rule(enforcer: Enforcer) -> Rule:
    def on_match(context: Any, wanted: RelSubset, _original: Rel) -> Iterator[Rel]:
        return enforcer(context, wanted)

    return Rule(enforcer.__name__, Pattern(Rel), on_match, stage=Stage.PASS_THROUGH)
