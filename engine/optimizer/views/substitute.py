"""Rewrite parts of a query onto stored rows, after Goldstein and Larson. Cost then decides."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from engine.functions.aggregates import merging_call
from engine.optimizer.views.block import Block, Measure, block_of
from engine.optimizer.views.implication import Facts
from engine.optimizer.views.materialization import Materializations, Tile
from engine.plan.expr import AggregateCall, Call, Column, Expr, substitute
from engine.plan.logical import Aggregate, Join, JoinKind, Project, Scan, filtered
from engine.plan.rel import Alternatives, Rel

# Self-joins can be paired with a view's tables in very many ways.
_MOST_PAIRINGS = 256


def offer_views(rel: Rel, views: Materializations) -> Rel:
    """The tree, with alternatives for each block that a fresh tile can answer."""
    query = block_of(rel)
    if query is None or query.measures is not None:
        rel = rel.with_inputs([offer_views(input, views) for input in rel.inputs])
    if query is None:
        return rel
    rewrites = []
    for owner, tile in views.candidates(query):
        if (rewritten := next(_rewrites(rel, query, tile), None)) and views.is_fresh(owner):
            rewrites.append(rewritten)
    return Alternatives((rel, *rewrites)) if rewrites else rel


class _NotStored(Exception):
    """The query needs something that the tile has not kept."""


def _rewrites(rel: Rel, query: Block, tile: Tile) -> Iterator[Rel]:
    partners = [
        [each for each in query.scans if each.table is scan.table]
        + [None] * (scan in tile.optional)
        for scan in tile.block.scans
    ]
    for chosen in itertools.islice(itertools.product(*partners), _MOST_PAIRINGS):
        pairing = {own: its for own, its in zip(tile.block.scans, chosen, strict=True) if its}
        is_whole = all(tile.optional.get(scan, scan) in pairing for scan in pairing)
        if is_whole and len(set(pairing.values())) == len(pairing):
            try:
                yield _Rewriter(query, tile, pairing).rewrite(rel)
            except _NotStored:
                continue


class _Rewriter:
    """One tile, with its tables paired to the query's. Everything is put in the query's terms."""

    def __init__(self, query: Block, tile: Tile, pairing: Mapping[Scan, Scan]) -> None:
        view = tile.block
        self._query = query
        self._renaming = {
            column: its.outputs[its.fields.index(field)]
            for own, its in pairing.items()
            for column, field in zip(own.outputs, own.fields, strict=True)
            if field in its.fields
        }
        left_out = {column for scan in view.scans if scan not in pairing for column in scan.outputs}
        conjuncts = [
            substitute(conjunct, self._renaming)
            for conjunct in view.conjuncts
            if conjunct.columns.isdisjoint(left_out)
        ]
        if not all(map(Facts(query.conjuncts).imply, conjuncts)):
            raise _NotStored
        self._facts = Facts(conjuncts)
        stored = tuple(Column(field.name, field.type) for field in tile.table.fields)
        self._scan = Scan(tile.table, tile.table.fields, stored)
        self._keys, results = stored[: len(view.outputs)], stored[len(view.outputs) :]
        self._stored = dict(
            zip(map(self._canonical, view.outputs.values()), self._keys, strict=True)
        )
        measures = map(self._canonical_measure, (view.measures or {}).values())
        self._measures = dict(zip(measures, results, strict=True))
        self._others = [scan for scan in query.scans if scan not in pairing.values()]

    def rewrite(self, rel: Rel) -> Rel:
        query = self._query
        joined: Rel = self._scan
        for other in self._others:
            joined = Join(joined, other, JoinKind.INNER)
        rest = (conjunct for conjunct in query.conjuncts if not self._facts.imply(conjunct))
        rows = filtered(joined, map(self._read, rest))
        outputs = [(column, self._read(expr)) for column, expr in query.outputs.items()]
        if not isinstance(rel, Aggregate):
            return Project(rows, tuple(outputs))
        if not self._keys and (outputs or rows is not self._scan):
            # Its one row is there even if there was nothing to aggregate.
            raise _NotStored
        if not self._others and {expr for _, expr in outputs} == set(self._keys):
            found = [(call.output, self._result_of(call)) for call in rel.calls]
            if all(result for _, result in found):
                return Project(rows, (*outputs, *((c, result) for c, result in found if result)))
        calls, arguments = self._roll_up(rel.calls)
        return Aggregate(Project(rows, (*outputs, *arguments)), rel.keys, calls)

    def _roll_up(
        self, calls: Iterable[AggregateCall]
    ) -> tuple[tuple[AggregateCall, ...], list[tuple[Column, Expr]]]:
        """Calls that merge the tile's finer groups, and the columns that they read."""
        rolled: list[AggregateCall] = []
        arguments: list[tuple[Column, Expr]] = []
        for call in calls:
            result = self._result_of(call)
            if result and (merge := merging_call(call, result)):
                rolled.append(merge)
                arguments.append((result, result))
            elif self._keys and not call.filter and (call.distinct or call.name in ("min", "max")):
                # These do not mind that a key of the tile stands for many rows.
                read = [(arg.fresh(), self._read(expr)) for arg, expr in self._arguments_of(call)]
                rolled.append(call.replace(args=tuple(column for column, _ in read)))
                arguments += read
            else:
                raise _NotStored
        return tuple(rolled), list(dict.fromkeys(arguments))

    def _arguments_of(self, call: AggregateCall) -> Iterable[tuple[Column, Expr]]:
        return zip(call.args, self._measure_of(call).args, strict=True)

    def _measure_of(self, call: AggregateCall) -> Measure:
        assert self._query.measures is not None
        return self._query.measures[call.output]

    def _result_of(self, call: AggregateCall) -> Column | None:
        return self._measures.get(self._canonical_measure(self._measure_of(call)))

    def _read(self, expr: Expr) -> Expr:
        """`expr`, computed from the tile and the query's other tables."""
        if stored := self._stored.get(self._facts.canonical(expr)):
            return stored
        if isinstance(expr, Call):
            return expr.replace(args=tuple(map(self._read, expr.args)))
        if isinstance(expr, Column) and not any(expr in scan.column_set for scan in self._others):
            raise _NotStored
        return expr

    def _canonical(self, expr: Expr) -> Expr:
        return self._facts.canonical(substitute(expr, self._renaming))

    def _canonical_measure(self, measure: Measure) -> Measure:
        test = self._canonical(measure.filter) if measure.filter else None
        return measure._replace(args=tuple(map(self._canonical, measure.args)), filter=test)
