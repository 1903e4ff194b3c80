"""The whole optimizer, on seeded random queries."""

import itertools
import math
import random

import pytest

import engine
from engine.optimizer.volcano.memo import inputs_of
from engine.plan.traits import PHYSICAL
from tests.support.database import Database

TABLES = ";".join(
    f"""CREATE TABLE t{n} AS SELECT i AS id, nullif(hash(i, {n}) % {keys}, 3)::INT AS k,
        (hash(i, -{n}) % 4)::INT AS g, 's' || hash(i) % 5 AS s FROM range({rows}) r(i)"""
    for n, (rows, keys) in enumerate([(400, 40), (90, 60), (40, 30), (12, 12), (5, 8)])
)
JOINS = ["JOIN"] * 4 + ["LEFT JOIN"] * 2 + ["RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"]
CALLS = ["count(*)", "count({})", "sum({})", "max({})", "avg({})", "count(DISTINCT {})"]
VARIANTS = [
    {},
    {"planner.enable_hashjoin": False},
    {"planner.enable_hashagg": False},
    {"planner.enable_hashjoin": False, "planner.enable_hashagg": False},
    {"planner.enable_broadcast_join": False, "planner.force_2phase_aggr": True},
    {"planner.join.enumeration": "rules"},
    {"planner.join.enumeration": "greedy", "planner.statistics.use": False},
    {"planner.enable_correlate": True, "planner.enable_hashjoin_swap": False},
]


def random_query(rng):
    first, *others = (f"t{n}" for n in rng.sample(range(5), rng.randint(1, 5)))
    visible, source = [first], first

    def column(names=("id", "k", "g")):
        return f"{rng.choice(visible)}.{rng.choice(names)}"

    for table in others:
        kind, tests = (
            rng.choice(JOINS),
            [f"{column(['k', 'id'])} = {table}.{rng.choice(['k', 'id'])}"],
        )
        if rng.random() < 0.3:
            tests.append(f"{column(['g'])} {rng.choice(['=', '<='])} {table}.g")
        source += f" {kind} {table} ON {' AND '.join(tests)}"
        visible += [table] * (kind[:4] not in ("SEMI", "ANTI"))
    if rng.random() < 0.4:
        source += f" WHERE coalesce({column()}, 0) < {rng.randint(2, 30)}"
    keys = list(dict.fromkeys(column(["k", "g", "s"]) for _ in range(rng.randint(0, 2))))
    if rng.random() < 0.7:
        items = keys + [rng.choice(CALLS).format(column()) for _ in range(rng.randint(1, 2))]
        source += f" GROUP BY {', '.join(keys)}" if keys else ""
    else:
        items = [*keys, column()]
    ending = rng.choice(["", " ORDER BY ALL", " ORDER BY ALL LIMIT 7"])
    return f"SELECT {', '.join(f'{x} AS c{n}' for n, x in enumerate(items))} FROM {source}{ending}"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with engine.connect(workers=0) as con:
        yield Database(con, tmp_path_factory.mktemp("search")).setup(TABLES)


def case(seed):
    rng = random.Random(seed)
    settings = {"planner.slice_target": rng.choice([1, 30]), "exec.partitions": 3}
    return random_query(rng), settings | VARIANTS[seed % len(VARIANTS)]


def optimized(database, sql, changes, exhaustive=False):
    session = database.con.session
    settings = session.settings
    for name, value in changes.items():
        settings = settings.set(name, str(value))
    return session.optimize(session.bind(sql), settings, exhaustive)


def least_cost(memo, subset):
    """By repeated relaxation of every member, without the costs that the memo has kept."""
    subsets = [each for set in memo.sets for each in set.subsets.values()]
    costs = dict.fromkeys(subsets, math.inf)
    while True:
        before = dict(costs)
        for each in subsets:
            totals = (m.own_cost + sum(costs[i] for i in m.inputs) for m in each.members)
            costs[each] = min(totals, default=math.inf)
        if costs == before:
            return costs[subset]


def all_costs(memo, subset):
    """The cost of each complete plan, one by one."""
    for rel in subset.rels:
        if (own := memo.members[rel].own_cost) < math.inf:
            for below in itertools.product(*(all_costs(memo, i) for i in inputs_of(rel))):
                yield own + sum(below)


@pytest.mark.parametrize("seed", range(64))
def test_both_drivers_reach_the_least_cost_in_the_memo(database, seed):
    sql, settings = case(seed)
    top_down = optimized(database, sql, settings | {"planner.rule_driver": "top_down"})
    iterative = optimized(database, sql, settings | {"planner.rule_driver": "iterative"})
    least = least_cost(iterative.search.planner.memo, iterative.root)
    assert top_down.root.best_cost == pytest.approx(least, rel=1e-9)
    assert iterative.root.best_cost == pytest.approx(least, rel=1e-9)
    assert {rel.traits.convention for rel in top_down.best[0].walk()} == {PHYSICAL}


@pytest.mark.parametrize("seed", range(100, 164))
def test_random_queries_are_answered_rightly(database, seed):
    sql, settings = case(seed)
    database.check(sql, ordered="ORDER BY" in sql, variants=[settings])


@pytest.mark.parametrize("exhaustive", [False, True])
def test_the_chosen_plan_is_the_cheapest_of_all_complete_plans(database, exhaustive):
    sql = "SELECT t1.g, sum(t0.id) FROM t0 JOIN t1 ON t0.k = t1.k GROUP BY t1.g"
    settings = {"planner.slice_target": 50}
    whole = optimized(database, sql, settings | {"planner.rule_driver": "iterative"}, exhaustive)
    costs = list(all_costs(whole.search.planner.memo, whole.root))
    assert len(costs) > 10
    chosen = optimized(database, sql, settings, exhaustive)
    assert chosen.root.best_cost == pytest.approx(min(costs))
    assert (chosen.search.planner.driver.cut_off == 0) == exhaustive


def test_commuting_and_associating_put_both_shapes_in_one_set(database):
    sql = "SELECT t0.id, t2.id FROM t0 JOIN t1 ON t0.k = t1.k JOIN t2 ON t1.id = t2.id"
    memo = optimized(database, sql, {"planner.join.enumeration": "rules"}).search.planner.memo

    def tables(subset):
        top = subset.set.original
        return {top.table.name} if not top.inputs else set().union(*map(tables, top.inputs))

    joins = max((each.logical for each in memo.sets), key=len)
    shapes = {tuple("".join(sorted(tables(input))) for input in join.inputs) for join in joins}
    assert {("t0t1", "t2"), ("t0", "t1t2"), ("t2", "t0t1"), ("t1t2", "t0")} <= shapes


@pytest.mark.parametrize("driver", ["top_down", "iterative"])
def test_a_budget_ends_the_search_early_with_a_right_plan(database, driver):
    sql = "SELECT count(*) FROM t0, t1, t2, t3 WHERE t0.k = t1.k AND t1.id = t2.id AND t2.k = t3.k"
    settings = {"planner.join.enumeration": "rules", "planner.rule_driver": driver}
    hasty = settings | {"planner.search_budget": 20}
    full, first, again = (optimized(database, sql, each) for each in (settings, hasty, hasty))
    assert first.search.planner.fired == again.search.planner.fired < full.search.planner.fired / 2
    assert first.root.best_cost >= full.root.best_cost
    database.check(sql, variants=[hasty])


def test_a_plan_that_cannot_be_made_names_what_is_missing(database):
    sql = "SELECT g, count(*) FROM t0 GROUP BY g ORDER BY g"
    no_grouping = {"planner.enable_hashagg": False, "planner.enable_streamagg": False}
    with pytest.raises(engine.Error, match="gives Aggregate the convention PHYSICAL"):
        optimized(database, sql, no_grouping)
    with pytest.raises(
        engine.Error, match="gives Aggregate the distribution SINGLETON and the col"
    ):
        optimized(database, sql, {"planner.exclude_rules": "enforce_coll.*"})
