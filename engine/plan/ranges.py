"""The exchanges of a parallel sort: rows go out by ranges of their keys, and come back in turn."""

import functools

from engine.plan.node import node
from engine.plan.physical import Exchange, SingleMergeExchange
from engine.plan.traits import RANDOM, Collation, Traits, physical


@node
class OrderedPartitionExchange(Exchange):
    """Each receiver gets one range of the keys, the first receiver the first. A sample of the
    rows says where the ranges meet."""

    order: Collation

    @functools.cached_property
    def traits(self) -> Traits:
        return physical(RANDOM)


@node
class OrderedUnionExchange(SingleMergeExchange):
    """The senders hold sorted ranges, so reading one after another merges them."""
