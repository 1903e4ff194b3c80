"""A rule is a pattern and a function that yields equivalent plans. Hep and Volcano share it."""

import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.plan.rel import Rel
from engine.settings.definition import Setting


class Pattern:
    """An operand: a node of exactly this class (`Rel`: of any), whose first inputs match
    `inputs`. The rest, and those given as None, may be anything."""

    def __init__(
        self, kind: type[Rel], *inputs: Pattern | None, where: Callable[[Any], bool] | None = None
    ) -> None:
        self.kind, self.inputs, self.where = kind, inputs, where
        below = (each for input in inputs if input for each in input.operands)
        self.operands: list[tuple[Pattern, int]] = [(self, 0), *((p, n + 1) for p, n in below)]
        """This operand and those below in preorder, each with its distance from here."""

    def fits(self, node_class: type[Rel]) -> bool:
        return self.kind is node_class.pattern_class or self.kind is Rel

    def bindings(
        self, rel: Rel, candidates: Callable[[Rel], Sequence[Rel]]
    ) -> list[tuple[Rel, ...]]:
        """Each way to match at `rel`, as nodes in preorder. `candidates` opens up an input."""
        if not self.fits(type(rel)) or (self.where and not self.where(rel)):
            return []
        found: list[tuple[Rel, ...]] = [(rel,)]
        for place, pattern in enumerate(self.inputs):
            if pattern:
                tops = candidates(rel.inputs[place]) if place < len(rel.inputs) else ()
                below = [binding for top in tops for binding in pattern.bindings(top, candidates)]
                found = [binding + rest for binding in found for rest in below]
        return found


class Stage(enum.IntEnum):
    """What a rule does for the search. Matches of an earlier stage fire first."""

    SUBSTITUTE = 0
    """Its result is always better than what it matched."""
    EXPLORE = 1
    """It yields other logical plans."""
    IMPLEMENT = 2
    """It yields plans that can run."""
    PASS_THROUGH = 3
    """It fires for each subset that a consumer requires, and takes that before the matched nodes.
    It yields plans that have the subset's traits because they ask the same of their inputs."""


class Transformation(NamedTuple):
    """What a rule yields if, besides its result, it knows pairs of nodes to be equivalent."""

    result: Rel
    equivalences: Sequence[tuple[Rel, Rel]] = ()


OnMatch = Callable[..., Iterator[Rel | Transformation]]


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    pattern: Pattern
    on_match: OnMatch
    """Takes the planner's context, and then the matched nodes in preorder."""
    switches: tuple[Setting[bool], ...] = ()
    """The rule runs only while all of these are on."""
    stage: Stage = Stage.IMPLEMENT
    matches: Callable[..., bool] | None = None
    """A guard, which takes what `on_match` takes."""
    prunes_old: bool = False
    """Once the rule has a result, the top node that it matched triggers no other."""


class RuleMatch(NamedTuple):
    rule: Rule
    rels: tuple[Rel, ...]


def rule(
    pattern: Pattern,
    *switches: Setting[bool],
    stage: Stage = Stage.IMPLEMENT,
    matches: Callable[..., bool] | None = None,
    prunes_old: bool = False,
) -> Callable[[OnMatch], Rule]:
    """Declare a rule. It runs only if `phases` or a connection's extensions list it."""
    return lambda on_match: Rule(
        on_match.__name__, pattern, on_match, switches, stage, matches, prunes_old
    )


def _operands_for(rules: tuple[Rule, ...], node_class: type[Rel]) -> list[tuple[Rule, int]]:
    """Each rule that has an operand for such a node, with the operand's distance from the top."""
    return [
        (rule, depth)
        for rule in rules
        for operand, depth in rule.pattern.operands
        if operand.fits(node_class)
    ]


# Each query asks the same of the same lists.
operands_for: Callable[..., list[tuple[Rule, int]]] = functools.lru_cache(maxsize=4096)(
    _operands_for
)
