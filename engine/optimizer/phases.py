"""The optimizer's steps and rule lists, in order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from engine.optimizer.context import Context, Search
from engine.optimizer.cost import CostModel
from engine.optimizer.estimate import Estimator
from engine.optimizer.hep import HepPlanner
from engine.optimizer.rewrite import prepare, pushdown, simplify
from engine.optimizer.rewrite.decorrelate import decorrelate
from engine.optimizer.rewrite.join_order import order_joins
from engine.optimizer.rewrite.prune import prune_columns
from engine.optimizer.rule import Rule
from engine.optimizer.rules import aggregate, basic, exchange, join, limit
from engine.optimizer.runtime_filters import add_runtime_filters
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.fragment import Fragment, cut
from engine.plan.logical import Screen
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON, physical
from engine.settings import ENABLE_JOIN_OPTIMIZATION, RUNTIME_FILTERS, Settings

PUSHDOWN = (
    simplify.filter_reduce_expressions,
    simplify.join_reduce_expressions,
    simplify.project_reduce_expressions,
    pushdown.filter_merge,
    pushdown.filter_project_transpose,
    pushdown.filter_aggregate_transpose,
    pushdown.filter_union_transpose,
    pushdown.mark_to_semi_join,
    pushdown.filter_into_join,
    pushdown.single_to_plain_join,
    pushdown.join_condition_push,
    pushdown.prune_scan,
)
PREPARE = (
    pushdown.filter_merge,
    prepare.filter_plain_tests_first,
    prepare.join_push_expressions,
    prepare.aggregate_expand_distinct,
)
TIDY = (pushdown.project_merge, pushdown.project_remove)
PHYSICAL = (
    basic.scan_prule,
    basic.values_prule,
    basic.filter_prule,
    basic.project_prule,
    basic.union_all_prule,
    basic.screen_prule,
    join.hash_join_prule,
    join.broadcast_hash_join_prule,
    join.nested_loop_join_prule,
    aggregate.hash_agg_prule,
    aggregate.two_phase_hash_agg_prule,
    aggregate.stream_agg_prule,
    aggregate.two_phase_stream_agg_prule,
    limit.limit_prule,
    limit.limit_exchange_transpose,
    limit.push_limit_to_top_n,
)
ENFORCERS = (exchange.enforce_distribution, exchange.enforce_collation)


@dataclass(frozen=True)
class Optimized:
    logical: Rel
    """The plan after all rewrites."""
    fragments: list[Fragment]
    rules_used: frozenset[str]
    """The rewrites that fired, and the rules that made the chosen plan."""


def optimize(query: Screen, settings: Settings, partitions: int) -> Optimized:
    estimator, used = Estimator(partitions), set[str]()
    logical = _rewrite(query, Context(settings, estimator), used)

    planner = VolcanoPlanner(
        _enabled(PHYSICAL, settings), ENFORCERS, CostModel(estimator, partitions)
    )
    planner.context = Search(settings, estimator, planner)
    members: dict[Rel, Rel] = {}
    plan = planner.build_cheapest_plan(planner.find_best(logical, physical(SINGLETON)), members)
    used.update(planner.provenance[member] for member in members.values())

    rows = {rel: estimator.rows(planner.memo.set_of(m).original) for rel, m in members.items()}
    fragments = cut(plan, rows, partitions)
    if settings[RUNTIME_FILTERS]:
        add_runtime_filters(fragments)
    return Optimized(logical, fragments, frozenset(used))


def _rewrite(rel: Rel, context: Context, fired: set[str]) -> Rel:
    def apply(rules: Iterable[Rule], rel: Rel) -> Rel:
        return HepPlanner(_enabled(rules, context.settings), context, fired).rewrite(rel)

    rel = apply(PUSHDOWN, decorrelate(rel))
    if context.settings[ENABLE_JOIN_OPTIMIZATION]:
        rel = order_joins(rel, context.estimator)
    rel = apply(PREPARE, rel)
    return apply(TIDY, rel.with_inputs([prune_columns(rel.inputs[0], rel.uses)]))


def _enabled(rules: Iterable[Rule], settings: Settings) -> list[Rule]:
    return [rule for rule in rules if all(settings[switch] for switch in rule.switches)]
