"""Find the rule matches that a new node completes, and hold them until their turn."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from engine.optimizer.rule import Rule
from engine.optimizer.volcano.memo import Memo, RelSubset
from engine.plan.rel import Rel


class RuleMatch(NamedTuple):
    rule: Rule
    rels: tuple[Rel, ...]


class RuleQueue:
    """Matches, first in and first out. Each binding enters once, unless it is asked for again."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._operands: dict[type[Rel], list[tuple[Rule, int]]] = defaultdict(list)
        for rule in rules:
            for operand, depth in rule.pattern.operands():
                self._operands[operand.kind].append((rule, depth))
        self._waiting: deque[RuleMatch] = deque()
        self._is_waiting: dict[RuleMatch, bool] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add_matches(self, rel: Rel, memo: Memo) -> None:
        """Queue the matches in which `rel` takes part, as any operand."""
        for rule, depth in self._operands.get(type(rel), ()):
            tops = [rel]
            for _ in range(depth):
                tops = [parent for top in tops for parent in memo.set_of(top).parents]
            for top in tops:
                for rels in rule.pattern.bindings(top, _members):
                    if (match := RuleMatch(rule, rels)) not in self._is_waiting:
                        self.add(match)

    def add(self, match: RuleMatch) -> None:
        if not self._is_waiting.get(match):
            self._is_waiting[match] = True
            self._waiting.append(match)

    def pop(self) -> RuleMatch:
        match = self._waiting.popleft()
        self._is_waiting[match] = False
        return match


def _members(input: Rel) -> list[Rel]:
    assert isinstance(input, RelSubset)
    return input.live.rels
