"""The optimizer's steps and rule lists, in order."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from engine.optimizer.context import Context, Search
from engine.optimizer.cost import CostModel
from engine.optimizer.estimate import Estimator
from engine.optimizer.extensions import Extensions
from engine.optimizer.hep import HepPlanner, RuleSet
from engine.optimizer.hints import Hints
from engine.optimizer.rewrite import drill_logical, padding, prepare, pushdown, simplify
from engine.optimizer.rewrite.decorrelate import decorrelate
from engine.optimizer.rewrite.join_order import order_joins
from engine.optimizer.rewrite.prune import prune_columns
from engine.optimizer.rewrite.share import share_subplans
from engine.optimizer.rule import Rule, Stage
from engine.optimizer.rules import (
    aggregate,
    analytic,
    basic,
    eager_aggregate,
    exchange,
    hinted,
    join,
    join_shape,
    limit,
    range_sort,
    write,
)
from engine.optimizer.runtime_filters import add_runtime_filters
from engine.optimizer.views.materialization import Materializations
from engine.optimizer.views.substitute import offer_views
from engine.optimizer.volcano.converters import ConverterRule, TraitDef
from engine.optimizer.volcano.drivers import IterativeRuleDriver, RuleDriver
from engine.optimizer.volcano.memo import RelSubset
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.optimizer.volcano.top_down import TopDownRuleDriver
from engine.plan import traits
from engine.plan.fragment import Fragment, cut
from engine.plan.logical import Screen
from engine.plan.rel import Rel, first_choices
from engine.settings import planner as options
from engine.settings.definition import Settings
from engine.settings.execution import RUNTIME_FILTERS

__all__ = ["Extensions", "Optimized", "normalize", "optimize"]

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
    padding.join_drops_padding,
    pushdown.prune_scan,
    *analytic.PUSHDOWN,
)
PREPARE = (prepare.aggregate_expand_distinct, prepare.exists_needs_one_row, *analytic.PREPARE)
TIDY = (
    pushdown.filter_merge,
    pushdown.filter_project_transpose,
    prepare.filter_plain_tests_first,
    prepare.join_push_expressions,
    pushdown.project_merge,
    pushdown.project_remove,
)
LOGICAL = (
    drill_logical.drill_scan_rule,
    drill_logical.drill_filter_rule,
    drill_logical.drill_project_rule,
    drill_logical.drill_union_all_rule,
    drill_logical.drill_join_rule,
    drill_logical.drill_limit_rule,
    drill_logical.drill_sort_rule,
    drill_logical.drill_rel_rule,
)
JOIN_ORDER = (join_shape.join_commute, join_shape.join_associate)
SEARCH = (
    limit.sort_remove,
    eager_aggregate.aggregate_join_transpose,
    join_shape.join_to_correlate,
    basic.scan_prule,
    basic.values_prule,
    basic.filter_prule,
    basic.project_prule,
    basic.pass_through_to_aggregate,
    basic.union_all_prule,
    basic.screen_prule,
    join.hash_join_prule,
    join.broadcast_hash_join_prule,
    join.merge_join_prule,
    join.nested_loop_join_prule,
    join_shape.correlate_prule,
    aggregate.hash_agg_prule,
    aggregate.two_phase_hash_agg_prule,
    aggregate.hash_agg_pass_through,
    aggregate.stream_agg_prule,
    aggregate.two_phase_stream_agg_prule,
    aggregate.stream_agg_pass_through,
    aggregate.scalar_agg_prule,
    aggregate.two_phase_scalar_agg_prule,
    aggregate.convert_count_to_direct_scan,
    limit.limit_prule,
    limit.limit_exchange_transpose,
    limit.push_limit_to_distinct,
    limit.push_limit_to_top_n,
    *analytic.PHYSICAL,
    *write.PHYSICAL,
)
TRAIT_DEFS = (
    TraitDef(
        "distribution",
        traits.PHYSICAL,
        lambda each: each.distribution,
        traits.ANY,
        (exchange.enforce_distribution, *range_sort.ENFORCERS),
    ),
    TraitDef(
        "collation", traits.PHYSICAL, lambda each: each.collation, (), (exchange.enforce_collation,)
    ),
)


@dataclass(frozen=True)
class Optimized:
    """A finished search."""

    rewritten: Rel
    """What the search began with: the plan after all rewrites, with its alternatives."""
    search: Search
    root: RelSubset
    partitions: int
    rewrites_fired: frozenset[str]

    @functools.cached_property
    def logical(self) -> Rel:
        """The likeliest of the plans that the search began with."""
        return first_choices(self.rewritten)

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
        """The rewrites and substitutions, and the rules that led to the cheapest plan."""
        planner = self.search.planner
        steps = (step for member in self.best[1].values() for step in planner.trace(member))
        substitutions = (rule for rule in planner.fruitful if rule.stage is Stage.SUBSTITUTE)
        rules = (*substitutions, *(step.rule for step in steps))
        return self.rewrites_fired.union(rule.name for rule in rules)

    @property
    def rules_fired(self) -> frozenset[str]:
        """The rules that had a result, whether or not that won."""
        return self.rewrites_fired.union(rule.name for rule in self.search.planner.fruitful)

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
    partitions = min(partitions, settings[options.MAX_WIDTH])
    estimator = Estimator(partitions, settings, extensions.statistics)
    context = Context(settings, estimator, Hints(), exhaustive)
    hep, views = HepPlanner(context, extensions.listeners), extensions.materializations

    pushdowns = (*PUSHDOWN, *extensions.rewrites)
    if views.by_name and settings[options.ENABLE_VIEW_REWRITE]:
        rel = _apply(hep, offer_views(_comparable(query, hep, views), views), pushdowns)
    else:
        rel = _unnested(query, hep, views, pushdowns)
    rel = _pruned(_apply(hep, rel, PREPARE))
    if settings[options.ENABLE_JOIN_OPTIMIZATION]:
        rel = order_joins(rel, context)
    rel = _apply(hep, rel, TIDY)

    search = _new_search(context, extensions)
    root = search.planner.find_best(_apply(hep, rel, LOGICAL), traits.physical(traits.SINGLETON))
    return Optimized(rel, search, root, partitions, frozenset(hep.fired))


def normalize(query: Screen, views: Materializations) -> Rel:
    """A view's definition, in the form in which queries are compared with it."""
    context = Context(Settings(), Estimator(1, Settings()), Hints(), exhaustive=False)
    return _comparable(query, HepPlanner(context), views)


def _comparable(query: Screen, hep: HepPlanner, views: Materializations) -> Rel:
    # A scan that has lost parts of its table no longer shows which conditions it stands for.
    pushdowns = [rule for rule in PUSHDOWN if rule is not pushdown.prune_scan]
    return _pruned(_unnested(query, hep, views, pushdowns))


def _unnested(
    query: Screen, hep: HepPlanner, views: Materializations, pushdowns: Sequence[Rule]
) -> Rel:
    """The query and each subplan that it shares, without correlation and with filters pushed."""

    def rewrite(rel: Rel) -> Rel:
        bare = hep.context.hints.take_from(views.without_stale_views(rel))
        return _apply(hep, decorrelate(bare), pushdowns)

    return share_subplans(query, rewrite, hep.context.settings)


def _pruned(screen: Rel) -> Rel:
    return screen.with_inputs([prune_columns(screen.inputs[0], screen.uses)])


def _apply(hep: HepPlanner, rel: Rel, rules: Iterable[Rule]) -> Rel:
    return hep.run([RuleSet([rule for rule in rules if _is_on(hep.context.settings, rule)])], rel)


def _new_search(context: Context, extensions: Extensions) -> Search:
    settings = context.settings
    by_rules = settings[options.JOIN_ENUMERATION] == "rules"
    reorders = JOIN_ORDER if by_rules and settings[options.ENABLE_JOIN_OPTIMIZATION] else ()
    planner = VolcanoPlanner(
        CostModel(context.estimator, extensions.cost),
        (*reorders, *SEARCH, *extensions.rules),
        (*TRAIT_DEFS, *extensions.trait_defs),
        extensions.driver or _driver(context),
        accepts=functools.partial(_is_on, settings),
    )
    planner.context = search = Search(**vars(context), planner=planner)
    planner.listeners, planner.budget = extensions.listeners, settings[options.SEARCH_BUDGET]
    if context.hints:
        planner.excludes = functools.partial(hinted.is_excluded, search)
    return search


def _driver(context: Context) -> Callable[[VolcanoPlanner], RuleDriver]:
    if context.settings[options.RULE_DRIVER] == "iterative":
        return IterativeRuleDriver
    return functools.partial(TopDownRuleDriver, bounded=not context.exhaustive)


def _is_on(settings: Settings, rule: Rule | ConverterRule) -> bool:
    if (excluded := settings[options.EXCLUDE_RULES]) and re.fullmatch(excluded, rule.name):
        return False
    return isinstance(rule, ConverterRule) or all(map(settings.__getitem__, rule.switches))
