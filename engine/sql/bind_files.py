"""Files that are named in FROM."""

from __future__ import annotations

from sqlglot import exp

from engine.plan.table import Table
from engine.sql.scope import Scope


def file_table(node: exp.Table, scope: Scope) -> Table | None:
    """The table for a path or a reader function; None if `node` is neither."""
    return None
