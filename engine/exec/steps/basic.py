"""Scans, receivers, joins, aggregates, sorts and the operators that work row by row."""

import itertools
from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.exchange.receiver import receive, receive_parts
from engine.exec.operators.aggregate import AggregateOp, GroupingSetsOp
from engine.exec.operators.base import Held
from engine.exec.operators.join import INDEX_BYTES_PER_ROW, JoinOp
from engine.exec.operators.join_on_disk import join_on_disk
from engine.exec.operators.rowwise import FilterOp, LimitOp, ProjectOp
from engine.exec.operators.scan import RuntimeFilter, ScanOp, columns_by_first_use
from engine.exec.operators.seen import FirstDistinctOp
from engine.exec.operators.sort import SortOp, TopNOp
from engine.exec.pipeline import Pipeline, produce
from engine.exec.task import Port
from engine.plan import physical
from engine.plan.fragment import Step
from engine.plan.multiply import ExpandPrel
from engine.settings.execution import COLUMN_CACHE


@produce.register
def _(node: physical.ScanPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    tests = ((key.column, pipeline.runtime_filter(key, step)) for key in step.tests)
    filters = [(column, filter) for column, filter in tests if filter]
    cache = pipeline.budget if pipeline.task.settings[COLUMN_CACHE] else None
    groups = columns_by_first_use(node, (each.node for each in pipeline.above(step)))
    scan = ScanOp(node, groups, filters, cache, pipeline.profile.steps[step.label], pipeline.timing)
    for split in pipeline.task.splits[step.label]:
        pipeline.checkpoint()
        yield from scan.read(split)


@produce.register
def _(node: physical.ValuesPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    vectors = (
        concat(column.type, [row[place].vector for row in node.rows])
        for place, column in enumerate(node.outputs)
    )
    yield Batch.of(len(node.rows), node.outputs, vectors)


@produce.register
def _(node: physical.Exchange, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    assert step.sender is not None
    blocks, cuts = pipeline.inputs[Port(step.sender)], pipeline.task.cuts.get(step.sender)
    for batch in receive_parts(node, blocks, cuts) if cuts else receive(node, blocks):
        pipeline.profile.rows_received += batch.rows
        yield batch


@produce.register
def _(node: physical.FilterPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(FilterOp(node), *step.inputs)


@produce.register
def _(node: physical.ProjectPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(ProjectOp(node), *step.inputs)


@produce.register
def _(node: physical.LimitPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(LimitOp(node), *step.inputs)


@produce.register
def _(node: physical.AggPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    has_sets = any(isinstance(each.node, ExpandPrel) for each in step.walk())
    by_set = has_sets and node.phase is physical.Phase.PARTIAL and bool(node.keys)
    operator = (GroupingSetsOp if by_set else AggregateOp)(node, pipeline.memory(step))
    return pipeline.drive(operator, *step.inputs)


@produce.register
def _(node: physical.FirstDistinctPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(FirstDistinctOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.SortPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(SortOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.TopNPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(TopNOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: physical.JoinPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    probe, build = step.inputs
    memory = pipeline.memory(step)
    held, arriving = Held(node.build.columns, memory, INDEX_BYTES_PER_ROW), pipeline.run(build)
    if not all(map(held.offer, arriving)):
        pipeline.filters.update(dict.fromkeys(key.filter for key in step.supplies))
        everything = itertools.chain(held.drain_gradually(), arriving)
        yield from join_on_disk(node, everything, pipeline.run(probe), memory)
        return
    rows = held.drain_as_one()
    join = JoinOp(node, rows, memory)
    for key in step.supplies:
        pipeline.filters[key.filter] = RuntimeFilter(rows[key.column], join.index_of(key.column))
    yield from pipeline.drive(join, probe)


@produce.register
def _(node: physical.UnionAllPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    for branch, sources in zip(step.inputs, node.sources, strict=True):
        for batch in pipeline.run(branch):
            yield batch.renamed(zip(node.outputs, sources, strict=True))


@produce.register
def _(node: physical.ScreenPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return (batch.fetched() for batch in pipeline.run(*step.inputs))
