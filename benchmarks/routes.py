"""The ways in which users reach Tephra, each beside DuckDB's counterpart.

A route gives two functions from SQL to an answer, and one that makes Tephra's answer an Arrow table
of a given schema, so that it can be checked. That last step is not timed.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa
from pyarrow import csv

from engine import dbapi
from engine.validate.oracle_files import literal, quoted

_MOST_STATEMENTS = 10_000
_DUCKDB_COMMAND = "import duckdb, sys; duckdb.execute(sys.argv[1])"


class Route(NamedTuple):
    tephra: Callable
    duckdb: Callable
    as_table: Callable = lambda answer, schema: answer


def parquet_sources(folder):
    tables = (path for path in sorted(folder.iterdir()) if not path.name.startswith(("_", ".")))
    return {path.stem: f"{path}/*.parquet" if path.is_dir() else str(path) for path in tables}


def open_tephra(stack, folder, workers, settings):
    con = stack.enter_context(dbapi.connect(workers=workers))
    con.register_dir(folder)
    for setting in settings:
        con.sql(f"SET {setting}")
    return con


def open_duckdb(folder, kind="VIEW"):
    con = duckdb.connect(config={"autoinstall_known_extensions": False})
    con.execute(_definitions(folder, kind))
    return con


def python(stack, con, folder, options):
    peer = open_duckdb(folder)
    return Route(lambda sql: con.sql(sql).to_arrow(), lambda sql: peer.sql(sql).to_arrow_table())


def db_api(stack, con, folder, options):
    def fetching(cursor):
        return lambda sql: cursor.execute(sql).fetchall()

    def as_table(rows, schema):
        columns = [[row[place] for row in rows] for place in range(len(schema))]
        return pa.Table.from_arrays(
            list(map(pa.array, columns, schema.types, strict=True)), schema=schema
        )

    return Route(fetching(con.cursor()), fetching(open_duckdb(folder).cursor()), as_table)


def shell(stack, con, folder, options):
    """One running shell, which writes CSV. It waits at a named pipe for each statement."""
    scratch, peer = _scratch(stack), open_duckdb(folder)
    os.mkfifo(statements := scratch / "statements")
    (script := scratch / "script").write_text(
        ".timer on\n" + f".read {statements}\n" * _MOST_STATEMENTS
    )
    output = stack.enter_context((scratch / "ours.csv").open("a+b"))
    command = _command("shell", folder, options)
    pipes = {"stdin": stack.enter_context(script.open()), "stderr": subprocess.PIPE}
    process = stack.enter_context(subprocess.Popen([*command, "--bail"], stdout=output, **pipes))
    stack.callback(process.terminate)

    def run(sql):
        statements.write_text(sql)
        if not (line := process.stderr.readline()).startswith(b"time:"):
            raise RuntimeError(line.decode())

    def as_table(_, schema):
        output.seek(0)
        text = output.read()
        output.truncate(0)
        return _from_csv(text, schema)

    return Route(run, lambda sql: peer.execute(_copying(sql, scratch / "theirs.csv")), as_table)


def command(stack, con, folder, options):
    """A new process for each query, which writes CSV. Nothing is warm but the files' pages."""

    def output_of(*arguments):
        return subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout

    def theirs(sql):
        script = _definitions(folder, "VIEW") + _copying(sql, "/dev/stdout")
        return output_of(sys.executable, "-c", _DUCKDB_COMMAND, script)

    return Route(lambda sql: output_of(*_command("query", folder, options), sql), theirs, _from_csv)


ROUTES = {"python": python, "db-api": db_api, "shell": shell, "command": command}


def _definitions(folder, kind):
    return "SET enable_progress_bar = false;" + "".join(
        f"CREATE {kind} {quoted(name)} AS FROM read_parquet({literal(path)});"
        for name, path in parquet_sources(folder).items()
    )


def _copying(sql, path):
    return f"COPY ({sql.strip().removesuffix(';')}\n) TO {literal(str(path))} (FORMAT csv)"


def _command(name, folder, options):
    workers = [] if options.workers is None else [f"--workers={options.workers}"]
    settings = [f"--set={setting}" for setting in options.set]
    tephra = [sys.executable, "-m", "engine", name, "--format=csv", f"--data={folder}"]
    return [*tephra, *workers, *settings]


def _scratch(stack):
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def _from_csv(text, schema):
    names = [str(place) for place in range(len(schema))]
    types = dict(zip(names, schema.types, strict=True))
    return csv.read_csv(
        io.BytesIO(text),
        csv.ReadOptions(column_names=names, skip_rows=1),
        csv.ParseOptions(ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    ).rename_columns(schema.names)
