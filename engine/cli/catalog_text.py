"""What the shell says about a connection's tables."""

import fnmatch
import glob
import re

from engine.connection import Connection
from engine.display.preview import Heading
from engine.errors import BindError, did_you_mean


def names(con: Connection, pattern: str = "%", required: bool = False) -> list[str]:
    """The tables and views whose names are LIKE `pattern`, in any letter case."""
    catalog = con.session.catalog
    known = sorted({*catalog.names, *(view.name for view in catalog.views.values())})
    wildcards = glob.escape(pattern.lower()).replace("%", "*").replace("_", "?")
    found = [name for name in known if fnmatch.fnmatchcase(name.lower(), wildcards)]
    if required and not found and "%" not in pattern:
        raise BindError(f'table "{pattern}" does not exist', hint=did_you_mean(pattern, known))
    return found


def columns(con: Connection, table: str) -> list[Heading]:
    query = con.session.bind(f"SELECT * FROM {_quoted(table)}")
    return list(map(Heading, query.names, (column.type for column in query.outputs), strict=True))


def definition(con: Connection, table: str) -> str:
    if view := con.session.catalog.views.get(table.lower()):
        renamed = f" ({', '.join(map(identifier, view.columns))})" if view.columns else ""
        return f"CREATE VIEW {identifier(table)}{renamed} AS {view.sql};"
    lines = ",\n".join(f"    {identifier(name)} {type}" for name, type in columns(con, table))
    return f"CREATE TABLE {identifier(table)} (\n{lines}\n);"


def identifier(name: str) -> str:
    return (
        name
        if re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in KEYWORDS
        else _quoted(name)
    )


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


KEYWORDS = frozenset(
    """
    ALL ANALYZE AND ANTI ANY AS ASC BETWEEN BY CASE CAST COPY CREATE CROSS CUBE DESC DESCRIBE
    DISTINCT DROP ELSE END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FOLLOWING FROM FULL GROUP
    GROUPING HAVING ILIKE IN INNER INTERSECT INTERVAL IS JOIN LATERAL LEFT LIKE LIMIT NATURAL NOT
    NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PRECEDING QUALIFY RECURSIVE RESET RIGHT
    ROLLUP SELECT SEMI SET SHOW TABLE THEN TO TRUE UNBOUNDED UNION USING VALUES VIEW WHEN WHERE
    WINDOW WITH
    """.split()  # noqa: SIM905
)
