"""A hint picks some rules for its node, and excludes their rivals there."""

from engine.optimizer.context import Search
from engine.optimizer.rule import Rule
from engine.optimizer.rules import aggregate, eager_aggregate, join, join_shape
from engine.plan.hint import HintKind
from engine.plan.logical import Aggregate, Join
from engine.plan.physical import HashJoinPrel
from engine.plan.rel import Rel

# The first of each must be able to fire, or the hint is passed over.
_PICKED = {
    HintKind.BROADCAST: (join.broadcast_hash_join_prule,),
    HintKind.SHUFFLE_HASH: (join.hash_join_prule,),
    HintKind.MERGE_JOIN: (join.merge_join_prule,),
    HintKind.NESTED_LOOP: (join.nested_loop_join_prule,),
    HintKind.HASH_AGG: (
        aggregate.hash_agg_prule,
        aggregate.two_phase_hash_agg_prule,
        aggregate.hash_agg_pass_through,
    ),
    HintKind.STREAM_AGG: (
        aggregate.stream_agg_prule,
        aggregate.two_phase_stream_agg_prule,
        aggregate.stream_agg_pass_through,
    ),
}
_RIVALS = {
    *(rule for rules in _PICKED.values() for rule in rules),
    join_shape.join_to_correlate,
    eager_aggregate.aggregate_join_transpose,
}


def is_excluded(search: Search, rule: Rule, rel: Rel) -> bool:
    if rule not in _RIVALS or not (kind := _hint_on(search, rel)):
        return False
    first = _PICKED[kind][0]
    can_be_obeyed = first in search.planner.index.rules and first.pattern.bindings(rel, _nothing)
    return bool(can_be_obeyed) and rule not in _PICKED[kind]


def _hint_on(search: Search, rel: Rel) -> HintKind | None:
    if isinstance(rel, Aggregate):
        return search.hints.on_aggregate(rel)
    if not isinstance(rel, Join) or not (hint := search.hints.on_join(rel)):
        return None
    sides = join.Sides.of(rel, HashJoinPrel, hint.names_left)
    return hint.kind if sides.may_copy_build or hint.kind is not HintKind.BROADCAST else None


def _nothing(_input: Rel) -> tuple[()]:
    return ()
