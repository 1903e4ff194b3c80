"""Write a task's rows to staged files, and report the files."""

from collections.abc import Iterator

import numpy as np

from engine import types
from engine.columns.batch import BATCH_ROWS, Batch
from engine.columns.vector import Numbers
from engine.exec.operators.base import Held
from engine.exec.pipeline import Pipeline, produce
from engine.plan.fragment import Step
from engine.plan.write import WriterPrel
from engine.storage.partitions import text_vector

# Rows wait until each partition has a good many. Joining them takes as much memory again.
_WAITING_BYTES = 256 << 20
_SHARE_OF_BUDGET = 1 / 4


@produce.register
def _(node: WriterPrel, step: Step, pipeline: Pipeline) -> Iterator[Batch]:
    held, writer = Held(node.sources, pipeline.memory(step)), node.destination.writer()
    most_bytes = min(_WAITING_BYTES, pipeline.budget.limit * _SHARE_OF_BUDGET)

    def flush() -> None:
        if held.rows:
            writer.write(held.drain_as_one().vectors(node.sources))

    try:
        for batch in pipeline.run(*step.inputs):
            has_room = held.offer(batch) and held.size <= most_bytes
            enough = held.rows >= BATCH_ROWS // 2 and not node.destination.is_partitioned
            if enough or not has_room:
                flush()
        flush()
        files = writer.finish()
    finally:
        writer.abandon()
    columns = (
        text_vector([file.name for file in files]),
        text_vector([file.folder for file in files]),
        Numbers(types.BIGINT, np.array([file.rows for file in files], np.int64)),
    )
    yield Batch.of(len(files), node.outputs, columns)
