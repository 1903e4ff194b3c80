"""What the scheduler may do to a fragment without changing its answer.

The answers come from lists of operators known to be safe, so a new operator is
treated with caution until it is added.
"""

import itertools

from engine.functions.registry import is_volatile
from engine.plan import physical
from engine.plan.expr import AggregateCall, expressions_in
from engine.plan.fragment import Fragment, Step
from engine.plan.multiply import ExpandPrel, UnnestPrel

_ORDERLESS_AGGREGATES = frozenset({"count", "count_star", "sum", "$sum0", "min", "max"})
_ROW_WISE = (physical.FilterPrel, physical.ProjectPrel, ExpandPrel, UnnestPrel)
_PLAIN = (physical.ScanPrel, physical.ValuesPrel, physical.UnionAllPrel, physical.Exchange)


def is_repeatable(fragment: Fragment) -> bool:
    """Whether a second run of a task sends each receiver the same rows, in whatever order."""
    by_position = isinstance(fragment.exchange, physical.RoundRobinExchange)
    top = fragment.root
    if isinstance(top.node, physical.AggPrel) and top.node.phase is physical.Phase.PARTIAL:
        # Its values may differ, but all of a group go to one task, which uses one run's.
        top = top.inputs[0]
    return not by_position and _repeats(top)


def _repeats(top: Step) -> bool:
    for step in top.walk():
        node = step.node
        if isinstance(node, physical.AggPrel):
            safe = all(map(_ignores_order, node.calls))
        elif isinstance(node, (*_ROW_WISE, physical.JoinPrel)):
            safe = not any(map(is_volatile, expressions_in(node.attributes)))
        else:
            safe = isinstance(node, _PLAIN) or type(node) is physical.SortPrel
        if not safe:
            return False
    return True


def _ignores_order(call: AggregateCall) -> bool:
    return call.name in _ORDERLESS_AGGREGATES and not call.output.type.is_float


def may_merge(step: Step) -> bool:
    """Whether one task can do the work of several by reading all of their blocks. Not so if each
    makes its own share of some rows: from splits, or from a broadcast that is not just joined."""
    if step.sender is not None:
        return not isinstance(step.node, physical.BroadcastExchange)
    inputs = step.inputs
    if isinstance(step.node, physical.JoinPrel):
        inputs = inputs[:1] if isinstance(inputs[1].node, physical.BroadcastExchange) else inputs
    return bool(inputs) and all(map(may_merge, inputs))


def may_divide(fragment: Fragment, step: Step) -> bool:
    """Whether the rows that `step` gives one task may be shared among several, each of which gets
    all of that task's other input."""
    if step.node.traits.collation:
        return False
    for parent, child in itertools.pairwise(path_to(fragment.root, step)):
        node = parent.node
        if isinstance(node, physical.JoinPrel):
            from_probe = child is parent.inputs[0]
            safe = may_copy(node, from_probe) and _repeats(parent.inputs[from_probe])
        elif isinstance(node, physical.AggPrel):
            safe = node.phase is physical.Phase.PARTIAL
        else:
            safe = isinstance(node, (*_ROW_WISE, physical.SortPrel, physical.LimitPrel))
        if not safe:
            return False
    return True


def may_move(fragment: Fragment, join: Step) -> bool:
    """Whether nothing above a join cares on which task its rows come out."""
    above = itertools.pairwise(path_to(fragment.root, join))
    others = (each for parent, child in above for each in parent.inputs if each is not child)
    return may_divide(fragment, join) and all(
        isinstance(other.node, physical.BroadcastExchange) for other in others
    )


def may_copy(join: physical.JoinPrel, build: bool) -> bool:
    """Whether several tasks may have one side's rows. None could tell that a row never matched."""
    is_left = build == join.swapped
    return not (join.kind.tracks_left if is_left else join.kind.keeps_unmatched_right)


def path_to(top: Step, goal: Step) -> list[Step]:
    """The steps from `top` down to `goal`; none if it is not below."""
    if top is goal:
        return [top]
    return next(([top, *path] for input in top.inputs if (path := path_to(input, goal))), [])
