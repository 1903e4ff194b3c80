"""Read the blocks that an exchange's senders made for one task."""

from collections.abc import Iterable, Iterator

from engine.columns.batch import BATCH_ROWS, Batch
from engine.exchange.block import Block
from engine.exchange.merge import merge, rows_between, sorted_rows
from engine.plan.physical import Exchange
from engine.plan.ranges import OrderedUnionExchange

_LEAST_PIECE_ROWS = 1024


def receive(exchange: Exchange, blocks: Iterable[Block]) -> Iterator[Batch]:
    columns, order = exchange.columns, exchange.traits.collation
    if not order or isinstance(exchange, OrderedUnionExchange):
        yield from (batch for block in blocks for batch in block.batches(columns))
        return
    filled = [block for block in blocks if block.rows]
    runs = [block.batches(columns) for block in filled]
    if len(runs) == 1:
        yield from runs[0]
    elif sum(block.rows for block in filled) <= BATCH_ROWS:
        rows = Batch.concat(columns, [batch for run in runs for batch in run])
        yield rows.take(sorted_rows(rows, order))
    else:
        yield from merge(runs, columns, order, max(BATCH_ROWS // len(runs), _LEAST_PIECE_ROWS))


def receive_parts(
    exchange: Exchange, blocks: Iterable[Block], fractions: Iterable[tuple[float, float]]
) -> Iterator[Batch]:
    """Of each block, the rows between two fractions of its length."""
    for block, (start, stop) in zip(blocks, fractions, strict=True):
        batches = block.batches(exchange.columns)
        yield from rows_between(batches, round(start * block.rows), round(stop * block.rows))
