from engine.optimizer.hep import HepPlanner, MatchOrder, RuleSet
from engine.optimizer.rule import Pattern, rule
from tests.support.toy_algebra import Leaf, Pair, Recorder, Step, names

TREE = Step(Step(Step(Leaf("t"), "c"), "b"), "a")


@rule(Pattern(Step, where=lambda step: step.name.islower()))
def shout(_, step):
    yield step.replace(name=step.name.upper())


@rule(Pattern(Step, Pattern(Step)))
def fuse(_, top, bottom):
    yield Step(bottom.input, top.name + bottom.name)


def test_rules_apply_to_a_fixpoint_and_a_program_chains_them():
    assert names(HepPlanner(None).run([RuleSet([shout])], TREE)) == ["A", "B", "C", "t"]
    program = [RuleSet([shout], limit=1), RuleSet([fuse])]
    assert names(HepPlanner(None).run(program, TREE)) == ["Abc", "t"]


def test_the_match_order_and_the_limit_hold():
    top_down = RuleSet([shout], MatchOrder.TOP_DOWN, limit=2)
    assert names(HepPlanner(None).run([top_down], TREE)) == ["A", "B", "c", "t"]
    bottom_up = RuleSet([shout], MatchOrder.BOTTOM_UP, limit=2)
    assert names(HepPlanner(None).run([bottom_up], TREE)) == ["a", "B", "C", "t"]


def test_a_listener_hears_of_a_shared_node_once():
    old, new, recorder = Step(Leaf("t"), "a"), Step(Leaf("t"), "A"), Recorder()
    assert HepPlanner(None, [recorder]).run([RuleSet([shout])], Pair(old, old)) == Pair(new, new)
    assert recorder.events == [
        ("attempt", old),
        ("produce", new),
        ("equivalent", new),
        ("discarded", old),
        ("produced", new),
        ("attempted", old),
    ]
