import re
from pathlib import Path

import pyarrow as pa
import pytest

import engine
from engine.settings.definition import DEFINITIONS


def test_show_lists_options_with_values_and_meanings(con):
    con.sql("SET planner.enable_hashagg = false")
    assert con.sql("SHOW planner.enable_hashagg").fetchall() == [
        ("planner.enable_hashagg", "false", "true", "Group rows by hashing.")
    ]
    for sql in ("SHOW", "SHOW ALL", "SHOW OPTIONS"):
        assert [name for name, *_ in con.sql(sql).fetchall()] == sorted(DEFINITIONS)
    assert {name.split(".")[0] for name, *_ in con.sql("SHOW planner").fetchall()} == {"planner"}


def test_some_test_changes_each_planner_option():
    folders = Path(__file__).parent, Path(__file__).parent.parent / "plans"
    tests = [path.read_text() for each in folders for path in each.glob("*.p[yl]*")]
    named = {name for test in tests for name in re.findall(r"planner\.[\w.]+", test)}
    assert {name for name in DEFINITIONS if name.startswith("planner.")} <= named


def test_the_width_of_a_fragment_is_capped(con):
    con.register("t", pa.table({"n": [1]}))
    con.sql("SET planner.slice_target = 1; SET exec.partitions = 8")
    con.sql("SET planner.width.max_per_query = 3")
    assert [f.width for f in con.session.optimize(con.session.bind("FROM t")).fragments] == [1, 3]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SHOW planner.slice_targe", 'did you mean "planner.slice_target"'),
        ("SET planner.exclude_rules = '('", "must be a regular expression"),
        ("SELECT /*+ BROADCAST(tt) */ * FROM t", 'names "tt", which is not in FROM'),
        ("SELECT /*+ BROADCAST */ * FROM t", "takes tables"),
        ("SELECT /*+ HASH_AGG(t) */ * FROM t", "takes no tables"),
        ("SET planner.enable_nestedloopjoin = false; FROM t, t u", "gives Join the convention"),
    ],
)
def test_errors_name_their_cause(con, sql, message):
    con.register("t", pa.table({"n": [1]}))
    with pytest.raises(engine.Error, match=message):
        con.sql(sql)
