"""The commands and their arguments. Each loads its code when it runs, so `--help` is instant."""

import functools
import importlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import engine
from engine.cli import messages, startup
from engine.cli.sources import read_text

_INTERRUPTED = 130
_FORMATS = ("table", "line", "csv", "jsonl", "parquet")
_SUFFIXES = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_FILE = click.Path(dir_okay=False, path_type=Path)


def _module(name: str) -> Any:
    return importlib.import_module(f"engine.cli.{name}")


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for each in given:
        name, sign, value = each.partition("=")
        if not (name.strip() and sign):
            raise click.BadParameter(f"expected {option.metavar}, not {each!r}")
        pairs[name.strip()] = value.strip()
    return pairs


def _connected(command: Callable[..., int | None]) -> Callable[..., None]:
    """Gives a command a connection, and makes what it returns the exit status."""

    @click.option(
        "--data", multiple=True, metavar="DIR", help="Make a table of each folder and file in DIR."
    )
    @click.option(
        "--table",
        multiple=True,
        metavar="NAME=PATH",
        callback=_pairs,
        help="Make a table of a file, a folder, a glob or a URL.",
    )
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_pairs,
        help="Change a setting.",
    )
    @click.option(
        "--workers",
        type=int,
        metavar="N",
        help="Ray workers; by default one for each core. 0 stays in this process.",
    )
    @click.option("--nodes", type=int, metavar="N", help="Spread them over N local Ray nodes.")
    @click.option(
        "--address",
        metavar="HOST:PORT",
        help="Join a running Ray cluster; `local` is that of `tephra cluster start`.",
    )
    @click.option("--memory-limit", metavar="SIZE", help="Memory for each worker, such as 2GB.")
    @functools.wraps(command)
    def run(
        data: tuple[str, ...], table: dict[str, str], settings: dict[str, str], **options: Any
    ) -> None:
        cluster = {key: options.pop(key) for key in ("workers", "nodes", "address", "memory_limit")}
        with engine.connect(**cluster) as con:
            for name, value in settings.items():
                con.session.settings = con.session.settings.set(name, value)
            for folder in data:
                con.register_dir(folder)
            for name, path in table.items():
                con.register(name, path)
            status = command(con, **options)
        raise click.exceptions.Exit(status or 0)

    return run


def _takes_sql(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command its SQL, from the argument, a file or stdin."""

    @click.argument("sql", required=False)
    @click.option("-f", "--file", type=_FILE, metavar="FILE", help="Read the SQL from FILE.")
    @functools.wraps(command)
    def run(sql: str | None, file: Path | None, **options: Any) -> None:
        if sql is not None and file:
            raise click.UsageError("give SQL or --file, not both")
        if sql is None and not file and sys.stdin.isatty():
            raise click.UsageError("give SQL as an argument, with --file or on stdin")
        command(sql=read_text(file) if sql in (None, "-") else sql, **options)

    return run


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tephra-sql", message="tephra %(version)s")
def tephra() -> None:
    """Distributed SQL over Parquet and CSV files, on Ray.

    \b
      tephra query "SELECT count(*) FROM 'events/*.parquet'"
      tephra shell --data lake
    """


@tephra.command()
@_takes_sql
@_connected
@click.option(
    "--format",
    type=click.Choice(_FORMATS),
    help="By default, what the suffix of --output says, or else table.",
)
@click.option("-o", "--output", type=_FILE, metavar="FILE", help="Write to FILE, not to stdout.")
@click.option(
    "--max-rows",
    type=click.IntRange(0),
    metavar="N",
    help="Rows of a table to show; 0 shows all. By default 40 on a terminal, and all elsewhere.",
)
@click.option("--timer", is_flag=True, help="Print each statement's time on stderr.")
def query(
    con: engine.Connection, sql: str, format: str | None, output: Path | None, **options: Any
) -> Any:
    """Run SQL and print its results.

    The SQL comes from the argument, from --file or from stdin. The first error ends it.
    """
    if output and not format:
        if output.suffix.lower() not in _SUFFIXES:
            raise click.UsageError(f"the name {output.name} gives no format: add --format")
        format = _SUFFIXES[output.suffix.lower()]
    return _module("query").run(con, sql, format or "table", output, **options)


@tephra.command()
@_connected
@click.option(
    "--format", type=click.Choice(_FORMATS[:-1]), default="table", help="As .mode sets it."
)
@click.option("--bail", is_flag=True, help="End a script at its first error.")
def shell(con: engine.Connection, **options: Any) -> Any:
    """Open a prompt, or run the script on stdin."""
    return _module("shell").run(con, **options)


@tephra.command()
@_takes_sql
@_connected
@click.option("--analyze", is_flag=True, help="Run the query, and show what each operator did.")
@click.option("--all-attributes", is_flag=True, help="Add row types, traits and costs.")
@click.option("--html", type=_FILE, metavar="FILE", help="Write the plan as a web page.")
def explain(con: engine.Connection, sql: str, **options: Any) -> Any:
    """Print a query's physical plan."""
    return _module("explain").run(con, sql, **options)


@tephra.command()
@click.argument("query")
@_connected
@click.option(
    "--max-plans",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    metavar="N",
    help="Run at most this many plans of each query.",
)
@click.option("--seed", default=0, metavar="N", help="Seed for sampling plans.")
@click.option(
    "--time-budget",
    type=click.FloatRange(0, min_open=True),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="Skip a plan that runs longer.",
)
@click.option(
    "--plan",
    type=click.IntRange(0),
    metavar="ID",
    help="Run only this plan of an earlier report, and print it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option(
    "--html",
    type=Path,
    metavar="PATH",
    help="Write the report as a web page; for a folder of queries, a folder of pages.",
)
def validate(con: engine.Connection, query: str, **options: Any) -> Any:
    """Compare each of a query's alternative plans with DuckDB.

    QUERY is SQL, a .sql file, or a folder of such files. The exit status is 0 if all agree, 1 if a
    plan is wrong, 2 if a query could not be validated, and 3 if every plan was skipped.
    """
    return _module("validate").run(con, query, **options)


@tephra.command()
@click.option("--data", type=Path, metavar="DIR", help="Where to keep the generated TPC-H tables.")
@click.option("--workers", type=int, metavar="N", help="Ray workers.")
@click.option(
    "--nodes",
    type=int,
    metavar="N",
    help="With 2 or more, tell the story of a cluster that loses a node.",
)
def demo(data: Path | None, workers: int | None, nodes: int | None) -> None:
    """Show a few plans, and run them on the embedded cluster."""
    _module("demo").run(data, workers, nodes)


@tephra.group()
def cluster() -> None:
    """Keep a cluster running on this machine, for --address local."""


@cluster.command()
@click.option("--nodes", default=1, show_default=True, metavar="N", help="Ray nodes.")
@click.option("--workers", type=int, metavar="N", help="By default, one for each core.")
def start(nodes: int, workers: int | None) -> None:
    """Start a cluster on this machine that outlives this command."""
    _module("cluster").start(nodes, workers)


@cluster.command()
def status() -> None:
    """Say whether that cluster runs, and what it has."""
    _module("cluster").status()


@cluster.command()
def stop() -> None:
    """Stop that cluster."""
    _module("cluster").stop()


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    # SQL that starts with a comment is not an option.
    arguments = [f" {each}" if re.match(r"--[^=]*\s", each) else each for each in arguments]
    try:
        with warnings.catch_warnings(), tephra.make_context("tephra", arguments) as context:
            warnings.showwarning = messages.warn
            tephra.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 0  # The reader has all that it wants.
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        messages.report(error)
        return 1
    return 0


def main() -> None:
    startup.prepare()
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
