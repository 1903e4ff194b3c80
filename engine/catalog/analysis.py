"""What ANALYZE has learnt of a column from all its rows."""

import weakref
from dataclasses import dataclass

import numpy as np

from engine.columns.combine import concat
from engine.columns.keys import KeyIndex
from engine.columns.ordering import Direction, sort_rows
from engine.columns.rows import true_rows
from engine.columns.vector import Vector, constant
from engine.kernels.jit import Array
from engine.plan.table import Field, Table

_BUCKETS = 1000


@dataclass(frozen=True)
class Analysis:
    nulls: int
    distinct: int
    points: Vector
    """The frequent values, then NULL, and then the middle of each bucket of a histogram in which
    the other rows are spread evenly."""
    shares: Array
    """The share of the rows that each point stands for."""
    frequent: int
    """How many of the points are frequent values."""

    @staticmethod
    def of(
        rows: int, nulls: int, distinct: int, frequent: Vector, counts: Array, sample: Vector
    ) -> Analysis:
        is_other = np.ones(len(sample), np.bool_) if sample.valid is None else sample.valid.copy()
        if len(frequent):
            is_other[KeyIndex([frequent]).rows_in([sample])] = False
        others = sample.take(true_rows(is_other))
        buckets = min(_BUCKETS, len(others))
        middles = (2 * np.arange(buckets) + 1) * len(others) // max(2 * buckets, 1)
        histogram = others.take(sort_rows([others], [Direction()], len(others))[middles])
        depth = (rows - nulls - counts.sum()) / max(buckets, 1)
        points = concat(sample.type, [frequent, constant(sample.type, None, 1), histogram])
        shares = np.concatenate([counts, [nulls], np.full(buckets, depth)]) / max(rows, 1)
        return Analysis(nulls, distinct, points.compact(), shares, len(frequent))

    @property
    def rare_value_share(self) -> float:
        """The share of the rows that a value has if it is not among the frequent ones."""
        rest = 1 - float(self.shares[: self.frequent + 1].sum())
        return max(rest, 0.0) / max(self.distinct - self.frequent, 1)


# When its files change, a table becomes another object, and so loses these.
_ANALYSES: weakref.WeakKeyDictionary[Table, dict[Field, Analysis]] = weakref.WeakKeyDictionary()


def record_analysis(table: Table, field: Field, analysis: Analysis) -> None:
    _ANALYSES.setdefault(table, {})[field] = analysis


def analysis_of(table: Table, field: Field) -> Analysis | None:
    return _ANALYSES.get(table.whole, {}).get(field)
