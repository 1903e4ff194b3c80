"""Rows that one task holds to read them again: shares, work tables and spools."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence

from engine.columns.batch import Batch, coalesce
from engine.exec.operators.seen import Seen
from engine.exec.pipeline import Pipeline, produce
from engine.plan import sharing
from engine.plan.expr import Column
from engine.plan.fragment import Step

# Gives some rows, and the column at each place of them.
_Source = Callable[[], tuple[list[Batch], dict[int, Column]]]
_SOURCES: weakref.WeakKeyDictionary[Pipeline, dict[int | str, _Source]] = (
    weakref.WeakKeyDictionary()
)


@produce.register
def _(node: sharing.WithPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    body, producer = step.inputs
    columns = dict(zip(node.places, node.sources, strict=True))
    with _offered(pipeline, node.id, _computed_once(pipeline, producer, columns, step)):
        yield from pipeline.run(body)


@produce.register
def _(node: sharing.SharedScanPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return _read(pipeline, node.id, zip(node.places, node.outputs, strict=True))


@produce.register
def _(node: sharing.WorkTablePrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return _read(pipeline, node.id, enumerate(node.outputs))


@produce.register
def _(node: sharing.SpoolPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return _read(pipeline, step.label, enumerate(node.columns))


@produce.register
def _(node: sharing.RecursiveUnionPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    memory = pipeline.memory(step)
    seen = Seen(node.outputs, memory) if node.distinct else None

    def round(branch: int) -> Batch:
        names = list(zip(node.outputs, node.sources[branch], strict=True))
        parts = [batch.renamed(names) for batch in pipeline.run(step.inputs[branch])]
        rows = Batch.concat(node.outputs, parts).compact()
        return seen.add(rows) if seen and rows.rows else rows

    with contextlib.ExitStack() as spools:
        for spool in step.inputs[1].walk():
            if isinstance(spool.node, sharing.SpoolPrel) and spool.label not in _sources(pipeline):
                source = _computed_once(
                    pipeline, spool.inputs[0], dict(enumerate(spool.node.columns)), step
                )
                spools.enter_context(_offered(pipeline, spool.label, source))
        rows = round(0)
        while rows.rows:
            memory.grow(size := rows.nbytes)
            yield from rows.pieces()
            work = list(rows.pieces()), dict(enumerate(node.outputs))
            with _offered(pipeline, node.id, lambda: work):  # noqa: B023
                rows = round(1)
            memory.shrink(size)


def _computed_once(
    pipeline: Pipeline, step: Step, columns: dict[int, Column], holder: Step
) -> _Source:
    @functools.cache
    def rows() -> tuple[list[Batch], dict[int, Column]]:
        labels: Sequence[Column] = list(columns.values())
        batches = []
        for batch in coalesce(pipeline.run(step), labels):
            batches.append(batch.select(labels).compact())
            pipeline.memory(holder).grow(batches[-1].nbytes)
        return batches, columns

    return rows


@contextlib.contextmanager
def _offered(pipeline: Pipeline, key: int | str, source: _Source) -> Iterator[None]:
    sources = _sources(pipeline)
    sources[key] = source
    try:
        yield
    finally:
        del sources[key]


def _read(
    pipeline: Pipeline, key: int | str, outputs: Iterable[tuple[int, Column]]
) -> Iterator[Batch]:
    batches, columns = _sources(pipeline)[key]()
    names = [(output, columns[place]) for place, output in outputs]
    return (batch.renamed(names) for batch in batches)


def _sources(pipeline: Pipeline) -> dict[int | str, _Source]:
    return _SOURCES.setdefault(pipeline, {})
