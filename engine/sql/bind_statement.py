"""Split SQL text into statements, and hand each to its binder."""

from collections.abc import Iterator

import engine.sql.statements  # noqa: F401
from engine.catalog.tables import Catalog
from engine.collector import collector_paused
from engine.errors import ParseError
from engine.sql.parse import tokenize
from engine.sql.statement import BINDERS, Parameters, Source, Statement


def bind_statements(sql: str, catalog: Catalog, parameters: Parameters) -> Iterator[Statement]:
    """Each statement of `sql`. One is bound only when the caller has run those before it."""
    statements = tokenize(sql)
    if not statements:
        raise ParseError("there is no statement")
    for tokens in statements:
        source = Source(tokens, sql, catalog, parameters)
        opening = max((words for words in BINDERS if source.after(*words)), key=len)
        with collector_paused():
            statement = BINDERS[opening](source.part(len(opening)))
        yield statement
