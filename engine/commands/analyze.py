"""ANALYZE: queries that measure each column."""

from collections.abc import Sequence

import pyarrow as pa

from engine import types
from engine.catalog.analysis import Analysis, record_analysis
from engine.columns.convert import from_arrow
from engine.columns.ordering import Direction
from engine.commands.dispatch import run
from engine.commands.internal import rows_of, screen_of
from engine.functions.registry import call
from engine.plan.expr import AggregateCall, Column, Literal, SortKey, predicate
from engine.plan.logical import Aggregate, Filter, Limit, Scan
from engine.plan.rel import Rel
from engine.plan.table import Field, Table
from engine.result import Result
from engine.session import Session
from engine.sql.statements.analyze import Analyze

_SAMPLE_ROWS = 30_000
_FREQUENT_VALUES = 100
_SUMMARY = pa.schema(
    [("table", pa.string()), ("column", pa.string())]
    + [(name, pa.int64()) for name in ("rows", "nulls", "distinct")]
)


@run.register
def _(statement: Analyze, session: Session) -> Result:
    lines = []
    for table, fields in statement.targets:
        samples = _sample(session, table, fields).columns if fields else ()
        for field, sample in zip(fields, samples, strict=True):
            analysis = _analysis(session, table, field, sample)
            record_analysis(table, field, analysis)
            figures = table.name, field.name, table.rows, analysis.nulls, analysis.distinct
            lines.append(dict(zip(_SUMMARY.names, figures, strict=True)))
    return Result.of(pa.Table.from_pylist(lines, _SUMMARY))


def _scan(table: Table, fields: Sequence[Field]) -> Scan:
    return Scan(table, tuple(fields), tuple(Column(field.name, field.type) for field in fields))


def _sample(session: Session, table: Table, fields: Sequence[Field]) -> pa.Table:
    rel: Rel = _scan(table, fields)
    if table.rows > _SAMPLE_ROWS:
        share = Literal(_SAMPLE_ROWS / table.rows, types.DOUBLE)
        rel = Filter(rel, (predicate("<", call("random"), share),))
    return rows_of(session, screen_of(rel, rel.columns))


def _analysis(session: Session, table: Table, field: Field, sample: pa.ChunkedArray) -> Analysis:
    scan = _scan(table, [field])
    rows, distinct, present = (
        Column(name, types.BIGINT) for name in ("rows", "distinct", "present")
    )
    known = Filter(scan, (predicate("not", predicate("is null", *scan.outputs)),))
    values = Aggregate(known, scan.outputs, (AggregateCall(rows, "count", ()),))
    totals = AggregateCall(distinct, "count", ()), AggregateCall(present, "$sum0", (rows,))
    summary = screen_of(Aggregate(values, (), totals), [distinct, present])
    [counts] = rows_of(session, summary).to_pylist()
    commonest = Limit(values, (SortKey(rows, Direction(descending=True)),), 0, _FREQUENT_VALUES)
    frequent = rows_of(session, screen_of(commonest, values.columns))
    return Analysis.of(
        table.rows,
        table.rows - counts["present"],
        counts["distinct"],
        from_arrow(frequent[0], field.type),
        frequent[1].to_numpy(),
        from_arrow(sample, field.type),
    )
