"""Calcite's rules that reshape joins. They are off by default: DPhyp finds orders far faster."""

from collections.abc import Iterable, Iterator

from engine.functions.registry import is_volatile
from engine.optimizer.context import Search
from engine.optimizer.rewrite.drill_logical import as_logical
from engine.optimizer.rule import Pattern, Stage, rule
from engine.optimizer.rules.join import Sides, broadcast
from engine.plan.expr import Expr
from engine.plan.logical import Filter, Join, JoinKind
from engine.plan.node import node
from engine.plan.physical import CorrelatePrel
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON
from engine.settings.planner import ENABLE_CORRELATE


@node
class Correlate(Join):
    """A join whose condition is a filter of its right input, applied anew for each left row."""


def _is_plain(join: Join) -> bool:
    return join.kind is JoinKind.INNER and not any(map(is_volatile, join.conjuncts))


@rule(Pattern(Join, where=_is_plain), stage=Stage.EXPLORE)
def join_commute(search: Search, join: Join) -> Iterator[Rel]:
    yield _inner(search, join.right, join.left, join.conjuncts)


@rule(Pattern(Join, Pattern(Join, where=_is_plain), where=_is_plain), stage=Stage.EXPLORE)
def join_associate(search: Search, top: Join, bottom: Join) -> Iterator[Rel]:
    """(A ⋈ B) ⋈ C is A ⋈ (B ⋈ C), where the conjuncts that name A stay on top."""
    a, b, c = bottom.left, bottom.right, top.right
    conjuncts = bottom.conjuncts + top.conjuncts
    below = [each for each in conjuncts if each.columns.isdisjoint(a.column_set)]
    if below:
        above = [each for each in conjuncts if each not in below]
        yield _inner(search, a, _inner(search, b, c, below), above)


@rule(
    Pattern(Join, where=lambda join: bool(join.conjuncts) and not join.kind.keeps_unmatched_right),
    ENABLE_CORRELATE,
    stage=Stage.EXPLORE,
)
def join_to_correlate(_: Search, join: Join) -> Iterator[Rel]:
    """A right row that no left row matches would never be seen, so RIGHT and FULL stay joins."""
    right = as_logical(Filter(join.right, join.conjuncts))
    yield as_logical(Correlate(join.left, right, join.kind, (), join.mark))


@rule(Pattern(Correlate, None, Pattern(Filter)))
def correlate_prule(search: Search, correlate: Correlate, filter: Filter) -> Iterator[Rel]:
    sides = Sides.of(
        correlate.replace(right=filter.input, conjuncts=filter.conjuncts), CorrelatePrel
    )
    yield sides.placed(search, SINGLETON, SINGLETON)
    yield from broadcast(search, sides)


def _inner(search: Search, left: Rel, right: Rel, conjuncts: Iterable[Expr]) -> Rel:
    """With its conjuncts in one fixed order, so that the memo knows a join that it has."""
    ranks = search.notes.setdefault(_inner, {})
    ordered = sorted(conjuncts, key=lambda conjunct: ranks.setdefault(conjunct, len(ranks)))
    return as_logical(Join(left, right, JoinKind.INNER, tuple(ordered)))
