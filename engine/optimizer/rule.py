"""A rule is a pattern and a function that yields equivalent plans. Hep and Volcano share it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from engine.plan.rel import Rel
from engine.settings.definition import Setting


class Pattern:
    """An operand: a node of exactly this class (`Rel`: of any), whose first inputs match
    `inputs`. The rest may be anything."""

    def __init__(
        self, kind: type[Rel], *inputs: Pattern, where: Callable[[Any], bool] | None = None
    ) -> None:
        self.kind, self.inputs, self.where = kind, inputs, where

    def accepts(self, rel: Rel) -> bool:
        return self.kind in (type(rel), Rel) and (self.where is None or self.where(rel))

    def bindings(self, rel: Rel, candidates: Callable[[Rel], list[Rel]]) -> list[tuple[Rel, ...]]:
        """Each way to match at `rel`, as nodes in preorder. `candidates` opens up an input."""
        if not self.accepts(rel):
            return []
        found: list[tuple[Rel, ...]] = [(rel,)]
        for pattern, input in zip(self.inputs, rel.inputs, strict=False):
            below = [b for each in candidates(input) for b in pattern.bindings(each, candidates)]
            found = [binding + rest for binding in found for rest in below]
        return found

    def operands(self, depth: int = 0) -> Iterator[tuple[Pattern, int]]:
        """The operands in preorder, each with its distance from the top."""
        yield self, depth
        for input in self.inputs:
            yield from input.operands(depth + 1)


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    pattern: Pattern
    on_match: Callable[..., Iterator[Rel]]
    """Takes the planner's context, and then the matched nodes in preorder."""
    switches: tuple[Setting[bool], ...] = ()
    """The rule runs only while all of these are on."""


def rule(
    pattern: Pattern, *switches: Setting[bool]
) -> Callable[[Callable[..., Iterator[Rel]]], Rule]:
    """Declare a rule. It runs only if `phases` lists it."""
    return lambda on_match: Rule(on_match.__name__, pattern, on_match, switches)
