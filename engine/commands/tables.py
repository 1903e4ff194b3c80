"""Views, and tables in the connection's memory."""

import pyarrow as pa

from engine.commands.dispatch import run
from engine.errors import UnsupportedError
from engine.plan.logical import Screen
from engine.session import Session
from engine.sql.statements.tables import CreateTable, CreateView, Drop, Insert
from engine.storage.arrow_table import ArrowTable


@run.register
def _(statement: CreateView, session: Session) -> None:
    session.catalog.views[statement.view.name.lower()] = statement.view


@run.register
def _(statement: CreateTable, session: Session) -> None:
    session.catalog.register(statement.name, _rows(statement.rows, session))


@run.register
def _(statement: Insert, session: Session) -> None:
    table = session.catalog.table(statement.name)
    if not isinstance(table, ArrowTable):
        raise UnsupportedError("INSERT into a table of files is not supported", hint="use COPY")
    added = _rows(statement.rows, session)
    session.catalog.register(table.name, pa.concat_tables([table.data.cast(added.schema), added]))


@run.register
def _(statement: Drop, session: Session) -> None:
    for name in statement.names:
        if not session.catalog.views.pop(name.lower(), None):
            session.catalog.unregister(name)


def _rows(query: Screen, session: Session) -> pa.Table:
    return session.execute(session.optimize(query).fragments).to_arrow()
