import functools
from typing import NamedTuple

import pytest

from engine.errors import PlanError
from engine.optimizer.rule import Pattern, Stage, Transformation, rule
from engine.optimizer.volcano.converters import AbstractConverter, TraitDef, converter
from engine.optimizer.volcano.drivers import IterativeRuleDriver
from engine.optimizer.volcano.memo import RelSubset
from engine.optimizer.volcano.top_down import TopDownRuleDriver
from engine.plan.node import node
from engine.plan.traits import NONE, Convention, Traits
from tests.support import toy_algebra
from tests.support.toy_algebra import (
    ANY_ORDER,
    BY_A,
    BY_A_B,
    RUN,
    RUN_RULES,
    Leaf,
    Pair,
    RunLeaf,
    RunStep,
    Step,
    best,
    fired,
    names,
    planner_with,
    run_leaf,
    run_step,
    swap,
)

SORTED = Traits(RUN, collation=BY_A)


@pytest.fixture(params=[IterativeRuleDriver, TopDownRuleDriver])
def new_planner(request):
    return functools.partial(planner_with, driver=request.param)


def edge(source, target):
    def convert(_, input):
        return RunStep(input, f"{source.name} to {target.name}", has=Traits(target))

    return converter(source, target)(convert)


def test_a_new_kind_of_trait_plugs_in(new_planner):
    class Precision(NamedTuple):
        digits: int

        def satisfies(self, required):
            return self.digits >= required.digits

    def refine(planner, wanted):
        yield RunStep(planner.require(wanted, ANY_ORDER), "refine", has=wanted.traits)

    definition = TraitDef("precision", RUN, lambda traits: traits.others, (), [refine])
    leaf = RunLeaf("t", has=Traits(RUN, others=(Precision(5),)))
    for digits, expected in [(3, ["t"]), (9, ["refine", "t"])]:
        wanted = Traits(RUN, others=(Precision(digits),))
        assert names(best(new_planner(trait_defs=[definition]), leaf, wanted)) == expected


def test_conventions_are_converted_by_the_shortest_chain(new_planner):
    a, b = Convention("A"), Convention("B")
    direct, leaf = edge(a, RUN), RunLeaf("t", has=Traits(a))
    assert names(best(new_planner(edge(a, b), edge(b, RUN), direct), leaf)) == ["A to RUN", "t"]

    planner = new_planner(edge(a, b), edge(b, RUN))
    planner.add_rule(direct)
    assert planner.conversions.shortest_chains(a)[RUN] == [direct]
    planner.remove_rule(direct)
    assert names(best(planner, leaf)) == ["B to RUN", "A to B", "t"]


def test_abstract_converters_are_expanded_and_never_chosen():
    planner = planner_with(*RUN_RULES)
    plan = best(planner, Leaf("t"), SORTED)
    assert any(isinstance(rel, AbstractConverter) for _, rel in planner.listeners[0].events)
    assert "expand_conversion" in fired(planner)
    assert names(plan) == ["sort", "t"]
    assert plan.traits.satisfies(SORTED)


def test_without_their_expansion_a_plan_that_needs_an_enforcer_fails():
    planner = planner_with(*RUN_RULES, accepts=lambda rule: rule.name != "expand_conversion")
    with pytest.raises(PlanError, match="gives Leaf the collation"):
        best(planner, Leaf("t"), SORTED)


def test_the_top_down_driver_enforces_directly_and_only_what_is_missing():
    planner = planner_with(*RUN_RULES, driver=TopDownRuleDriver)
    assert names(best(planner, Leaf("t"), SORTED)) == ["sort", "t"]
    assert fired(planner) == ["run_leaf", "sort"]
    planner = planner_with(driver=TopDownRuleDriver)
    assert names(best(planner, RunLeaf("t", has=Traits(RUN, collation=BY_A_B)), SORTED)) == ["t"]
    assert fired(planner) == []


def test_a_missing_rule_is_reported_with_its_operator_and_trait(new_planner):
    with pytest.raises(PlanError, match="gives Pair the convention RUN"):
        best(new_planner(run_leaf, run_step), Step(Pair(Leaf("x"), Step(Leaf("y")))))


def test_a_logical_plan_can_win_if_its_cost_is_finite(new_planner):
    planner, query = new_planner(), Step(Leaf("t"))
    planner.memo.none_convention_has_infinite_cost = False
    assert best(planner, query, Traits(NONE)) == query


def test_a_class_and_a_convention_bring_their_own_rules(new_planner):
    remote = Convention("REMOTE", rules=lambda: [edge(remote, RUN)])

    @node
    class Remote(Leaf):
        @classmethod
        def own_rules(cls):
            return [run_remotely]

    @rule(Pattern(Remote))
    def run_remotely(_, leaf):
        yield RunLeaf(leaf.name, has=Traits(remote))

    assert names(best(new_planner(), Remote("t"))) == ["REMOTE to RUN", "t"]


def test_a_false_guard_produces_nothing(new_planner):
    @rule(Pattern(Leaf), matches=lambda _, leaf: leaf.name == "indexed")
    def use_index(_, leaf):
        yield RunLeaf("i")

    query = Pair(Leaf("indexed"), Leaf("plain"))
    planner = new_planner(*RUN_RULES, use_index)
    assert names(best(planner, query)) == ["pair", "i", "plain"]
    assert fired(planner).count("use_index") == 1


def test_a_match_is_found_from_any_operand_but_only_in_its_place(new_planner):
    @rule(Pattern(Pair, None, Pattern(Step)))
    def step_on_the_right(_, pair, step):
        return iter(())

    for late, matches in [(Leaf("x"), 0), (Leaf("y"), 1)]:
        planner, query = new_planner(*RUN_RULES, step_on_the_right), Pair(Leaf("x"), Leaf("y"))
        planner.register(query)
        planner.register(Step(Leaf("z")), late)
        best(planner, query)
        assert fired(planner).count("step_on_the_right") == matches


def test_matches_wait_for_the_search_and_each_fires_once(new_planner):
    planner, query = new_planner(*RUN_RULES, swap), Pair(Leaf("x"), Leaf("y"))
    planner.register(query)
    assert fired(planner) == []
    best(planner, query)
    attempts = [each for each in planner.listeners[0].attempts if each.rule in (*RUN_RULES, swap)]
    assert len(attempts) == len(set(attempts)) == 6
    assert len(planner.driver.queue) == 0


def test_stale_matches_are_skipped(new_planner):
    planner = new_planner(*RUN_RULES)
    old = [planner.register(Step(Leaf(name))).original for name in ("x", "long")]
    planner.register(Leaf("x"), Leaf("long"))
    planner.prune(Leaf("x"))
    assert names(best(planner, Step(Leaf("x")))) == ["step", "long"]
    tried = {match.rels[0] for match in planner.listeners[0].attempts}
    assert Leaf("x") not in tried
    assert old[1] not in tried


def test_a_rule_can_be_excluded_at_one_node(new_planner):
    planner = new_planner(*RUN_RULES)
    planner.register(Leaf("x"), Leaf("long"))
    planner.excludes = lambda rule, rel: rel == Leaf("x")
    assert names(best(planner, Pair(Leaf("x"), Leaf("y")))) == ["pair", "long", "y"]


def test_pairs_that_a_rule_declares_equivalent_share_a_set(new_planner):
    @rule(Pattern(Step), stage=Stage.EXPLORE)
    def declare(_, step):
        yield Transformation(Leaf("result"), [(Leaf("x"), Leaf("long"))])

    planner = new_planner(*RUN_RULES, declare)
    assert names(best(planner, Pair(Step(Leaf("t")), Leaf("long"))))[-1] == "x"
    assert planner.register(Leaf("x")) is planner.register(Leaf("long"))


def test_a_substitution_fires_first_and_retires_the_old_node(new_planner):
    @rule(Pattern(Step), stage=Stage.SUBSTITUTE, prunes_old=True)
    def remove_step(_, step):
        yield step.input

    planner = new_planner(*RUN_RULES, remove_step)
    assert names(best(planner, Step(Leaf("t")))) == ["t"]
    assert fired(planner)[0] == "remove_step"
    assert "run_step" not in fired(planner)


def test_each_node_of_the_plan_traces_back_to_the_input(new_planner):
    @rule(Pattern(Step), stage=Stage.EXPLORE)
    def precompute(_, step):
        yield Leaf("v")

    planner, query = new_planner(*RUN_RULES, precompute), Pair(Step(Leaf("long")), Leaf("t"))
    planner.register(query)
    inputs, members = set(planner.memo.members), {}
    plan = planner.build_cheapest_plan(planner.find_best(query, SORTED), members)
    assert not any(isinstance(rel, RelSubset) for rel in plan.walk())
    traces = [planner.trace(members[rel]) for rel in plan.walk()]
    assert [[step.rule.name for step in trace] for trace in traces] == [
        ["sort"],
        ["run_pair"],
        ["run_leaf", "precompute"],
        ["run_leaf"],
    ]
    assert {trace[-1].rels[0] for trace in traces} <= inputs


def test_a_listener_gets_attempts_and_productions_in_pairs():
    planner, old, new = planner_with(run_leaf, driver=TopDownRuleDriver), Leaf("t"), RunLeaf("t")
    best(planner, old)
    assert planner.listeners[0].events == [
        ("equivalent", old),
        ("attempt", old),
        ("produce", new),
        ("equivalent", new),
        ("produced", new),
        ("attempted", old),
        ("chosen", new),
    ]


def test_a_driver_of_ones_own_gets_both_callbacks():
    calls = set()

    class Watchful(IterativeRuleDriver):
        def on_produce(self, member):
            calls.add("produce")

        def on_set_merged(self, survivor, gone):
            calls.add("merge")

    planner = planner_with(*RUN_RULES, driver=Watchful)
    planner.register(Leaf("x"))
    planner.register(Leaf("x"), Leaf("long"))
    assert names(best(planner, Leaf("long"))) == ["x"]
    assert calls == {"produce", "merge"}


def test_past_its_budget_a_search_returns_the_best_plan_so_far(new_planner):
    @rule(Pattern(Leaf), stage=Stage.EXPLORE)
    def shorten(_, leaf):
        if len(leaf.name) > 1:
            yield Leaf(leaf.name[1:])

    def cost_within(budget):
        planner = new_planner(*RUN_RULES, shorten)
        planner.budget = budget
        return planner.find_best(Leaf("x" * 50), SORTED).best_cost

    assert [cost_within(budget) for budget in (0, 40, 40, 1000)] == [60, 50, 50, 11]


def test_bounds_cut_off_the_inputs_of_a_plan_that_cannot_win():
    @rule(Pattern(Step))
    def run_sorted_step(planner, step):
        yield RunStep(planner.require(step.input, SORTED), "dear", cost=100)

    costs = {}
    for driver in (IterativeRuleDriver, TopDownRuleDriver):
        planner = planner_with(*RUN_RULES, run_sorted_step, driver=driver)
        costs[driver] = planner.find_best(Step(Leaf("t")), ANY_ORDER).best_cost
        assert (toy_algebra.sort.__name__ in fired(planner)) == (driver is IterativeRuleDriver)
    assert planner.driver.cut_off == 1
    assert set(costs.values()) == {2}


def test_traits_are_passed_down_and_derived_up(new_planner):
    @rule(Pattern(Step), stage=Stage.PASS_THROUGH)
    def pass_down(planner, wanted, step):
        yield RunStep(planner.require(step.input, wanted.traits), "passed", has=wanted.traits)

    @rule(Pattern(Step))
    def derive_up(planner, step):
        for traits in planner.delivered(step.input):
            yield RunStep(planner.require(step.input, traits), "derived", has=traits)

    for own, name in [(pass_down, "passed"), (derive_up, "derived")]:
        planner = new_planner(*RUN_RULES, own)
        planner.register(RunLeaf("index", cost=2, has=SORTED), Leaf("t"))
        assert names(best(planner, Step(Leaf("t")), SORTED)) == [name, "index"]
