"""Run a plan that the engine has made for itself."""

from collections.abc import Sequence

import pyarrow as pa

from engine.plan.expr import Column
from engine.plan.logical import Screen
from engine.plan.rel import Rel
from engine.session import Session


def rows_of(session: Session, screen: Screen) -> pa.Table:
    return session.execute(session.optimize(screen).fragments).to_arrow()


def screen_of(rel: Rel, columns: Sequence[Column]) -> Screen:
    return Screen(rel, tuple(columns), tuple(column.name for column in columns))
