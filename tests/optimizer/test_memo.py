import pytest

from engine.optimizer.volcano.memo import RelSubset
from engine.plan.rel import Alternatives
from engine.plan.traits import Traits
from tests.support.toy_algebra import (
    ANY_ORDER,
    BY_A,
    BY_A_B,
    RUN,
    RUN_RULES,
    A,
    Leaf,
    Pair,
    RunLeaf,
    RunPair,
    RunStep,
    Step,
    best,
    names,
    planner_with,
)


def test_a_set_refuses_a_member_with_other_columns():
    with pytest.raises(AssertionError, match="other columns"):
        planner_with().register(Leaf("narrow", (A,)), Leaf("wide"))


def test_there_is_one_subset_for_each_set_of_traits_and_it_knows_its_cheapest_member():
    planner, leaf, in_order = planner_with(), Leaf("t"), Traits(RUN, collation=BY_A)
    cheap, sorted_ = RunLeaf("cheap", cost=1), RunLeaf("sorted", cost=5, has=in_order)
    for member in (sorted_, cheap, RunLeaf("dear", cost=9)):
        planner.register(member, leaf)
    assert planner.require(leaf, Traits(RUN)) is planner.require(cheap, Traits(RUN))
    assert planner.require(leaf, ANY_ORDER).best == cheap
    assert planner.require(leaf, in_order).rels == [sorted_]
    assert planner.require(leaf, in_order).best_cost == 5


def test_a_longer_order_satisfies_a_shorter_one():
    assert Traits(RUN, collation=BY_A_B).satisfies(Traits(RUN, collation=BY_A))
    assert not Traits(RUN, collation=BY_A).satisfies(Traits(RUN, collation=BY_A_B))


def test_inputs_are_registered_first_and_a_duplicate_adds_nothing():
    planner = planner_with(*RUN_RULES)
    home = planner.register(Step(Leaf("t")))
    assert [type(each.original) for each in planner.memo.sets] == [Leaf, Step]
    assert isinstance(home.original.input, RelSubset)
    assert planner.register(Step(Leaf("t"))) is home
    assert len(planner.memo.members) == len(planner.driver.queue) == 2


def test_a_merge_leaves_one_set_with_the_cheaper_best():
    planner, dear, cheap = planner_with(), RunLeaf("dear", cost=9), RunLeaf("cheap", cost=2)
    subsets = planner.require(dear, ANY_ORDER), planner.require(cheap, ANY_ORDER)
    planner.register(cheap, dear)
    assert len(planner.memo.sets) == 1
    assert subsets[0].live is subsets[1].live
    assert (subsets[0].live.best, subsets[0].live.best_cost) == (cheap, 2)


@pytest.mark.parametrize(
    ("known", "merged", "survivor"),
    [
        # A parent goes into its child, even if it has more parents itself.
        ([Step(Step(Leaf("x")), n) for n in "pq"], (Step(Leaf("x")), Leaf("x")), Leaf("x")),
        ([Leaf("x"), Step(Leaf("y"))], (Leaf("x"), Leaf("y")), Leaf("y")),
        ([Leaf("x"), Alternatives((Leaf("y"), Leaf("z")))], (Leaf("x"), Leaf("y")), Leaf("y")),
        ([Leaf("x"), Leaf("y")], (Leaf("y"), Leaf("x")), Leaf("x")),
    ],
    ids=["child", "more parents", "more members", "older"],
)
@pytest.mark.parametrize("step", [1, -1])
def test_which_set_survives_a_merge(known, merged, survivor, step):
    planner = planner_with()
    for rel in known:
        planner.register(rel)
    expected = planner.register(survivor)
    assert planner.register(*merged[::step]) is expected


def test_parents_that_become_equal_merge_in_cascade():
    planner = planner_with()
    tops = [planner.register(Step(Step(Leaf(name)), "top")) for name in "xy"]
    assert len(planner.memo.sets) == 6
    planner.register(Leaf("x"), Leaf("y"))
    assert len(planner.memo.sets) == 3
    assert tops[0].live is tops[1].live
    assert len(tops[0].live.rels) == 1


def test_a_cheaper_leaf_lowers_the_cost_of_the_root():
    planner, leaf = planner_with(), RunLeaf("t", cost=10)
    root = planner.require(RunPair(RunStep(leaf), leaf), ANY_ORDER)
    assert root.best_cost == 22
    planner.register(RunLeaf("index", cost=1), leaf)
    assert root.best_cost == 4
    for subset in (subset for each in planner.memo.sets for subset in each.subsets.values()):
        assert subset.best_cost == min(map(planner.memo.cost, subset.rels))


def test_an_equivalence_that_a_caller_asserts_can_win():
    planner, query = planner_with(*RUN_RULES), Pair(Step(Leaf("large")), Leaf("t"))
    planner.register(Leaf("v"), Step(Leaf("large")))
    assert names(best(planner, query)) == ["pair", "v", "t"]


def test_a_cycle_is_never_part_of_the_best_plan():
    planner = planner_with(*RUN_RULES)
    planner.register(Step(Leaf("t"), "nothing"), Leaf("t"))
    assert names(best(planner, Step(Step(Leaf("t"), "nothing")))) == ["step", "t"]
