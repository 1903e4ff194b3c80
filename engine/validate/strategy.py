"""Say in a few words how a plan differs from its rivals."""

import re
from collections import Counter
from collections.abc import Iterable

from engine.plan import physical
from engine.plan.explain import operator_name
from engine.plan.ranges import OrderedPartitionExchange
from engine.plan.rel import Rel
from engine.plan.traits import BROADCAST, SINGLETON


class Strategies:
    """Join orders are numbered as they first appear."""

    def __init__(self) -> None:
        self._join_orders: dict[frozenset[frozenset[str]], int] = {}

    def of(self, plan: Rel) -> str:
        nodes = list(plan.walk())
        joins = [node for node in nodes if isinstance(node, physical.JoinPrel)]
        phrases = _tallied(map(_join, joins))
        if swapped := sum(join.swapped for join in joins):
            phrases.append(f"{swapped} swapped" if len(joins) > 1 else "swapped")
        if len(joins) > 1:
            orders = self._join_orders
            number = orders.setdefault(frozenset(map(_tables_under, joins)), len(orders) + 1)
            phrases.append(f"order {number}")
        phrases += _tallied(map(_aggregation, nodes)) + _tallied([_last_sort(plan)])
        if all(node.traits.distribution == SINGLETON for node in nodes):
            phrases.append("one task")
        return ", ".join(phrases) or "parallel"


def _tallied(phrases: Iterable[str | None]) -> list[str]:
    tally = sorted(Counter(filter(None, phrases)).items())
    return [phrase if count == 1 else f"{phrase} ×{count}" for phrase, count in tally]


def _words(node: Rel) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", operator_name(node)).lower()


def _join(join: physical.JoinPrel) -> str:
    placements = {BROADCAST: "broadcast", SINGLETON: "local"}
    return f"{placements.get(join.build.traits.distribution, 'hashed')} {_words(join)}"


def _aggregation(node: Rel) -> str | None:
    if not isinstance(node, physical.AggPrel) or node.phase is physical.Phase.PARTIAL:
        return None
    return f"{1 if node.phase is physical.Phase.ONLY else 2}-phase {_words(node)}"


def _last_sort(node: Rel) -> str | None:
    """The sort that orders the result. Merge joins and stream aggregates imply their own."""
    while not isinstance(node, physical.SortPrel):
        if len(node.inputs) != 1 or isinstance(node, physical.AggPrel):
            return None
        [node] = node.inputs
    kind = "top-N" if isinstance(node, physical.TopNPrel) else "sort"
    if isinstance(node.input, OrderedPartitionExchange):
        return f"range {kind}"
    return kind if node.traits.distribution == SINGLETON else f"parallel {kind}"


def _tables_under(join: Rel) -> frozenset[str]:
    scans = (node for node in join.walk() if isinstance(node, physical.ScanPrel))
    return frozenset(scan.table.name for scan in scans)
