"""Drop each column as soon as nothing above needs it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeVar

from engine.plan.expr import Column
from engine.plan.logical import Aggregate, Project, Scan, UnionAll, Values, keep
from engine.plan.rel import Rel

T = TypeVar("T")


def prune_columns(rel: Rel, needed: frozenset[Column]) -> Rel:
    """`rel` with just those of its columns that are `needed`."""
    rel = _prune_below(rel, needed)
    return keep(rel, (column for column in rel.columns if column in needed))


def _prune_below(rel: Rel, needed: frozenset[Column]) -> Rel:
    rel = trim(rel, needed)
    if isinstance(rel, Project):
        return rel.with_inputs([_prune_below(rel.input, rel.uses)])
    return rel.with_inputs([prune_columns(input, needed | rel.uses) for input in rel.inputs])


@functools.singledispatch
def trim(rel: Rel, needed: frozenset[Column]) -> Rel:
    """One node, no longer defining columns that are not needed."""
    return rel


@trim.register
def _(scan: Scan, needed: frozenset[Column]) -> Rel:
    fields = _needed(scan.fields, scan.outputs, needed)
    return scan.replace(fields=fields, outputs=_needed(scan.outputs, scan.outputs, needed))


@trim.register
def _(values: Values, needed: frozenset[Column]) -> Rel:
    rows = tuple(_needed(row, values.outputs, needed) for row in values.rows)
    return Values(_needed(values.outputs, values.outputs, needed), rows)


@trim.register
def _(project: Project, needed: frozenset[Column]) -> Rel:
    return Project(project.input, _needed(project.items, project.columns, needed))


@trim.register
def _(aggregate: Aggregate, needed: frozenset[Column]) -> Rel:
    return aggregate.replace(calls=_needed(aggregate.calls, aggregate.defines, needed))


@trim.register
def _(union: UnionAll, needed: frozenset[Column]) -> Rel:
    sources = tuple(_needed(source, union.outputs, needed) for source in union.sources)
    return UnionAll(union.branches, sources, _needed(union.outputs, union.outputs, needed))


def _needed(
    items: Sequence[T], columns: Sequence[Column], needed: frozenset[Column]
) -> tuple[T, ...]:
    return tuple(item for item, column in zip(items, columns, strict=True) if column in needed)
