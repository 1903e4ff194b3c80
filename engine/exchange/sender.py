"""Route a task's rows to the receivers of its exchange."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from engine.columns.batch import Batch, coalesce
from engine.columns.rows import all_rows, sort_by_bucket
from engine.columns.words import partition_rows
from engine.exchange.block import Block
from engine.kernels.jit import Array
from engine.plan.fragment import Fragment
from engine.plan.physical import BroadcastExchange, HashToRandomExchange, RoundRobinExchange


def block_count(fragment: Fragment) -> int:
    """How many blocks of rows each task sends. The receivers of a broadcast share one."""
    return 1 if isinstance(fragment.exchange, BroadcastExchange) else fragment.receivers


def block_for(fragment: Fragment, receiver: int) -> int:
    return receiver % block_count(fragment)


def send(fragment: Fragment, batches: Iterable[Batch]) -> list[Block]:
    """A block for each receiver, and then one with the keys of each runtime filter."""
    assert fragment.exchange is not None
    columns = fragment.exchange.columns
    blocks = [Block() for _ in range(block_count(fragment))]
    keys = [Block() for _ in fragment.supplies]
    for batch in coalesce(batches, columns):
        for block, share in zip(blocks, _route(fragment, batch, len(blocks)), strict=True):
            block.append(share, columns)
        for block, key in zip(keys, fragment.supplies, strict=True):
            block.append(batch, [key.column])
    return blocks + keys


def _route(fragment: Fragment, batch: Batch, count: int) -> Iterator[Batch]:
    if count == 1:
        yield batch
        return
    rows, starts = sort_by_bucket(_receivers(fragment, batch, count), count)
    for start, stop in itertools.pairwise(starts):
        yield batch.take(rows[start:stop])


def _receivers(fragment: Fragment, batch: Batch, count: int) -> Array:
    match fragment.exchange:
        case HashToRandomExchange(keys=keys):
            return partition_rows(batch.vectors(keys), count)
        case RoundRobinExchange():
            return all_rows(batch.rows) % count
    raise AssertionError(f"{fragment.exchange} has one receiver")
