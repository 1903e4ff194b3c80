"""A full sort in parallel, by sampled ranges."""

from collections.abc import Iterator

from engine.optimizer import cost
from engine.optimizer.context import Search
from engine.optimizer.cost import Load, work_of
from engine.optimizer.volcano.converters import Enforcer
from engine.plan.physical import SortPrel
from engine.plan.ranges import OrderedPartitionExchange, OrderedUnionExchange
from engine.plan.rel import Rel
from engine.plan.traits import RANDOM, SINGLETON
from engine.settings.execution import ENABLE_RANGE_SORT

# Nanoseconds to find one row's range by one key.
_RANGING = 8.0


def enforce_by_ranges(search: Search, wanted: Rel) -> Iterator[Rel]:
    """Each task sorts one range of the keys, so that no one task has to merge all rows."""
    order = wanted.traits.collation
    if not order or wanted.traits.distribution != SINGLETON or search.is_small(wanted):
        return
    if search.settings[ENABLE_RANGE_SORT] and search.estimator.partitions > 1:
        ranges = OrderedPartitionExchange(search.require(wanted, RANDOM), order)
        yield OrderedUnionExchange(SortPrel(ranges, order), order)


@work_of.register
def _(exchange: OrderedPartitionExchange, load: Load) -> float:
    """Rows are put down once while the sample is taken, and then sent."""
    row_bytes = cost.bytes_of(exchange.columns)
    waiting = load.given * row_bytes * cost.MOVE_BYTE
    ranging = load.given * len(exchange.order) * _RANGING
    second_stage = cost.NANOS_PER_FRAGMENT * load.tasks
    return waiting + ranging + cost.shuffling(load.given, row_bytes) + second_stage


@work_of.register
def _(exchange: OrderedUnionExchange, load: Load) -> float:
    return load.given * cost.bytes_of(exchange.columns) * cost.MOVE_BYTE


ENFORCERS: tuple[Enforcer, ...] = (enforce_by_ranges,)
