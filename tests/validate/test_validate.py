import importlib.util
import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import engine
from engine import types
from engine.cli.main import run
from engine.functions.registry import call
from engine.optimizer.rule import Pattern, Stage, rule
from engine.optimizer.volcano.alternatives import Alternatives
from engine.plan import physical, traits
from engine.plan.expr import AggregateCall, Column
from engine.plan.logical import Aggregate, Join, JoinKind, Screen
from engine.plan.node import node
from engine.plan.physical import HashAggPrel, HashJoinPrel, JoinKey, Phase, ProjectPrel
from engine.plan.traits import BROADCAST, RANDOM, hashed
from engine.validate.leeway import Leeway
from engine.validate.report import Verdict
from engine.validate.runner import validate
from engine.validate.trial import Trials

OUTER_JOIN = "SELECT name, sale FROM shops LEFT JOIN sales ON id = shop"
COUNT = "SELECT shop, count(*) FROM sales GROUP BY shop"
BOTH = "SELECT name, sum(price) FROM shops JOIN sales ON id = shop GROUP BY name ORDER BY 2 LIMIT 3"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    sale = np.arange(90)
    tables = {
        "shops": pa.table({"id": range(12), "name": [f"shop {n}" for n in range(12)]}),
        "sales": pa.table({"sale": sale, "shop": sale * sale % 11, "price": sale**2 / 7}),
    }
    for name, rows in tables.items():
        (folder / name).mkdir()
        for part, batch in enumerate(rows.to_batches(len(rows) // 3)):
            pq.write_table(pa.table(batch), folder / name / f"{part}.parquet")
    return folder


@pytest.fixture
def session(con, lake):
    con.register_dir(lake)
    return con.session


@rule(Pattern(Join, where=lambda join: join.kind is JoinKind.LEFT))
def broadcast_the_preserved_side(search, join):
    first, second = join.conjuncts[0].args
    key = JoinKey(second, first) if first in join.left.column_set else JoinKey(first, second)
    inputs = search.require(join.right, RANDOM), search.require(join.left, BROADCAST)
    yield Spread(*inputs, join.kind, True, (key,), ())


@node
class Spread(HashJoinPrel):
    traits = traits.physical(RANDOM)


def in_two_phases(search, aggregate, partials, merges):
    spread = search.require(aggregate.input, RANDOM)
    first = HashAggPrel(spread, aggregate.keys, partials, Phase.PARTIAL)
    meeting = search.require(first, hashed(aggregate.keys))
    return HashAggPrel(meeting, aggregate.keys, merges, Phase.FINAL)


@rule(Pattern(Aggregate))
def count_the_counts(search, aggregate):
    [count] = aggregate.calls
    partial = count.replace(output=count.output.fresh())
    yield in_two_phases(search, aggregate, (partial,), (count.replace(args=(partial.output,)),))


@rule(Pattern(Aggregate))
def average_the_averages(search, aggregate):
    """An average is a sum over a count; this sums the parts' averages, and counts the parts."""
    keys, calls = aggregate.keys, aggregate.calls
    parts = {each.name: each.replace(output=each.output.fresh()) for each in calls}
    first = HashAggPrel(search.require(aggregate.input, RANDOM), keys, tuple(parts.values()))
    mean = Column("mean", types.DOUBLE)
    items = (
        *zip(keys, keys, strict=True),
        (mean, call("/", parts["sum"].output, parts["count"].output)),
    )
    means = search.require(ProjectPrel(first, items), hashed(keys))
    yield HashAggPrel(means, keys, tuple(AggregateCall(c.output, c.name, (mean,)) for c in calls))


@rule(Pattern(Join))
def exchange_on_the_wrong_key(search, join):
    shops, sales = sorted(join.inputs, key=lambda side: "id" not in map(str, side.columns))
    named = {column.name: column for column in join.columns}
    inputs = (
        search.require(sales, hashed([named["sale"]])),
        search.require(shops, hashed([named["id"]])),
    )
    yield HashJoinPrel(*inputs, join.kind, False, (JoinKey(named["shop"], named["id"]),), ())


@rule(Pattern(Join, where=lambda join: join.kind is JoinKind.LEFT), stage=Stage.EXPLORE)
def forget_the_unmatched(search, join):
    yield join.replace(kind=JoinKind.INNER)


@node
class ClaimsToBeHashed(physical.FilterPrel):
    @property
    def traits(self):
        return traits.physical(hashed(self.columns[:1]))


@rule(Pattern(Aggregate))
def claim_a_distribution(search, aggregate):
    placed = ClaimsToBeHashed(search.require(aggregate.input, RANDOM), ())
    yield HashAggPrel(placed, aggregate.keys, aggregate.calls)


@node
class ClaimsToBeSorted(physical.FilterPrel):
    order: tuple = ()

    @property
    def traits(self):
        return traits.physical(RANDOM, self.order)


@rule(Pattern(Screen))
def claim_an_order(search, screen):
    runs = ClaimsToBeSorted(search.require(screen.input, RANDOM), (), screen.order)
    merged = physical.SingleMergeExchange(runs, screen.order)
    yield physical.ScreenPrel(merged, screen.outputs, screen.names, screen.order)


@pytest.mark.parametrize(
    ("wrong", "sql", "operator", "verdict"),
    [
        (broadcast_the_preserved_side, OUTER_JOIN, "Spread", Verdict.MISMATCH),
        (count_the_counts, COUNT, "HashAgg", Verdict.MISMATCH),
        (
            average_the_averages,
            "SELECT shop, avg(price) FROM sales GROUP BY 1",
            "HashAgg",
            Verdict.MISMATCH,
        ),
        (exchange_on_the_wrong_key, OUTER_JOIN.replace("LEFT ", ""), "HashJoin", Verdict.MISMATCH),
        (forget_the_unmatched, OUTER_JOIN, "", Verdict.MISMATCH),
        (claim_a_distribution, COUNT, "ClaimsToBeHashed", Verdict.FAILED),
        (
            claim_an_order,
            "SELECT shop FROM sales ORDER BY shop",
            "ClaimsToBeSorted",
            Verdict.FAILED,
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_wrong_rule_is_caught_and_named(session, wrong, sql, operator, verdict):
    session.extensions.rules.append(wrong)
    report = validate(session, sql, max_plans=12)
    assert not report.ok
    assert any(plan.ok for plan in report.plans)
    faulty = [plan for plan in report.plans if not plan.ok]
    assert {plan.blame.rule for plan in faulty} == {wrong.name}
    assert faulty[0].verdict is verdict
    assert faulty[0].blame.operator.startswith(operator)
    assert f"Made by the rule {wrong.name}" in str(report)

    [again] = validate(session, sql, plan=faulty[0].id).plans
    assert (again.text, again.blame.rule) == (faulty[0].text, wrong.name)


def test_blame_reaches_below_a_shared_subplan(session):
    session.extensions.rules.append(count_the_counts)
    sql = """
        WITH s AS MATERIALIZED (SELECT shop, sale FROM sales WHERE price > 5)
        SELECT * FROM s JOIN (SELECT shop, count(*) FROM s GROUP BY shop) USING (shop)
    """
    report = validate(session, sql, max_plans=10)
    assert {plan.blame.rule for plan in report.plans if not plan.ok} == {"count_the_counts"}


def test_a_mismatch_shows_rows(session):
    session.extensions.rules.append(count_the_counts)
    report = validate(session, "SELECT shop, count(*) FROM sales WHERE shop = 1 GROUP BY shop")
    assert "expected (1, 17)" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["verdict"] == "mismatch"


def test_tiny_tables_take_every_kind_of_plan(session):
    report = validate(session, BOTH, max_plans=30)
    assert report.ok and all(plan.ok for plan in report.plans)
    assert f"30 of {report.total:,} plans" in str(report)
    strategies = " ".join(plan.strategy for plan in report.plans)
    for words in ("broadcast hash join", "hashed hash join", "1-phase", "2-phase", "swapped"):
        assert words in strategies


def alternatives_of(session, sql):
    spread = session.settings.set("planner.slice_target", "1")
    found = session.optimize(session.bind(sql), spread, exhaustive=True)
    return found, Alternatives(found.search.planner.memo, found.root)


def test_every_plan_has_one_number(session):
    found, alternatives = alternatives_of(session, COUNT)
    plans = [alternatives.nth(number) for number in range(alternatives.count)]
    assert len({each.plan for each in plans}) == len(plans) > 1
    assert plans[0].plan == found.best[0]
    assert min(each.cost for each in plans) == pytest.approx(found.root.best_cost)
    varied = list(alternatives.varied(found.search.planner.provenance))
    assert len(varied) == len(plans)
    assert {each.plan for each in varied} == {each.plan for each in plans}


def test_members_are_covered_before_plans_are_sampled(session):
    found, alternatives = alternatives_of(session, BOTH)

    def first(seed):
        return list(
            itertools.islice(alternatives.varied(found.search.planner.provenance, seed), 300)
        )

    plans, used, novel = first(1), set(), []
    for each in plans:
        novel.append(not used.issuperset(each.members.values()))
        used.update(each.members.values())
    assert novel == sorted(novel, reverse=True) and not novel[-1]
    assert [each.plan for each in plans] == [each.plan for each in first(1)]
    assert [each.plan for each in plans] != [each.plan for each in first(2)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sale FROM sales ORDER BY shop LIMIT 5 OFFSET 3",
        "SELECT name, sale FROM shops JOIN sales ON id = shop LIMIT 5",
        "SELECT sum(price - 379.26190476190476) FROM sales",
        "SELECT max(sale) FROM (SELECT sale FROM sales ORDER BY sale LIMIT 5)",
    ],
)
def test_no_false_alarm(session, sql):
    assert all(plan.ok for plan in validate(session, sql, max_plans=6).plans)


def test_parameters(session):
    sql = "SELECT sale FROM sales WHERE sale > ? ORDER BY shop LIMIT ?"
    assert all(plan.ok for plan in validate(session, sql, [7, 4], max_plans=4).plans)
    sql = "SELECT sale FROM sales WHERE sale > $least ORDER BY shop LIMIT $most"
    assert all(plan.ok for plan in validate(session, sql, {"least": 7, "most": 4}).plans)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT sum(sale) FROM (SELECT sale FROM sales, shops WHERE id = shop LIMIT 40)", "LIMIT"),
        (
            "SELECT sale, row_number() OVER (ORDER BY sale % 2) FROM sales, shops WHERE id = shop",
            "window",
        ),
        ("SELECT string_agg(name) FROM sales, shops WHERE id = shop", "an aggregate"),
        ("SELECT approx_count_distinct(a.sale * 90 + b.sale) FROM sales a, sales b", "estimate"),
        ("SELECT now()", "DuckDB gives another answer"),
        ("SELECT sale + random() FROM sales", "another value each time"),
    ],
)
def test_a_non_deterministic_query_is_reported_as_such(session, sql, reason):
    report = validate(session, sql, max_plans=8)
    assert report.verdict is Verdict.NON_DETERMINISTIC
    assert reason in str(report)


def test_a_sum_on_the_edge_of_a_rounding_is_no_mismatch(con, tmp_path):
    for part, terms in enumerate(([0.1], [0.2, 0.3], [0.0])):
        pq.write_table(pa.table({"x": terms}), tmp_path / f"{part}.parquet")
    con.register("t", tmp_path)
    query = con.session.bind("SELECT sum(x) > 0.6 FROM t")
    assert "sum of floats" in Leeway(Trials(con.session, 10), query).open_choice
    query = con.session.bind("SELECT sum(x), sum(x) > 0.5 FROM t")
    assert Leeway(Trials(con.session, 10), query).open_choice is None


def test_an_inner_limit_without_ties_excuses_nothing(session):
    session.extensions.rules.append(count_the_counts)
    sql = f"SELECT * FROM ({COUNT} ORDER BY shop LIMIT 3) WHERE shop > 0"
    assert validate(session, sql, max_plans=12).verdict is Verdict.MISMATCH


def test_a_plan_over_its_budget_is_skipped(session):
    report = validate(session, BOTH, max_plans=3, time_budget=1e-9)
    assert [plan.verdict for plan in report.plans] == [Verdict.SKIPPED] * 3
    assert not report.ok and not any(plan.ok for plan in report.plans)


@pytest.mark.parametrize(
    "options", [{"max_plans": 0}, {"time_budget": 0}, {"plan": 10**9}, {"seed": "x"}]
)
def test_bad_options(session, options):
    with pytest.raises(engine.SettingError, match=next(iter(options))):
        validate(session, COUNT, **options)


def test_without_duckdb_it_says_what_to_install(session, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(engine.Error, match=r"pip install .*\[validate\]"):
        validate(session, COUNT)


def test_the_command(lake, tmp_path, capsys):
    command = ["validate", "--workers", "0", "--data", str(lake), "--max-plans", "2"]
    assert run([*command, COUNT]) == 0
    assert "2 agreed with DuckDB" in capsys.readouterr().out
    assert run([*command, COUNT, "--time-budget", "1e-9"]) == 3

    (tmp_path / "good.sql").write_text(COUNT)
    (tmp_path / "typo.sql").write_text("SELECT shp FROM sales")
    capsys.readouterr()
    assert run([*command, str(tmp_path), "--json", "--html", str(tmp_path / "pages")]) == 2
    queries = json.loads(capsys.readouterr().out)["queries"]
    assert [(each["name"], each["verdict"]) for each in queries] == [
        ("good", "agrees"),
        ("typo", "error"),
    ]
    assert [page.name for page in (tmp_path / "pages").iterdir()] == ["good.html"]
