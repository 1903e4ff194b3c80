"""Route a task's rows to the receivers of its exchange."""

import itertools
from collections.abc import Iterable, Iterator

from engine.columns.batch import Batch
from engine.columns.rows import sort_by_bucket
from engine.columns.words import partition_rows
from engine.exchange.block import Block
from engine.exchange.ranges import SampleExchange, add_sample, ranges_of
from engine.kernels.jit import Array
from engine.plan.fragment import Fragment
from engine.plan.physical import BroadcastExchange, HashToRandomExchange, RoundRobinExchange
from engine.plan.ranges import OrderedPartitionExchange


def block_count(fragment: Fragment) -> int:
    """How many blocks of rows each task sends. The receivers of a broadcast share one."""
    return 1 if isinstance(fragment.exchange, BroadcastExchange) else fragment.receivers


def output_count(fragment: Fragment) -> int:
    """The blocks of rows are followed by the keys of each runtime filter, and then any sample."""
    sampled = isinstance(fragment.exchange, SampleExchange)
    return block_count(fragment) + len(fragment.supplies) + sampled


def scatter(batch: Batch, buckets: Array, count: int) -> Iterator[Batch]:
    """The rows of each bucket, in their order."""
    rows, starts = sort_by_bucket(buckets, count)
    for start, stop in itertools.pairwise(starts):
        yield batch.take(rows[start:stop])


class Sender:
    def __init__(self, fragment: Fragment, boundaries: Block | None = None) -> None:
        assert fragment.exchange is not None
        self._exchange, self._supplies = fragment.exchange, fragment.supplies
        self._count, self._boundaries = block_count(fragment), boundaries
        self.outputs = [Block(siblings=self._count) for _ in range(output_count(fragment))]

    def push(self, batch: Batch) -> int:
        """Returns the number of bytes that the outputs gained."""
        shares: Iterable[Batch] = [batch]
        if isinstance(self._exchange, RoundRobinExchange):
            edges = [-(-batch.rows * number // self._count) for number in range(self._count + 1)]
            sent = batch.select(self._exchange.columns)
            shares = itertools.starmap(sent.slice, itertools.pairwise(edges))
        elif self._count > 1:
            shares = scatter(batch, self._receivers(batch), self._count)
        size = 0
        for block, share in zip(self.outputs, shares, strict=False):
            size += block.append(share, self._exchange.columns)
        for block, key in zip(self.outputs[self._count :], self._supplies, strict=False):
            size += block.append(batch, [key.column])
        if isinstance(self._exchange, SampleExchange):
            add_sample(self.outputs[-1], batch, self._exchange.order)
        return size

    def _receivers(self, batch: Batch) -> Array:
        match self._exchange:
            case HashToRandomExchange(keys=keys):
                return partition_rows(batch.vectors(keys), self._count)
            case OrderedPartitionExchange(order=order) if self._boundaries:
                return ranges_of(batch, self._boundaries, order)
        raise AssertionError(f"{self._exchange} has one receiver")
