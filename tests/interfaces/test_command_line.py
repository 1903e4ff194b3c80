import io
import json
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from engine.cli import main
from engine.cli.json_lines import json_lines
from engine.cli.script import is_finished, pieces
from engine.types import from_arrow

AWKWARD = ["plain", 'a "quote", a comma', "two\nlines\r", "", None, "\x1b[2J\\\x00", "日本"]


@pytest.fixture
def tephra(capsysbinary, monkeypatch, tmp_path):
    """Runs a command line in this process, in a folder that has `t.parquet`."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"n": range(len(AWKWARD)), "s": AWKWARD}), "t.parquet")

    def run(command, *arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main.run([command, "--workers=0", "--table=t=t.parquet", *arguments])
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run


def test_sql_comes_from_an_argument_a_file_or_stdin(tephra, tmp_path):
    sql = "SELECT max(n) AS top FROM t"
    (tmp_path / "q.sql").write_text(f"\ufeff-- a comment; with a semicolon\n{sql};\n")
    expected = 0, b"top\n6\n", ""
    assert tephra("query", "--format=csv", f"-- a comment\n{sql}") == expected
    assert tephra("query", "--format=csv", "-f", "q.sql") == expected
    assert tephra("query", "--format=csv", stdin=sql.encode()) == expected


def test_every_format_keeps_the_values(tephra):
    def output(format):
        return io.BytesIO(tephra("query", f"--format={format}", "FROM t ORDER BY n")[1])

    nulls = pa.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False)
    assert pa.csv.read_csv(output("csv"), convert_options=nulls)["s"].to_pylist() == AWKWARD
    assert [json.loads(line)["s"] for line in output("jsonl")] == AWKWARD
    assert pq.read_table(output("parquet"))["s"].to_pylist() == AWKWARD
    assert b"n = 3\ns = \n\nn = 4\ns = NULL\n\n" in output("line").getvalue()
    table = output("table").getvalue()
    assert b"two\\nlines\\r" in table and b"\x1b" not in table


@pytest.mark.parametrize("format", ["table", "csv", "jsonl"])
def test_many_rows_come_whole_and_in_order(tephra, format):
    pq.write_table(pa.table({"n": range(70_000)}), "many.parquet", row_group_size=9_000)
    sql = "SELECT n FROM many ORDER BY n"
    _, out, _ = tephra("query", "--table=many=many.parquet", f"--format={format}", sql)
    cells = (line.strip('│ {"n:}') for line in out.decode().splitlines())
    assert [int(cell) for cell in cells if cell.isdigit()] == list(range(70_000))


def test_no_rows(tephra):
    def output(format):
        return tephra("query", f"--format={format}", "SELECT n, n FROM t WHERE n < 0")[1]

    assert (output("csv"), output("jsonl")) == (b"n,n\n", b"")
    assert output("table").endswith(b"0 rows\n")
    assert pq.read_table(io.BytesIO(output("parquet"))).column_names == ["n", "n_1"]


def test_json_of_every_type_is_duckdbs():
    rows = """
        SELECT n, n / 3 AS f, n * 1.25 AS d, n > 1 AS b, DATE '2024-01-01' + n AS "a ""day\"\"",
               to_days(n) AS i, if(n = 1, NULL, [[n], [], NULL]) AS l,
               if(n = 2, NULL, {'s': 'x"' || n, 'l': ['\\', NULL]}) AS s, MAP {1: 'a', 7: NULL} AS m
        FROM (VALUES (0), (1), (2), (NULL), (3)) AS t(n)
    """
    [batch] = duckdb.sql(rows).to_arrow_table().to_batches()
    ours = json_lines(batch.schema.names, list(map(from_arrow, batch.schema.types)), batch[1:])
    theirs = duckdb.sql(f"SELECT to_json(t) FROM ({rows}) AS t").fetchall()[1:]
    assert list(map(json.loads, ours.splitlines())) == [json.loads(row) for (row,) in theirs]


def test_json_has_no_bare_nan(tephra):
    _, out, _ = tephra("query", "--format=jsonl", "SELECT 'nan'::DOUBLE AS a, -1e0 / 0 AS b")
    assert out == b'{"a":"nan","b":"-inf"}\n'


def test_a_failed_query_leaves_the_old_file(tephra, tmp_path):
    assert tephra("query", "-o", "t.parquet", "SELECT n FROM t WHERE n > 4") == (0, b"", "")
    for sql in ("SELECT n * 9223372036854775807 FROM t", "SELECT 1; SELECT 2", ""):
        assert tephra("query", "-o", "t.parquet", sql)[0] == 1
    assert pq.read_table("t.parquet")["n"].to_pylist() == [5, 6]
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


def test_a_file_descriptor_is_written_and_not_replaced(tephra, tmp_path):
    with open("log", "wb", buffering=0) as log:
        log.write(b"before\n")
        tephra("query", "--format=csv", "-o", f"/dev/fd/{log.fileno()}", "SELECT 1 AS a")
    assert (tmp_path / "log").read_text() == "before\na\n1\n"


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["SELECT 1 +"], 1, "syntax error"),
        (["--format=csv", "SELECT n * 9223372036854775807 FROM t"], 1, "error: "),
        (["SELECT s::INTEGER FROM t WHERE n = 5"], 1, "\\u001b[2J"),
        (["-f", "none.sql"], 1, "cannot read none.sql"),
        (["-f", "t.parquet"], 1, "not UTF-8"),
        (["-o", "none/out.csv", "SELECT 1"], 1, "cannot write none/out.csv"),
        (["--set", "planner.slice_targit=1", "SELECT 1"], 1, "did you mean"),
        (["--format=parquet", "SELECT INTERVAL 1 DAY"], 1, "cannot be written as Parquet"),
        (["--table", "t", "SELECT 1"], 2, "NAME=PATH"),
        (["-o", "out.xls", "SELECT 1"], 2, "--format"),
        (["-f", "q.sql", "SELECT 1"], 2, "not both"),
    ],
)
def test_failures_go_to_stderr(tephra, arguments, status, complaint):
    outcome = tephra("query", *arguments)
    assert outcome[:2] == (status, b"")
    assert complaint in outcome[2] and "internal" not in outcome[2]


def test_a_script_goes_on_after_an_error_unless_it_bails(tephra):
    script = b".mode csv\nSELECT 1 AS a;\nSELECT\n  nothing;\n.nonsense\nSELECT 2 AS b"
    status, out, err = tephra("shell", stdin=script)
    assert (status, out) == (1, b"a\n1\nb\n2\n")
    assert "4 |   nothing" in err and ".nonsense" in err
    assert tephra("shell", "--bail", stdin=script)[:2] == (1, b"a\n1\n")
    assert tephra("query", stdin=script)[:2] == (1, b"a\n1\n")


def test_dot_commands(tephra, tmp_path):
    (tmp_path / "a b.sql").write_text(".register other t.parquet\n.timer on\nSELECT 7 AS x;")
    script = b".mode jsonl\n.read 'a b.sql'\n.tables\n.schema ot%\n.quit\nSELECT nothing;"
    status, out, err = tephra("shell", stdin=script)
    schema = "CREATE TABLE other (\n    n BIGINT,\n    s VARCHAR\n);\n"
    assert (status, out.decode()) == (0, '{"x":7}\nother\nt\n' + schema)
    assert err.startswith("time: ")


@pytest.mark.parametrize(
    "line", [".mode xml", ".timer", ".maxrows -1", ".schema none", ".read 'a", ".read loop.sql"]
)
def test_bad_dot_commands(tephra, tmp_path, line):
    (tmp_path / "loop.sql").write_text(".read loop.sql")
    status, out, err = tephra("shell", stdin=line.encode())
    assert (status, out) == (1, b"") and err.startswith("error: ")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ';', 'it''s;', \"a;\"\"\"",
        "SELECT 1 -- ;\n+ 1",
        "SELECT /* ; /* ; */ ; */ 1",
        "SELECT $$;$$, $a$ $$; $a$, $1, a$b$",
        "SELECT E'\\';', e'''\\\\', date';\\'",
        "SELECT t\n.a",
    ],
)
def test_only_a_bare_semicolon_ends_a_statement(statement):
    script = f"/* first; */ {statement};; .timer on\n{statement}; -- last"
    assert [piece.text for piece in pieces(script)] == [statement, ".timer on", statement]
    assert is_finished(script) and not is_finished(statement)


def imported_by(*arguments):
    program = "import atexit, sys; from engine.cli.main import main\n"
    program += "atexit.register(lambda: print(*(k for k, v in sys.modules.items() if v))); main()"
    command = [sys.executable, "-c", program, *arguments]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def test_help_and_small_queries_load_only_what_they_need(tpch):
    assert not imported_by("--help") & {"numpy", "pyarrow", "sqlglot", "rich"}
    loaded = imported_by(
        "query", f"--data={tpch}", "SELECT count(*) FROM nation WHERE n_name > 'C'"
    )
    assert "22" in loaded and not loaded & {"ray", "pandas", "duckdb", "prompt_toolkit"}


def test_one_query_starts_no_cluster_that_it_would_not_repay():
    loaded = imported_by("query", "SELECT count(DISTINCT range % 777) FROM range(1000000)")
    assert "777" in loaded and "ray" not in loaded


def test_a_closed_pipe_is_no_error(tpch):
    command = [sys.executable, "-m", "engine", "query", f"--data={tpch}", "--workers=0"]
    command += ["--format=csv", "SELECT * FROM lineitem"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"l_orderkey,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_validate_runs_without_pandas(tpch):
    loaded = imported_by("validate", f"--data={tpch}", "--workers=0", "SELECT count(*) FROM region")
    assert "duckdb" in loaded and "pandas" not in loaded
