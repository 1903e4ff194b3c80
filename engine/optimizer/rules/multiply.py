"""Series, unnesting and grouping sets, which multiply rows where they are."""

import math
from collections.abc import Iterator

from engine.optimizer.context import Context, Search
from engine.optimizer.estimate import Estimator, domain_of, rows_of
from engine.optimizer.rewrite.pushdown import pushed_below
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import Column, Literal
from engine.plan.logical import Filter
from engine.plan.multiply import Expand, ExpandPrel, Repeat, RepeatPrel, Unnest, UnnestPrel
from engine.plan.rel import Rel
from engine.plan.traits import BROADCAST

_GUESSED_COPIES = 5


@rule(Pattern(Filter, Pattern(Rel, where=lambda rel: isinstance(rel, Repeat | Unnest))))
def filter_multiply_transpose(_: Context, filter: Filter, below: Rel) -> Iterator[Rel]:
    yield from pushed_below(filter, below, below.inputs[0].column_set)


@rule(Pattern(Repeat))
def repeat_prule(search: Search, repeat: Repeat) -> Iterator[Rel]:
    """The tasks divide a long series among them."""
    if (
        isinstance(repeat.count, Literal)
        and not repeat.input.columns
        and not search.is_small(repeat)
    ):
        yield RepeatPrel(search.require(repeat.input, BROADCAST), repeat.count, repeat.number, True)
        return
    for input in search.placements(repeat.input):
        yield RepeatPrel(input, *repeat.attributes)


@rule(Pattern(Unnest))
def unnest_prule(search: Search, unnest: Unnest) -> Iterator[Rel]:
    for input in search.placements(unnest.input):
        yield UnnestPrel(input, *unnest.attributes)


@rule(Pattern(Expand))
def expand_prule(search: Search, expand: Expand) -> Iterator[Rel]:
    for distribution in search.distributions(expand.input):
        yield ExpandPrel(search.require(expand.input, distribution), *expand.attributes)


@rows_of.register
def _(repeat: Repeat, estimator: Estimator) -> float:
    copies = repeat.count.value or 0 if isinstance(repeat.count, Literal) else _GUESSED_COPIES
    return estimator.rows(repeat.input) * copies


@rows_of.register
def _(unnest: Unnest, estimator: Estimator) -> float:
    return estimator.rows(unnest.input) * _GUESSED_COPIES


@rows_of.register
def _(expand: Expand, estimator: Estimator) -> float:
    return estimator.rows(expand.input) * len(expand.variants)


@domain_of.register
def _(unnest: Unnest, column: Column, estimator: Estimator) -> float:
    """Elements, such as tags and words, tend to come in many lists."""
    return math.sqrt(estimator.rows(unnest))


@domain_of.register
def _(expand: Expand, column: Column, estimator: Estimator) -> float:
    values = dict.fromkeys(variant[expand.outputs.index(column)] for variant in expand.variants)
    return sum(estimator.domain(value) if value.columns else 1 for value in values)
