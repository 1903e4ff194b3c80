"""What changes a plan's traits and leaves its rows: converter rules and enforcers."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine.optimizer.rule import Pattern, Rule
from engine.optimizer.volcano.memo import RelSubset
from engine.plan.node import derived, node
from engine.plan.rel import Rel
from engine.plan.traits import Convention, Traits

# Yields nodes that give a subset its traits, over other subsets of the same set.
Enforcer = Callable[[Any, RelSubset], Iterator[Rel]]


class TraitDef(NamedTuple):
    """One kind of trait, and how the plans of a convention come by it."""

    name: str
    convention: Convention
    of: Callable[[Traits], object]
    default: object
    """The value that asks for nothing."""
    enforcers: Sequence[Enforcer]


@node
class AbstractConverter(Rel):
    """Stands, at infinite cost, for whatever would give its input the `wanted` traits."""

    input: Rel
    wanted: Traits

    @derived
    def traits(self) -> Traits:
        return self.wanted


@dataclass(frozen=True)
class ConverterRule:
    """Turns any plan of one convention into a plan of another."""

    name: str
    source: Convention
    target: Convention
    convert: Callable[[Any, Rel], Rel]
    """Takes the planner's context and the input."""


def converter(
    source: Convention, target: Convention
) -> Callable[[Callable[[Any, Rel], Rel]], ConverterRule]:
    return lambda convert: ConverterRule(convert.__name__, source, target, convert)


class ConversionGraph:
    """Conventions are its vertices, and converter rules its edges."""

    def __init__(self) -> None:
        self.edges: list[ConverterRule] = []

    def shortest_chains(self, source: Convention) -> dict[Convention, list[ConverterRule]]:
        """The fewest converters that lead to each convention within reach."""
        chains: dict[Convention, list[ConverterRule]] = {source: []}
        pending = deque([source])
        while pending:
            here = pending.popleft()
            for edge in self.edges:
                if edge.source == here and edge.target not in chains:
                    chains[edge.target] = [*chains[here], edge]
                    pending.append(edge.target)
        del chains[source]
        return chains

    def rules_from(self, subset: RelSubset) -> Iterator[Rule]:
        """For each shortest chain, a rule that applies it to `subset`."""
        for chain in self.shortest_chains(subset.traits.convention).values():
            yield Rule(chain[-1].name, Pattern(Rel), functools.partial(_apply, chain, subset))


def _apply(chain: list[ConverterRule], rel: Rel, context: Any, _matched: Rel) -> Iterator[Rel]:
    for edge in chain:
        yield (rel := edge.convert(context, rel))
