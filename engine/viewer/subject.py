"""What a page is about."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from engine.optimizer.phases import Optimized
from engine.plan import logical, physical
from engine.plan.explain import Printer, describe
from engine.plan.fragment import Fragment
from engine.plan.profile import QueryProfile
from engine.plan.rel import Rel


@dataclass(frozen=True)
class Subject:
    sql: str
    optimized: Optimized
    plan: Rel
    members: Mapping[Rel, Rel]
    """The member of the memo behind each node of the plan."""
    fragments: list[Fragment]
    profile: QueryProfile | None = None
    blamed: str | None = None
    """The label of an operator that gives wrong rows."""

    @functools.cached_property
    def printer(self) -> Printer:
        return Printer.of(self.fragments)

    def gist(self, node: Rel) -> str:
        """What matters most about a node, for where there is little room."""
        shown, show = describe(node), self.printer.show
        match node:
            case logical.Scan():
                return node.table.name
            case physical.JoinPrel() | logical.Join():
                kind = "" if shown["joinType"] == "inner" else f"{shown['joinType']}: "
                return kind + show(shown["condition"])
            case logical.Aggregate():
                keys = f"by {show(node.keys)}" if node.keys else ""
                return keys or show(node.calls)
            case logical.Project():
                return show(node.defines)
            case physical.LimitPrel() | logical.Limit():
                return ", ".join(f"{name} {show(value)}" for name, value in shown.items() if value)
        return ", ".join(map(show, shown.values()))
