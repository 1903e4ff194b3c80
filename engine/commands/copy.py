"""COPY TO."""

import pyarrow as pa

from engine import types
from engine.columns.vector import constant
from engine.commands.dispatch import run
from engine.plan.write import Written
from engine.result import Result
from engine.session import Session
from engine.sql.statements.copy import Copy
from engine.storage.publish import Publication


@run.register
def _(statement: Copy, session: Session) -> Result:
    """A task may run twice. Only one run's rows come back, so only its files are published."""
    staged = session.execute(session.optimize(statement.plan).fragments)
    rows = Publication(statement.destination).run(lambda: [*map(Written._make, staged.fetchall())])
    return Result.of(pa.Table.from_arrays([constant(types.BIGINT, rows).array], ["Count"]))
