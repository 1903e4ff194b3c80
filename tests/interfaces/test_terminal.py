"""The shell, driven through a pseudo-terminal."""

import os
import sys

import pexpect
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from engine.cli import progress
from engine.cli.completion import SqlCompleter
from engine.plan.profile import Progress

WIDTH = 72
UP = "\x1b[A"
# prompt_toolkit turns bracketed paste on as it starts to read.
READY = "\x1b[?2004h"


class Terminal:
    def __init__(self, data, history):
        environment = {
            "TERM": "xterm",
            "TEPHRA_HISTORY": str(history),
            "PROMPT_TOOLKIT_NO_CPR": "1",
        }
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR")}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "engine", "shell", "--workers=0", f"--data={data}"],
            env=inherited | environment,
            dimensions=(50, WIDTH),
            encoding="utf-8",
            timeout=30,
        )
        self.greeting = self.until(READY)

    def until(self, text):
        self.child.expect_exact(text)
        return self.child.before

    def enter(self, keys):
        """All that appears until the next prompt."""
        self.child.send(f"{keys}\r")
        return self.until(READY)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    path = tmp_path_factory.mktemp("state") / "history"
    path.write_text("+SELECT 'from' || ' before';\n")
    return path


@pytest.fixture(scope="module")
def terminal(tpch, history):
    terminal = Terminal(tpch, history)
    with terminal.child:
        yield terminal
        terminal.child.sendeof()
        terminal.child.expect(pexpect.EOF)
        assert terminal.child.wait() == 0


def test_history_outlives_the_shell(terminal, history):
    assert "lineitem" in terminal.greeting
    terminal.child.send("SELECT 'fr")
    terminal.until("before")
    assert "from before" in terminal.enter("\x05")
    assert "from before" in terminal.enter(UP)
    terminal.enter("SELECT 12345;")
    assert "12345" in history.read_text()


def test_a_statement_runs_at_its_semicolon(terminal):
    screen = terminal.enter("SELECT 'a;\r' AS text, count(*) + 1000\rFROM nation;")
    assert "a;\\n" in screen and "1025" in screen and "bigint" in screen and "1 row" in screen
    assert ";32mSELECT" in screen


def test_tables_fit(terminal):
    screen = terminal.enter("SELECT * FROM orders;")
    rules = [line for line in screen.split("\x1b[2m") if line.startswith("└")]
    assert [len(line.partition("\x1b")[0]) <= WIDTH for line in rules] == [True]
    assert "15,000 rows (40 shown), 9 columns" in screen


def test_tab_completes(terminal):
    terminal.child.send("SELECT min(r_name) FROM regi\t")
    terminal.until("on")
    assert "AFRICA" in terminal.enter(";")


def test_an_error_leaves_the_shell_open(terminal):
    assert 'did you mean "n_name"' in terminal.enter("SELECT n_nme FROM nation;")


@pytest.mark.parametrize("mode", ["csv", "jsonl", "table"])
def test_data_cannot_command_the_terminal(terminal, tmp_path, mode):
    pq.write_table(pa.table({"s": ["\x1b]0;x\x07\x9b"]}), tmp_path / "t.parquet")
    terminal.enter(f".mode {mode}")
    screen = terminal.enter(f"FROM '{tmp_path}/t.parquet';")
    assert "\\u001b]0;x\\u0007\\u009b" in screen


def test_ctrl_c_cancels_the_query_and_not_the_shell(terminal):
    terminal.enter("SET planner.slice_target = 1;")
    terminal.child.send(
        "SELECT max(a.l_partkey * b.l_suppkey + c.l_orderkey)"
        " FROM lineitem a, lineitem b, lineitem c;\r"
    )
    try:
        terminal.child.expect(r"fragment \d\d [█░]+ \d+/\d+ tasks")
    finally:
        terminal.child.sendintr()
    assert "cancelled" in terminal.until(READY)
    terminal.child.send("SELECT half a statement\x03")
    terminal.until(READY)
    assert "15000" in terminal.enter("SELECT count(o_comment) FROM orders;")


def test_the_bars_of_a_large_plan_are_those_at_work():
    fragments = {id: Progress(4, 4 * (id > 20), (0, 1) * (id == 20)) for id in range(31)}
    *bars, status = progress.lines(fragments, 2)
    assert len(bars) == 8 and bars[0].startswith("fragment 20") and "2 running" in bars[0]
    assert "10 of 30 fragments" in status


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("SELECT * FROM r|", ["rides"]),
        ("SELECT fa| FROM rides", ["fare", "false"]),
        ("SELECT s.| FROM rides r JOIN stations AS s", ['"far away"', '"order"']),
        ("SET planner.slice_t|", ["planner.slice_target"]),
        ("GROUP BY 1 HAV|", ["HAVING"]),
        ("SELECT uppe|", ["upper("]),
        (".sch|", [".schema"]),
        (".mode j|", ["jsonl"]),
        ("FROM 'pyproj|", ["ect.toml"]),
    ],
)
def test_what_tab_offers(con, request, monkeypatch, typed, offered):
    monkeypatch.chdir(request.config.rootpath)
    con.register("rides", pa.table({"fare": [1]}))
    con.register("stations", pa.table({"far away": [1], "order": [1]}))
    document = Document(typed.replace("|", ""), typed.index("|"))
    completions = SqlCompleter(con).get_completions(document, CompleteEvent())
    assert [each.text for each in completions if each.text != "factorial("] == offered
