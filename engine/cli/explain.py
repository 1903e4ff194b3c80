"""`tephra explain`."""

from pathlib import Path

import click

from engine.commands.explain import plan_text
from engine.connection import Connection
from engine.display.escapes import visible_lines
from engine.errors import Error
from engine.viewer.page import plan_page


def run(con: Connection, sql: str, analyze: bool, all_attributes: bool, html: Path | None) -> None:
    session = con.session
    try:
        if html:
            plan_page(session, sql, analyze=analyze).save(html)
            click.echo(f"wrote {html}", err=True)
        else:
            click.echo(
                visible_lines(plan_text(session, session.bind(sql), analyze, all_attributes))
            )
    except Error as error:
        error.sql = sql
        raise
