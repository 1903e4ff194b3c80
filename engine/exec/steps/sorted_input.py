"""Merge joins, and aggregates of sorted rows."""

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.exec.operators.join import JoinOp
from engine.exec.operators.sorted_input import StreamAggOp, merge_windows
from engine.exec.pipeline import Pipeline, produce
from engine.plan.fragment import Step
from engine.plan.physical import AggPrel, MergeJoinPrel, StreamAggPrel


@produce.register
def _(node: StreamAggPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    if not node.keys:
        return produce.dispatch(AggPrel)(node, step, pipeline)
    return pipeline.drive(StreamAggOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: MergeJoinPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    memory = pipeline.memory(step)
    for probe, build in merge_windows(node, [pipeline.run(each) for each in step.inputs], memory):
        held = memory.size
        join = JoinOp(node, build, memory)
        if probe.rows and not join.done:
            yield from join.push(probe)
        yield from join.finish()
        memory.shrink(memory.size - held)
