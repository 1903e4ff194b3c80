"""Say in a few words how a plan differs from its rivals."""

from __future__ import annotations

import re
from collections import Counter

from engine.plan import physical
from engine.plan.explain import operator_name
from engine.plan.rel import Rel
from engine.plan.traits import BROADCAST, SINGLETON


class Strategies:
    """Join orders are numbered as they first appear."""

    def __init__(self) -> None:
        self._join_orders: dict[frozenset[frozenset[str]], int] = {}

    def of(self, plan: Rel) -> str:
        nodes = list(plan.walk())[::-1]
        tally = Counter(filter(None, map(_phrase, nodes)))
        phrases = [name if count == 1 else f"{name} ×{count}" for name, count in tally.items()]
        joins = [node for node in nodes if isinstance(node, physical.JoinPrel)]
        if swapped := sum(join.swapped for join in joins):
            phrases.append(f"{swapped} swapped" if len(joins) > 1 else "swapped")
        if len(joins) > 1:
            order = frozenset(map(_tables_under, joins))
            phrases.append(
                f"order {self._join_orders.setdefault(order, len(self._join_orders) + 1)}"
            )
        placement = "one task" if all(n.traits.distribution == SINGLETON for n in nodes) else None
        return ", ".join(filter(None, (*phrases, placement))) or "parallel scan"


def _phrase(node: Rel) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", operator_name(node)).lower()
    match node:
        case physical.JoinPrel(build=build):
            distribution = build.traits.distribution
            placement = {BROADCAST: "broadcast", SINGLETON: "local"}.get(distribution, "hashed")
            return f"{placement} {words}"
        case physical.AggPrel(phase=phase) if phase is not physical.Phase.PARTIAL:
            return f"{1 if phase is physical.Phase.ONLY else 2}-phase {words}"
        case physical.SortPrel():
            return words.replace("top n", "top-N")
    return None


def _tables_under(join: Rel) -> frozenset[str]:
    scans = (node for node in join.walk() if isinstance(node, physical.ScanPrel))
    return frozenset(scan.table.name for scan in scans)
