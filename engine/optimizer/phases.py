"""The optimizer's steps and rule lists, in order."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from engine.optimizer.context import Context, Search
from engine.optimizer.cost import CostModel
from engine.optimizer.estimate import Estimator
from engine.optimizer.hep import HepPlanner
from engine.optimizer.rewrite import prepare, pushdown, simplify
from engine.optimizer.rewrite.decorrelate import decorrelate
from engine.optimizer.rewrite.join_order import order_joins
from engine.optimizer.rewrite.prune import prune_columns
from engine.optimizer.rule import Rule
from engine.optimizer.rules import (
    aggregate,
    analytic,
    basic,
    exchange,
    join,
    limit,
    range_sort,
    write,
)
from engine.optimizer.runtime_filters import add_runtime_filters
from engine.optimizer.volcano.memo import RelSubset
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.fragment import Fragment, cut
from engine.plan.logical import Screen
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON, physical
from engine.settings.definition import Settings
from engine.settings.execution import RUNTIME_FILTERS
from engine.settings.planner import ENABLE_JOIN_OPTIMIZATION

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
    *analytic.PUSHDOWN,
)
PREPARE = (
    pushdown.filter_merge,
    prepare.filter_plain_tests_first,
    prepare.join_push_expressions,
    prepare.aggregate_expand_distinct,
    *analytic.PREPARE,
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
    *analytic.PHYSICAL,
    *write.PHYSICAL,
)
ENFORCERS = (exchange.enforce_distribution, exchange.enforce_collation, *range_sort.ENFORCERS)


@dataclass
class Extensions:
    """What a connection adds to the optimizer."""

    rules: list[Rule] = field(default_factory=list)


@dataclass(frozen=True)
class Optimized:
    """A finished search."""

    logical: Rel
    """The plan after all rewrites."""
    search: Search
    root: RelSubset
    partitions: int
    rewrites_fired: frozenset[str]

    @functools.cached_property
    def best(self) -> tuple[Rel, dict[Rel, Rel]]:
        """The cheapest plan, and the member of the memo behind each of its nodes."""
        members: dict[Rel, Rel] = {}
        return self.search.planner.build_cheapest_plan(self.root, members), members

    @functools.cached_property
    def fragments(self) -> list[Fragment]:
        return self.fragments_of(*self.best)

    @property
    def rules_used(self) -> frozenset[str]:
        """The rewrites that fired, and the rules that made the cheapest plan."""
        provenance = self.search.planner.provenance
        return self.rewrites_fired.union(provenance[member] for member in self.best[1].values())

    def fragments_of(self, plan: Rel, members: Mapping[Rel, Rel]) -> list[Fragment]:
        """Any plan from the memo, ready to run."""
        memo, estimator = self.search.planner.memo, self.search.estimator
        rows = {
            rel: estimator.rows(memo.set_of(member).original) for rel, member in members.items()
        }
        fragments = cut(plan, rows, self.partitions)
        if self.search.settings[RUNTIME_FILTERS]:
            add_runtime_filters(fragments)
        return fragments


def optimize(
    query: Screen,
    settings: Settings,
    partitions: int,
    extensions: Extensions,
    exhaustive: bool = False,
) -> Optimized:
    """Search for the cheapest plan. An `exhaustive` search keeps the plans that cannot win, too."""
    estimator, fired = Estimator(partitions), set[str]()
    logical = _rewrite(query, Context(settings, estimator), fired)
    rules = _enabled((*PHYSICAL, *extensions.rules), settings)
    planner = VolcanoPlanner(rules, ENFORCERS, CostModel(estimator))
    planner.context = search = Search(settings, estimator, planner)
    root = planner.find_best(logical, physical(SINGLETON))
    return Optimized(logical, search, root, partitions, frozenset(fired))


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
