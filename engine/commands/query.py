"""Queries."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

from engine.commands.dispatch import run
from engine.result import Result
from engine.session import Session
from engine.sql.statements.query import Query


@run.register
def _(statement: Query, session: Session) -> Result:
    with _collector_paused():
        fragments = session.optimize(statement.plan).fragments
    return session.execute(fragments)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The memo is full of cycles, and garbage as soon as the plan is cut. If it lived through a
    collection it would count as old, and bring on full ones that take longer than most queries."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
