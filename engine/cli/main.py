"""The commands and their arguments."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import engine


def _connection_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--data", metavar="DIR", help="Make a table of each folder or file in DIR."),
        click.option(
            "--set", "options", multiple=True, metavar="NAME=VALUE", help="Set an option."
        ),
        click.option("--workers", type=int, help="Ray workers; 0 stays in this process."),
    ):
        command = option(command)
    return command


def _connect(data: str | None, options: tuple[str, ...], workers: int | None) -> engine.Connection:
    con = engine.connect(workers=workers)
    if data:
        con.register_dir(data)
    for option in options:
        name, _, value = option.partition("=")
        con.session.settings = con.session.settings.set(name.strip(), value.strip())
    return con


def _module(name: str) -> Any:
    """Commands load their code when they run, so that `--help` is instant."""
    return importlib.import_module(f"engine.cli.{name}")


@click.group()
def tephra() -> None:
    """Distributed SQL over Parquet, on Ray."""


@tephra.command()
@click.argument("sql")
@_connection_options
def query(sql: str, **options: Any) -> None:
    """Run SQL and print the result."""
    with _connect(**options) as con:
        _module("render").print_table(con.sql(sql).to_arrow())


@tephra.command()
@click.argument("sql")
@_connection_options
def explain(sql: str, **options: Any) -> None:
    """Print a query's physical plan."""
    with _connect(**options) as con:
        click.echo(con.explain(sql))


@tephra.command()
@click.option("--data", type=Path, help="Where to keep the generated TPC-H tables.")
@click.option("--workers", type=int, default=2, show_default=True)
def demo(data: Path | None, workers: int) -> None:
    """Show a few plans, and run them on the embedded cluster."""
    _module("demo").run(data, workers)


def main() -> None:
    try:
        tephra(prog_name="tephra")
    except engine.Error as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(1)
