"""Windows, and the operators that make several rows of one."""

from collections.abc import Iterator

from engine.columns.batch import Batch
from engine.exec.operators.contenders import ContendersOp
from engine.exec.operators.multiply import ExpandOp, RepeatOp, UnnestOp
from engine.exec.operators.window import WindowOp
from engine.exec.pipeline import Pipeline, produce
from engine.plan.fragment import Step
from engine.plan.multiply import ExpandPrel, RepeatPrel, UnnestPrel
from engine.plan.window import ContendersPrel, WindowPrel


@produce.register
def _(node: WindowPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(WindowOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: ContendersPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(ContendersOp(node, pipeline.memory(step)), *step.inputs)


@produce.register
def _(node: RepeatPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    task = pipeline.task
    return pipeline.drive(RepeatOp(node, task.partition, task.fragment.width), *step.inputs)


@produce.register
def _(node: UnnestPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(UnnestOp(node), *step.inputs)


@produce.register
def _(node: ExpandPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    return pipeline.drive(ExpandOp(node), *step.inputs)
