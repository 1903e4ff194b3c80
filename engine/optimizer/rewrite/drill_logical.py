"""Drill's logical rules: from the convention NONE to LOGICAL, where the search begins."""

from collections.abc import Iterator
from typing import Any

from engine.optimizer.estimate import equated
from engine.optimizer.rule import Pattern, Rule, rule
from engine.plan.expr import Column, Expr
from engine.plan.logical import Filter, Join, JoinKind, Limit, Project, Scan, Screen, UnionAll
from engine.plan.node import node
from engine.plan.rel import Rel
from engine.plan.traits import LOGICAL, Collation, Traits

_LOGICAL_CLASSES: dict[type[Rel], type[Rel]] = {}


@node
class Sort(Rel):
    """Its input, in order."""

    input: Rel
    order: Collation


def as_logical(rel: Rel) -> Rel:
    """The same node in the convention LOGICAL. Patterns take it for its plain class."""
    plain = rel.pattern_class
    if plain not in _LOGICAL_CLASSES:
        name, members = f"Drill{plain.__name__}Rel", {"traits": Traits(LOGICAL)}
        _LOGICAL_CLASSES.setdefault(plain, type(name, (plain,), members, stands_for=plain))
    return _LOGICAL_CLASSES[plain](*rel.field_values)


def _is_plain(rel: Rel) -> bool:
    return type(rel) is rel.pattern_class


def _one_to_one(name: str, kind: type[Rel]) -> Rule:
    def convert(_: Any, rel: Rel) -> Iterator[Rel]:
        yield as_logical(rel)

    return Rule(name, Pattern(kind, where=_is_plain), convert)


drill_scan_rule = _one_to_one("drill_scan_rule", Scan)
drill_filter_rule = _one_to_one("drill_filter_rule", Filter)
drill_project_rule = _one_to_one("drill_project_rule", Project)
drill_union_all_rule = _one_to_one("drill_union_all_rule", UnionAll)
drill_rel_rule = _one_to_one("drill_rel_rule", Rel)
"""For windows, aggregations and every other class, an extension's too."""


@rule(Pattern(Join, where=_is_plain))
def drill_join_rule(_: Any, join: Join) -> Iterator[Rel]:
    """An inner join keeps its keys, and a filter above it tests the rest. Any other join needs
    its whole condition to tell which rows have no match."""
    keys = tuple(filter(_equates_columns, join.conjuncts))
    rest = tuple(conjunct for conjunct in join.conjuncts if conjunct not in keys)
    if join.kind is JoinKind.INNER and keys and rest:
        yield as_logical(Filter(as_logical(join.replace(conjuncts=keys)), rest))
    else:
        yield as_logical(join)


@rule(Pattern(Limit, where=_is_plain))
def drill_limit_rule(_: Any, limit: Limit) -> Iterator[Rel]:
    """ORDER BY with an offset or a fetch is a Limit over a Sort; without keys, just the Limit."""
    yield _over_sort(limit)


@rule(Pattern(Screen, where=lambda screen: _is_plain(screen) and bool(screen.order)))
def drill_sort_rule(_: Any, screen: Screen) -> Iterator[Rel]:
    """ORDER BY without either is a Sort."""
    below = screen.input
    while isinstance(below, Project):
        below = below.input
    if not (isinstance(below, Limit) and below.order):
        yield _over_sort(screen)


def _over_sort(rel: Limit | Screen) -> Rel:
    input = as_logical(Sort(rel.input, rel.order)) if rel.order else rel.input
    return as_logical(rel.with_inputs([input]))


def _equates_columns(conjunct: Expr) -> bool:
    sides = equated(conjunct)
    return sides is not None and all(isinstance(side, Column) for side in sides)
