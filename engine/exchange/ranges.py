"""Sample rows, choose ranges that share them evenly, and find each row's range."""

from collections.abc import Iterable

import numpy as np

from engine import types
from engine.columns.batch import Batch
from engine.columns.combine import concat
from engine.columns.ordering import leading_words
from engine.columns.rows import blank_rows, true_rows
from engine.columns.vector import Numbers
from engine.exchange.block import Block
from engine.exchange.merge import sorted_rows
from engine.kernels.jit import Array
from engine.plan.expr import Column
from engine.plan.node import node
from engine.plan.ranges import OrderedPartitionExchange
from engine.plan.traits import Collation

_SAMPLES_PER_BATCH = 256
_FEW_BOUNDARIES = 16
_WEIGHT = Column("rows stood for", types.DOUBLE)


@node
class SampleExchange(OrderedPartitionExchange):
    """The first half of an exchange by ranges: rows stay in one block, beside a sample of them."""


def add_sample(sample: Block, batch: Batch, order: Collation) -> None:
    count = min(batch.rows, _SAMPLES_PER_BATCH)
    # Evenly spaced rows could fall in step with a pattern in the data.
    rows = np.random.default_rng(batch.rows).choice(batch.rows, count, replace=False)
    weights = Batch(count, {_WEIGHT: Numbers(types.DOUBLE, np.full(count, batch.rows / count))})
    sample.append(batch.take(rows.astype(np.int32)).beside(weights), [*_keys(order), _WEIGHT])


def choose_boundaries(samples: Iterable[Block], order: Collation, ranges: int) -> Block:
    """The first key of each range but the first."""
    labels, boundaries = [*_keys(order), _WEIGHT], Block()
    sample = Batch.concat(labels, [batch for block in samples for batch in block.batches(labels)])
    if sample.rows:
        sample = sample.take(sorted_rows(sample, order))
        reached = np.cumsum(sample[_WEIGHT].values)
        rows = np.searchsorted(reached, reached[-1] * np.arange(1, ranges) / ranges)
        boundaries.append(sample.take(rows.astype(np.int32)), _keys(order))
    return boundaries


def ranges_of(batch: Batch, boundaries: Block, order: Collation) -> Array:
    """For each row, the number of boundaries that do not come after it."""
    keys, count = _keys(order), boundaries.rows
    bounds, first = Batch.concat(keys, list(boundaries.batches(keys))), order[0]
    if count > _FEW_BOUNDARIES or first.column.type.is_bytes:
        return _ranges_by_sorting(batch, bounds, order)
    both = concat(first.column.type, [bounds[first.column], batch[first.column]])
    words = leading_words(both, first.direction)
    ranges, tied = np.zeros(batch.rows, np.int32), np.zeros(batch.rows, np.bool_)
    for word in words[:count]:
        ranges += words[count:] > word
        tied |= words[count:] == word
    if len(rows := true_rows(tied)):
        ranges[rows] = _ranges_by_sorting(batch.take(rows), bounds, order)
    return ranges


def _ranges_by_sorting(batch: Batch, bounds: Batch, order: Collation) -> Array:
    ranked = sorted_rows(Batch.concat(_keys(order), [bounds, batch]), order)
    ranges = blank_rows(len(ranked))
    ranges[ranked] = np.cumsum(ranked < bounds.rows, dtype=np.int32)
    return ranges[bounds.rows :]


def _keys(order: Collation) -> list[Column]:
    return list(dict.fromkeys(key.column for key in order))
