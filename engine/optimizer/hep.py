"""The heuristic planner: apply rules that always help, from the top down, until none applies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.optimizer.rule import Rule
from engine.plan.rel import Rel


class HepPlanner:
    def __init__(self, rules: Sequence[Rule], context: Any, fired: set[str]) -> None:
        self._rules, self._context, self._fired = rules, context, fired
        self._by_class: dict[type[Rel], list[Rule]] = {}
        self._settled: dict[int, Rel] = {}

    def rewrite(self, rel: Rel) -> Rel:
        while id(rel) not in self._settled:
            changed = self._apply_first(rel)
            if changed is None:
                changed = rel.with_inputs([self.rewrite(input) for input in rel.inputs])
            if changed is rel:
                self._settled[id(rel)] = rel
            rel = changed
        return rel

    def _apply_first(self, rel: Rel) -> Rel | None:
        kind = type(rel)
        if kind not in self._by_class:
            self._by_class[kind] = [r for r in self._rules if r.pattern.kind in (kind, Rel)]
        for rule in self._by_class[kind]:
            for binding in rule.pattern.bindings(rel, lambda input: [input]):
                for result in rule.on_match(self._context, *binding):
                    self._fired.add(rule.name)
                    return result
        return None
