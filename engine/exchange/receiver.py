"""Read the blocks that an exchange's senders made for one task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from engine.columns.batch import Batch
from engine.columns.ordering import sort_rows
from engine.exchange.block import Block
from engine.plan.physical import Exchange


def receive(exchange: Exchange, blocks: Iterable[Block]) -> Iterator[Batch]:
    batches = (batch for block in blocks for batch in block.batches(exchange.columns))
    order = exchange.traits.collation
    if not order:
        yield from batches
        return
    runs = Batch.concat(exchange.columns, list(batches))
    keys = [runs[key.column] for key in order]
    yield from runs.take(sort_rows(keys, [key.direction for key in order], runs.rows)).pieces()
