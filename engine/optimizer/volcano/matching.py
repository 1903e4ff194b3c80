"""Find the rule matches that a new member completes."""

from collections.abc import Iterator

from engine.optimizer.rule import Rule, RuleMatch, Stage, operands_for
from engine.optimizer.volcano.memo import Member, RelSet, RelSubset
from engine.plan.rel import Rel


class RuleIndex:
    """The operands of all rules, by the class of node that they take."""

    def __init__(self) -> None:
        self.rules: dict[Rule, None] = {}
        self._operands: dict[type[Rel], list[tuple[Rule, int]]] = {}
        self._pass_throughs: list[Rule] = []
        self._found: set[RuleMatch] = set()

    def add(self, rule: Rule) -> None:
        if rule.stage is Stage.PASS_THROUGH:
            self._pass_throughs.append(rule)
        else:
            self.rules[rule] = None
            self._operands.clear()

    def remove(self, rule: Rule) -> None:
        self.rules.pop(rule, None)
        self._pass_throughs = [each for each in self._pass_throughs if each is not rule]
        self._operands.clear()

    def new_matches(self, member: Member) -> Iterator[RuleMatch]:
        """The matches in which `member` may be any operand. None is found twice."""
        for rule, depth in self._operands_for(type(member.rel)):
            tops = [member]
            for _ in range(depth):
                tops = [parent for top in tops for parent in top.set.parents]
            for top in tops:
                for rels in rule.pattern.bindings(top.rel, _candidates):
                    if (match := RuleMatch(rule, rels)) not in self._found:
                        self._found.add(match)
                        yield match

    def pass_throughs(self, set: RelSet) -> list[RuleMatch]:
        return [
            RuleMatch(rule, rels)
            for member in set.logical
            for rule in self._pass_throughs
            for rels in rule.pattern.bindings(member.rel, _candidates)
        ]

    def _operands_for(self, kind: type[Rel]) -> list[tuple[Rule, int]]:
        if kind not in self._operands:
            self._operands[kind] = operands_for(tuple(self.rules), kind)
        return self._operands[kind]


def _candidates(input: Rel) -> list[Rel]:
    """A logical node takes its input in any form; a physical one has required traits of it."""
    assert isinstance(input, RelSubset)
    return input.set.live.rels if input.traits.convention.is_abstract else input.live.rels
