"""Golden plans over TPC-H. `pytest tests/plans --rewrite` regenerates them, to review as a diff.

A case is a comment, a directive, any SET statements, a query, `----` and the plan. The directive
is `logical` or `physical`, then `expect=` with rules that must have made the plan, and
`expect-not=` with rules that must have had no result at all.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import engine
from engine.optimizer import phases
from engine.plan.explain import explain, explain_logical
from engine.validate.compare import difference
from engine.validate.oracle import Oracle

FILES = sorted(Path(__file__).parent.glob("*.plans"))
# With this target, supplier, nation and region are small, and the other tables are not.
SETUP = """
    SET planner.slice_target = 1000;
    SET exec.partitions = 3;
    SET exec.hashjoin.enable.runtime_filter = false
"""
CASE = re.compile(
    r"(?P<question>(?:#.*\n)+(?P<directive>.+)\n(?P<sql>(?:.+\n)+?)----\n)(?P<plan>(?:.+\n)*)"
)


@dataclass
class Case:
    path: Path
    line: int
    question: str
    directive: str
    sql: str
    plan: str

    def __str__(self):
        return f"{self.path.stem}:{self.line}"

    def rules(self, kind):
        lists = re.findall(rf" {kind}=(\S+)", self.directive)
        return {name for names in lists for name in names.split(",")}

    def rewrite(self, plan):
        text = self.path.read_text()
        self.path.write_text(text.replace(self.question + self.plan, self.question + plan, 1))


def read_cases(path):
    text = path.read_text()
    cases = [
        Case(path, text.count("\n", 0, found.start()) + 1, **found.groupdict())
        for found in CASE.finditer(text)
    ]
    assert len(cases) == text.count("\n----\n"), f"{path.name} has a malformed case"
    return cases


CASES = [case for path in FILES for case in read_cases(path)]


@pytest.fixture(scope="module")
def tables(tpch):
    with engine.connect(workers=0) as con:
        con.register_dir(tpch)
        yield con, Oracle(con.session.catalog), con.session.settings


@pytest.mark.parametrize("case", CASES, ids=str)
def test_plan(case, tables, request):
    con, oracle, con.session.settings = tables
    settings, _, query = case.sql.rpartition(";")
    con.sql(f"{SETUP}; {settings}")
    optimized = con.session.optimize(con.session.bind(query))

    if case.directive.startswith("logical"):
        plan = explain_logical(optimized.logical) + "\n"
    else:
        labelled = explain(optimized.fragments, note=lambda step: "")
        plan = re.sub(r"(?m)^\d+-\d+    |\bid=\[\d+\](, )?", "", labelled) + "\n"
    if request.config.getoption("--rewrite"):
        case.rewrite(plan)
    else:
        assert plan == case.plan
    assert case.rules("expect") - optimized.rules_used == set()
    assert case.rules("expect-not") & optimized.rules_fired == set()
    answer = con.session.execute(optimized.fragments).to_arrow()
    assert difference(oracle.answer(query), answer) is None


@pytest.mark.parametrize("kind", ["expect", "expect-not"])
def test_every_rule_is_pinned(kind):
    lists = phases.PUSHDOWN, phases.PREPARE, phases.TIDY, phases.LOGICAL, phases.JOIN_ORDER
    names = {rule.name for rules in (*lists, phases.SEARCH) for rule in rules}
    names |= {each.__name__ for definition in phases.TRAIT_DEFS for each in definition.enforcers}
    pinned = {name for case in CASES for name in case.rules(kind)}
    assert pinned <= names
    # Every plan has a Screen. A Writer is for COPY, which has tests of its own.
    missing = names - pinned - {"screen_prule", "drill_rel_rule", "writer_prule"}
    assert not missing, f"add a case with {kind}= to a .plans file"
