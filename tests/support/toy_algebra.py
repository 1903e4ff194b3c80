"""A tiny algebra that is not SQL, to drive the planners with."""

import functools

from engine import types
from engine.optimizer.listener import Listener
from engine.optimizer.rule import Pattern, Stage, rule
from engine.optimizer.volcano.converters import TraitDef
from engine.optimizer.volcano.drivers import IterativeRuleDriver
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.expr import Column, SortKey
from engine.plan.node import node
from engine.plan.rel import Rel
from engine.plan.traits import Convention, Traits

A, B = Column("a", types.INTEGER), Column("b", types.INTEGER)
BY_A, BY_A_B = (SortKey(A),), (SortKey(A), SortKey(B))
RUN = Convention("RUN")
ANY_ORDER = Traits(RUN)


@node
class Leaf(Rel):
    arity = 0
    name: str
    outputs: tuple = (A, B)

    @property
    def defines(self):
        return self.outputs


@node
class Step(Rel):
    input: Rel
    name: str = "step"


@node
class Pair(Rel):
    arity = 2
    left: Rel
    right: Rel


class Priced(Rel):
    """Its cost and traits are whatever a test says."""

    @functools.cached_property
    def traits(self):
        return self.has


@node
class RunLeaf(Priced, Leaf):
    cost: float = 1
    has: Traits = ANY_ORDER


@node
class RunStep(Priced, Step):
    cost: float = 1
    has: Traits = ANY_ORDER


@node
class RunPair(Priced, Pair):
    cost: float = 1
    has: Traits = ANY_ORDER


@rule(Pattern(Leaf))
def run_leaf(_, leaf):
    """The longer its name, the dearer."""
    yield RunLeaf(leaf.name, leaf.outputs, len(leaf.name))


@rule(Pattern(Step))
def run_step(planner, step):
    yield RunStep(planner.require(step.input, ANY_ORDER), step.name)


@rule(Pattern(Pair))
def run_pair(planner, pair):
    yield RunPair(*(planner.require(input, ANY_ORDER) for input in pair.inputs))


@rule(Pattern(Pair), stage=Stage.EXPLORE)
def swap(_, pair):
    yield Pair(pair.right, pair.left)


def sort(planner, wanted):
    yield RunStep(planner.require(wanted, ANY_ORDER), "sort", 10, wanted.traits)


RUN_RULES = (run_leaf, run_step, run_pair)
ORDER = TraitDef("collation", RUN, lambda traits: traits.collation, (), [sort])


def planner_with(*rules, driver=IterativeRuleDriver, trait_defs=(ORDER,), **options):
    planner = VolcanoPlanner(
        lambda rel, _: getattr(rel, "cost", 1), rules, trait_defs, driver, **options
    )
    planner.context, planner.listeners = planner, [Recorder()]
    return planner


def best(planner, root, traits=ANY_ORDER):
    return planner.build_cheapest_plan(planner.find_best(root, traits), {})


def names(plan):
    return [getattr(rel, "name", "pair") for rel in plan.walk()]


class Recorder(Listener):
    def __init__(self):
        self.events, self.attempts = [], []

    def rel_equivalence_found(self, rel, equivalents):
        self.events.append(("equivalent", rel))

    def rule_attempted(self, match, before):
        self.events.append(("attempt" if before else "attempted", match.rels[0]))
        self.attempts += [match] * before

    def rule_production_succeeded(self, match, result, before):
        self.events.append(("produce" if before else "produced", result))

    def rel_discarded(self, rel):
        self.events.append(("discarded", rel))

    def rel_chosen(self, rel):
        self.events.append(("chosen", rel))


def fired(planner):
    """The names of the rules that a planner has tried, in order."""
    return [match.rule.name for match in planner.listeners[0].attempts]
