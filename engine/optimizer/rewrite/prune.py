"""Drop each column as soon as nothing above needs it."""

import functools
from collections.abc import Sequence

from engine.plan.expr import Column
from engine.plan.logical import Aggregate, Project, Scan, UnionAll, Values, keep
from engine.plan.multiply import Expand
from engine.plan.rel import Rel
from engine.plan.sharing import SharedScan, With
from engine.plan.window import Window


def prune_columns(rel: Rel, needed: frozenset[Column]) -> Rel:
    """`rel` with just those of its columns that are `needed`."""
    rel = _prune_below(rel, needed)
    return keep(rel, (column for column in rel.columns if column in needed))


def _prune_below(rel: Rel, needed: frozenset[Column]) -> Rel:
    if isinstance(rel, With):
        return _prune_share(rel, needed)
    if isinstance(rel, Window) and needed.isdisjoint(rel.defines):
        return _prune_below(rel.input, needed)
    rel = trim(rel, needed)
    if isinstance(rel, Project):
        return rel.with_inputs([_prune_below(rel.input, rel.uses)])
    return rel.with_inputs([prune_columns(input, needed | rel.uses) for input in rel.inputs])


def _prune_share(rel: With, needed: frozenset[Column]) -> Rel:
    body = prune_columns(rel.body, needed)
    readers = [e for e in body.walk() if isinstance(e, SharedScan) and e.share.id == rel.id]
    if not readers:
        return body
    read = {place for reader in readers for place in reader.places}
    kept = {p: source for p, source in zip(rel.places, rel.sources, strict=True) if p in read}
    producer = prune_columns(rel.producer, frozenset(kept.values()))
    return With(body, producer, rel.id, tuple(kept), tuple(kept.values()))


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


@trim.register
def _(scan: SharedScan, needed: frozenset[Column]) -> Rel:
    places = _needed(scan.places, scan.outputs, needed)
    return SharedScan(scan.share, places, _needed(scan.outputs, scan.outputs, needed))


@trim.register
def _(window: Window, needed: frozenset[Column]) -> Rel:
    return window.replace(calls=_needed(window.calls, window.defines, needed))


@trim.register
def _(expand: Expand, needed: frozenset[Column]) -> Rel:
    variants = tuple(_needed(variant, expand.outputs, needed) for variant in expand.variants)
    return Expand(expand.input, variants, _needed(expand.outputs, expand.outputs, needed))


def _needed[T](
    items: Sequence[T], columns: Sequence[Column], needed: frozenset[Column]
) -> tuple[T, ...]:
    return tuple(item for item, column in zip(items, columns, strict=True) if column in needed)
