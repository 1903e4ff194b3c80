"""Hash joins and nested-loop joins of every kind, built on either side."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.columns.batch import Batch
from engine.columns.keys import KeyIndex
from engine.columns.rows import true_rows
from engine.columns.vector import booleans, both, for_lookups
from engine.errors import DataError
from engine.exec.memory import Reservation
from engine.exec.operators.base import Operator
from engine.exec.operators.matcher import Matcher
from engine.kernels import matching
from engine.kernels.jit import Array
from engine.plan.expr import Call, Column, Expr, operands, predicate
from engine.plan.logical import JoinKind
from engine.plan.physical import HashJoinPrel, JoinKey, JoinPrel

INDEX_BYTES_PER_ROW = 16


class Side:
    """Rows of one input, and what the join has learnt of each."""

    def __init__(self, rows: Batch, flags: Array | None = None) -> None:
        """`flags` are those of the same rows, after they met other build rows."""
        self.rows = rows
        self.flags = np.zeros((2, rows.rows), np.bool_) if flags is None else flags
        self.matched, self.unknown = self.flags[0], self.flags[1]


class JoinOp(Operator):
    """A probe row is settled with its batch, and a build row when all batches have passed."""

    def __init__(self, node: JoinPrel, build: Batch, memory: Reservation) -> None:
        memory.overdraw(build.nbytes + INDEX_BYTES_PER_ROW * build.rows)
        labels = node.build.columns
        build = Batch.of(build.rows, labels, map(for_lookups, build.vectors(labels)))
        self._node, self._build = node, Side(build)
        self._test = node.mark.test if node.mark else None
        self._keys, residual = node.keys, node.residual
        if keys := _test_as_keys(node):
            self._keys += keys
        elif self._test:
            residual += (self._test,)
        self._matcher = Matcher(build, self._keys, residual)
        self._null_matchers: dict[bool, Matcher] = {}

    @property
    def done(self) -> bool:
        return not self._build.rows.rows and not self._node.keeps_unmatched_probe

    def index_of(self, column: Column) -> KeyIndex | None:
        """The join's own index, if it is on just this build column."""
        return self._matcher.index if [key.build for key in self._keys] == [column] else None

    def push(self, batch: Batch) -> Iterator[Batch]:
        probe = Side(batch)
        yield from self.match(probe)
        yield from self.settle(probe)

    def match(self, probe: Side) -> Iterator[Batch]:
        kind, swapped, batch = self._node.kind, self._node.swapped, probe.rows
        left, right = (self._build, probe) if swapped else (probe, self._build)
        if kind.emits_pairs:
            for probe_rows, build_rows, pairs in self._matcher.pairs(batch):
                left_rows, right_rows = (
                    (build_rows, probe_rows) if swapped else (probe_rows, build_rows)
                )
                if kind.tracks_left and matching.mark(left_rows, left.matched):
                    _check_repeated_match(kind)
                if kind.keeps_unmatched_right:
                    matching.mark(right_rows, right.matched)
                yield pairs
        elif swapped:
            self._matcher.mark_build_rows(batch, left.matched)
        else:
            self._matcher.mark_probe_rows(batch, left.matched)
        if self._test:
            self._mark_unknown(probe, self._test)

    def settle(self, probe: Side) -> Iterator[Batch]:
        return self._settle(probe, not self._node.swapped, self._node.build.columns)

    def finish(self) -> Iterator[Batch]:
        for batch in self._settle(self._build, self._node.swapped, self._node.probe.columns):
            yield from batch.pieces()

    def _settle(self, side: Side, is_left: bool, others: Sequence[Column]) -> Iterator[Batch]:
        """What a side's rows add to the result, now that all their matches are known."""
        kind, mark = self._node.kind, self._node.mark
        if is_left and mark:
            marks = booleans(side.matched, side.matched | ~side.unknown if self._test else None)
            yield side.rows.beside(Batch(side.rows.rows, {mark.output: marks}))
        elif is_left and not kind.emits_pairs:
            yield side.rows.filter(side.matched if kind is JoinKind.SEMI else ~side.matched)
        elif kind.keeps_unmatched_left if is_left else kind.keeps_unmatched_right:
            unmatched = side.rows.filter(~side.matched)
            yield unmatched.beside(Batch.nulls(unmatched.rows, others))

    def _mark_unknown(self, probe: Side, test: Expr) -> None:
        """Flag the left rows for which `test` is NULL with some match. For that, one of the two
        rows must have a NULL, so only such pairs are looked at."""
        build, node = self._build.rows, self._node
        probe_nulls = _has_null(probe.rows, test.columns & node.probe.column_set)
        build_nulls = _has_null(build, test.columns & node.build.column_set)
        is_comparison = isinstance(test, Call) and all(isinstance(a, Column) for a in test.args)
        residual = node.residual if is_comparison else (*node.residual, predicate("is null", test))
        for from_probe, nulls in ((True, probe_nulls), (False, build_nulls)):
            if nulls is None:
                continue
            if from_probe not in self._null_matchers:
                among = None if from_probe else nulls
                self._null_matchers[from_probe] = Matcher(build, node.keys, residual, among)
            matcher = self._null_matchers[from_probe]
            rows = true_rows(nulls if from_probe else np.ones(probe.rows.rows, np.bool_))
            if node.swapped:
                matcher.mark_build_rows(probe.rows.take(rows), self._build.unknown)
            else:
                matcher.mark_probe_rows(
                    probe.rows.take(rows), flags := np.zeros(len(rows), np.bool_)
                )
                probe.unknown[rows] |= flags


def _check_repeated_match(kind: JoinKind) -> None:
    if kind is JoinKind.SINGLE:
        raise DataError(
            "a subquery that is used as a value returned more than one row",
            hint="aggregate it, or give it LIMIT 1",
        )


def _test_as_keys(node: JoinPrel) -> tuple[JoinKey, ...]:
    """No keys, unless the test is nothing but equalities between the two sides."""
    if not (node.mark and node.mark.test and isinstance(node, HashJoinPrel)):
        return ()
    keys, probed = [], node.probe.column_set
    for test in operands("and", node.mark.test):
        match test:
            case Call("=", (Column() as a, Column() as b)) if (a in probed) != (b in probed):
                keys.append(JoinKey(a, b) if a in probed else JoinKey(b, a))
            case _:
                return ()
    return tuple(keys)


def _has_null(batch: Batch, columns: frozenset[Column]) -> Array | None:
    valid = None
    for column in columns:
        valid = both(valid, batch[column].valid)
    return None if valid is None or valid.all() else ~valid
