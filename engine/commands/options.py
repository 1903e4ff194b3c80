"""SET and RESET."""

from __future__ import annotations

from engine.commands.dispatch import run
from engine.session import Session
from engine.sql.statements.options import SetOption


@run.register
def _(statement: SetOption, session: Session) -> None:
    name, value = statement.name, statement.value
    session.settings = (
        session.settings.reset(name) if value is None else session.settings.set(name, value)
    )
