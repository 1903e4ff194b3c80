"""The heuristic planner: apply rules that always help until none applies. It knows no costs."""

import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from engine.optimizer.listener import Listener
from engine.optimizer.rule import Rule, RuleMatch, Transformation, operands_for
from engine.plan.rel import Rel


class MatchOrder(enum.Enum):
    TOP_DOWN = enum.auto()
    BOTTOM_UP = enum.auto()


class RuleSet(NamedTuple):
    """A step of a program. At each node, the first rule that has a result wins."""

    rules: Sequence[Rule]
    order: MatchOrder = MatchOrder.TOP_DOWN
    limit: float = math.inf
    """The most rewrites to make."""


class HepPlanner:
    def __init__(self, context: Any, listeners: Sequence[Listener] = ()) -> None:
        self.context, self.listeners = context, listeners
        self.fired: set[str] = set()
        """The rules that have changed something."""

    def run(self, program: Iterable[RuleSet], rel: Rel) -> Rel:
        for step in program:
            rel = _Pass(self, step).rewrite(rel)
        return rel


class _Pass:
    """One set of rules, to a fixpoint. A node with several parents is rewritten once."""

    def __init__(self, planner: HepPlanner, step: RuleSet) -> None:
        self._planner, self._rules, self._allowance = planner, tuple(step.rules), step.limit
        moves = self._apply_first, self._rewrite_inputs
        self._first, self._second = moves if step.order is MatchOrder.TOP_DOWN else moves[::-1]
        self._by_class: dict[type[Rel], list[Rule]] = {}
        # The node is kept beside its outcome so that no other can take its id.
        self._outcomes: dict[int, tuple[Rel, Rel]] = {}

    def rewrite(self, original: Rel) -> Rel:
        rel = original
        while id(rel) not in self._outcomes:
            changed = self._first(rel)
            if changed is rel:
                changed = self._second(rel)
            if changed is rel:
                self._outcomes[id(rel)] = rel, rel
            rel = changed
        outcome = self._outcomes[id(rel)][1]
        self._outcomes[id(original)] = original, outcome
        return outcome

    def _rewrite_inputs(self, rel: Rel) -> Rel:
        return rel.with_inputs([self.rewrite(input) for input in rel.inputs])

    def _apply_first(self, rel: Rel) -> Rel:
        kind = type(rel)
        if (rules := self._by_class.get(kind)) is None:
            operands = operands_for(self._rules, kind)
            rules = self._by_class[kind] = [rule for rule, depth in operands if not depth]
        for rule in rules if self._allowance > 0 else ():
            for rels in rule.pattern.bindings(rel, _itself):
                if (result := self._fire(rule, rels)) is not None:
                    return result
        return rel

    def _fire(self, rule: Rule, rels: tuple[Rel, ...]) -> Rel | None:
        context, listeners = self._planner.context, self._planner.listeners
        if rule.matches and not rule.matches(context, *rels):
            return None
        for listener in listeners:
            listener.rule_attempted(RuleMatch(rule, rels), before=True)
        result = next(rule.on_match(context, *rels), None)
        if isinstance(result, Transformation):
            result = result.result
        if result is not None:
            self._allowance -= 1
            self._planner.fired.add(rule.name)
            for listener in listeners:
                listener.rule_production_succeeded(RuleMatch(rule, rels), result, before=True)
                listener.rel_equivalence_found(result, rels[0])
                listener.rel_discarded(rels[0])
                listener.rule_production_succeeded(RuleMatch(rule, rels), result, before=False)
        for listener in listeners:
            listener.rule_attempted(RuleMatch(rule, rels), before=False)
        return result


def _itself(input: Rel) -> tuple[Rel]:
    return (input,)
