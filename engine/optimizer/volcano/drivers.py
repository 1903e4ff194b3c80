"""A driver decides when rules fire and when enforcers are made. This one does everything."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from engine.optimizer.rule import Pattern, Rule, RuleMatch, Stage
from engine.optimizer.volcano.converters import AbstractConverter
from engine.optimizer.volcano.memo import Member, RelSet, RelSubset
from engine.plan.rel import Rel
from engine.plan.traits import NONE, Traits

if TYPE_CHECKING:
    from engine.optimizer.volcano.planner import VolcanoPlanner


class RuleQueue:
    """Matches by stage, and within a stage first in, first out. None waits twice."""

    def __init__(self) -> None:
        self._stages: list[OrderedDict[RuleMatch, None]] = [OrderedDict() for _ in Stage]

    def __len__(self) -> int:
        return sum(map(len, self._stages))

    def add(self, match: RuleMatch) -> None:
        self._stages[match.rule.stage][match] = None

    def pop(self) -> RuleMatch | None:
        for waiting in self._stages:
            if waiting:
                return waiting.popitem(last=False)[0]
        return None


class RuleDriver(ABC):
    def __init__(self, planner: VolcanoPlanner) -> None:
        self.planner, self.queue = planner, RuleQueue()

    @abstractmethod
    def drive(self, goal: RelSubset) -> None:
        """Search until `goal` has its best plan."""

    def add(self, match: RuleMatch) -> None:
        """Hold a match until its turn."""
        self.queue.add(match)

    def on_require(self, subset: RelSubset) -> None:  # noqa: B027
        """A consumer has asked for these traits."""

    def on_produce(self, member: Member) -> None:  # noqa: B027
        """`member` is new, or has new neighbours since a merge."""

    def on_set_merged(self, survivor: RelSet, gone: RelSet) -> None:  # noqa: B027
        """`gone` now lives on in `survivor`."""


class IterativeRuleDriver(RuleDriver):
    """Drains the queue. Each required subset gets an abstract converter, which a rule expands."""

    def __init__(self, planner: VolcanoPlanner) -> None:
        super().__init__(planner)
        planner.add_rule(Rule("expand_conversion", Pattern(AbstractConverter), self._expand))
        self._required: list[RelSubset] = []

    def drive(self, goal: RelSubset) -> None:
        planner = self.planner
        while not (planner.is_spent and goal.live.best):
            if match := self.queue.pop():
                planner.fire(match)
            elif self._required:
                self._add_abstract_converters()
            else:
                break

    def on_require(self, subset: RelSubset) -> None:
        self._required.append(subset)

    def _add_abstract_converters(self) -> None:
        """One for each required subset, from the whole set: not one for each delivered subset."""
        required, self._required = self._required, []
        for subset in (each.live for each in required):
            whole = self.planner.memo.subset(subset.set, Traits(NONE))
            self.planner.memo.register_for(AbstractConverter(whole, subset.traits), subset)

    def _expand(self, _context: Any, converter: AbstractConverter) -> Iterator[Rel]:
        memo = self.planner.memo
        member = memo.members[converter]
        memo.remove(member)
        self.planner.enforce(memo.subset(member.set, converter.wanted))
        return iter(())
