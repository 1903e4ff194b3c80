"""ANALYZE."""

from dataclasses import dataclass

from engine.errors import BindError, did_you_mean
from engine.plan.table import Field, Table
from engine.sql.statement import Source, Statement, statement
from engine.sql.statements.words import Words


@dataclass(frozen=True)
class Analyze(Statement):
    targets: tuple[tuple[Table, tuple[Field, ...]], ...]


@statement("ANALYZE", "ANALYZE TABLE")
def bind(source: Source) -> Statement:
    words = Words(source, "ANALYZE [table [(column, ...)]]")
    tables = list(map(source.catalog.table, [words.name()] if words else source.catalog.names))
    words.accept("COMPUTE", "STATISTICS")
    names = words.names() if words else ()
    words.end()
    return Analyze(tuple((table, _fields(table, names)) for table in tables))


def _fields(table: Table, names: tuple[str, ...]) -> tuple[Field, ...]:
    known = {field.name.lower(): field for field in table.fields}
    for name in names:
        if name.lower() not in known:
            raise BindError(f'column "{name}" does not exist', hint=did_you_mean(name, known))
    named = dict.fromkeys(known[name.lower()] for name in names)
    return tuple(named or (f for f in table.fields if not (f.hidden or f.type.is_nested)))
