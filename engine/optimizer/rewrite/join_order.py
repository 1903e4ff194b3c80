"""Order joins by cost: with DPhyp or, past its budget, greedily.

The cost of a join includes moving its inputs, as if they lay anywhere. Only the memo knows when an
earlier exchange has placed them already, so orders that could win by that go there too.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from engine.optimizer import cost
from engine.optimizer.context import Context
from engine.optimizer.estimate import equated
from engine.optimizer.rewrite.dphyp import Hypergraph, bits
from engine.optimizer.rewrite.join_graph import Edge, JoinGraph, is_join_tree
from engine.plan.expr import Column, Expr, columns_of, predicate
from engine.plan.logical import Join, JoinKind, Project, filtered, keep
from engine.plan.rel import Alternatives, Rel
from engine.settings.planner import ENABLE_BROADCAST_JOIN, JOIN_ENUMERATION

_DPHYP_BUDGET = 6000
_MOST_RIVALS = 2
_MOST_RIVALS_IN_ALL = 8
# The search takes about this long over a rival, so that must promise to save more.
_NANOS_PER_RIVAL = 3e6


def order_joins(rel: Rel, context: Context) -> Rel:
    """`rel` must be without the columns that nothing reads."""

    def below(rel: Rel) -> Rel:
        return order_joins(rel, context)

    if is_join_tree(rel) and not (
        context.hints and context.hints.fix_order_of(JoinGraph(rel, lambda leaf: leaf).relations)
    ):
        graph = JoinGraph(rel, below)
        items = tuple((column, graph.definitions.get(column, column)) for column in rel.columns)
        return Project(_JoinSearch(graph, columns_of(e for _, e in items), context).best(), items)
    return rel.with_inputs([below(input) for input in rel.inputs])


class _Result(NamedTuple):
    """What some relations give, in whatever order they are joined."""

    relations: int
    rows: float
    row_bytes: int
    is_spread: bool


class _Tree(NamedTuple):
    result: _Result
    cost: float = 0.0
    avoidable: float = 0.0
    """What it would save if the inputs of its last join were hashed on the keys already."""
    left: int = 0
    right: int = 0


class _JoinSearch:
    def __init__(self, graph: JoinGraph, outputs: frozenset[Column], context: Context) -> None:
        self._graph, self._context, self._estimator = graph, context, context.estimator
        estimator = context.estimator
        self._trees: dict[int, list[_Tree]] = defaultdict(list)
        self._best: dict[int, _Tree] = {}
        for place, rel in enumerate(graph.relations):
            rows = estimator.rows(rel)
            is_spread = not all(context.is_small(each) for each in rel.walk() if not each.inputs)
            leaf = _Result(1 << place, rows, cost.bytes_of(rel.columns), is_spread)
            self._best[leaf.relations] = _Tree(leaf)
        self._all = sum(self._best)
        self._shares = {edge: estimator.selectivity([edge.condition]) for edge in graph.edges}
        # Of equal columns, the largest table's is the likeliest to be part of a compound key.
        self._classes = [
            (sum(bit for bit, _ in each), sorted(each, key=lambda m: -estimator.table_rows(m[1])))
            for each in graph.equal_columns
        ]
        self._readers = self._find_readers(outputs)
        self._carried = [
            (graph.relations_of([column]), readers, cost.bytes_of([column]))
            for column, readers in self._readers.items()
        ]
        self._carried += [(each, each, cost.bytes_of([m[0][1]])) for each, m in self._classes]
        self._hypergraph = self._connect()
        self._built: dict[int, Rel] = {}
        self._rivals_left = _MOST_RIVALS_IN_ALL

    def best(self) -> Rel:
        if self._context.settings[JOIN_ENUMERATION] == "dphyp":
            for left, right in self._hypergraph.connected_pairs(_DPHYP_BUDGET) or ():
                if left in self._best and right in self._best:
                    if tree := self._join(left, right):
                        self._keep(tree)
        if self._all not in self._best:
            self._finish_greedily()
        return self._build(self._all)

    def _find_readers(self, outputs: frozenset[Column]) -> dict[Column, int]:
        """For each column, the relations that must all be joined before it can be dropped."""
        graph = self._graph
        readers = defaultdict(int, dict.fromkeys(outputs, self._all + 1))
        for edge in graph.edges:
            for column in edge.condition.columns:
                readers[column] |= edge.relations
        for bit, attachment in graph.attachments.items():
            for column in attachment.join.uses:
                readers[column] |= bit | attachment.needs
        return dict(readers)

    def _connect(self) -> Hypergraph:
        graph, hypergraph = self._graph, Hypergraph(len(self._best))
        for relations, _ in self._classes:
            for pair in itertools.combinations(bits(relations), 2):
                hypergraph.connect(*pair)
        for bit, attachment in graph.attachments.items():
            hypergraph.connect(attachment.needs, bit)
        for relations, _ in graph.edges:
            for bit in bits(relations) if relations.bit_count() > 1 else ():
                hypergraph.connect(relations ^ bit, bit)
        return hypergraph

    def _keep(self, tree: _Tree) -> None:
        relations = tree.result.relations
        self._trees[relations].append(tree)
        if relations not in self._best or tree.cost < self._best[relations].cost:
            self._best[relations] = tree

    def _finish_greedily(self) -> None:
        """From the largest parts known, make the join with the fewest rows, again and again."""
        parts, covered = [], 0
        for relations in sorted(self._best, key=int.bit_count, reverse=True):
            if not relations & covered:
                parts.append(relations)
                covered |= relations
        options = self._linked_joins(itertools.combinations(parts, 2))
        while len(parts) > 1:
            fewest = min(options, key=lambda tree: (tree.result.rows, tree.cost), default=None)
            chosen = fewest or self._smallest_product(parts)
            self._keep(chosen)
            joined = chosen.result.relations
            parts = [part for part in parts if not part & joined]
            options = [tree for tree in options if not tree.result.relations & joined]
            options += self._linked_joins((joined, part) for part in parts)
            parts.append(joined)

    def _smallest_product(self, parts: list[int]) -> _Tree:
        by_size = sorted(parts, key=lambda part: self._best[part].result.rows)
        return next(filter(None, itertools.starmap(self._join, itertools.combinations(by_size, 2))))

    def _linked_joins(self, pairs: Iterable[tuple[int, int]]) -> list[_Tree]:
        trees = (self._join(*pair) for pair in pairs if self._hypergraph.links(*pair))
        return list(filter(None, trees))

    def _join(self, left: int, right: int) -> _Tree | None:
        attachments = self._graph.attachments
        if left in attachments:
            left, right = right, left
        attached = attachments.get(right)
        if left in attachments or (attached and attached.needs & ~left):
            return None
        first, second, known = self._best[left], self._best[right], self._best.get(left | right)
        result = known.result if known else self._result(first.result, second.result)
        probe, build = first.result, second.result
        if attached:
            has_key = attached.join.mark is not None or any(map(equated, attached.join.conjuncts))
        else:
            has_key = any(each & left and each & right for each, _ in self._classes) or any(
                equated(edge.condition) for edge in self._edges(left, right)
            )
        own, avoidable = min(
            self._cost(probe, build, result.rows, has_key, may_copy=True),
            self._cost(build, probe, result.rows, has_key, may_copy=not attached),
        )
        return _Tree(result, first.cost + second.cost + own, avoidable, left, right)

    def _result(self, left: _Result, right: _Result) -> _Result:
        estimator, relations = self._estimator, left.relations | right.relations
        if attached := self._graph.attachments.get(right.relations):
            kind, share = attached.join.kind, estimator.selectivity(attached.join.conjuncts)
        else:
            keys = self._keys(left.relations, right.relations)
            kind, share = JoinKind.INNER, estimator.equality_selectivity(keys)
        rows = estimator.join_rows(kind, left.rows, right.rows, share)
        for edge in self._edges(left.relations, right.relations):
            rows *= self._shares[edge]
        row_bytes = sum(
            [n for homes, readers, n in self._carried if homes & relations and readers & ~relations]
        )
        rows = min(max(rows, 1.0), 1e30)
        return _Result(relations, rows, row_bytes, left.is_spread or right.is_spread)

    def _cost(
        self, probe: _Result, build: _Result, rows: float, has_key: bool, may_copy: bool
    ) -> tuple[float, float]:
        """The nanoseconds of the cheapest way to join, and how many of them placement may save."""
        holding = cost.building(build.rows, build.row_bytes)
        matching = probe.rows * (cost.PROBE if has_key else build.rows * cost.PAIR)
        matching += rows * cost.JOIN_OUTPUT
        if not (probe.is_spread or build.is_spread):
            return holding + matching, 0.0
        tasks, fragment = self._estimator.partitions, cost.NANOS_PER_FRAGMENT
        in_place = (holding + matching) / tasks
        moves = [cost.shuffling(side.rows, side.row_bytes) / tasks for side in (probe, build)]
        cheapest = in_place + sum(moves) + 2 * fragment
        if not probe.is_spread or (may_copy and self._context.settings[ENABLE_BROADCAST_JOIN]):
            copying = fragment + build.rows * build.row_bytes * cost.MOVE_BYTE
            cheapest = min(
                cheapest, copying + holding + matching / (tasks if probe.is_spread else 1)
            )
        # A table's rows lie anywhere; only an earlier join can have hashed them.
        needed = (
            m for m, s in zip(moves, (probe, build), strict=True) if s.relations.bit_count() == 1
        )
        return cheapest, max(cheapest - in_place - sum(needed) - fragment, 0.0)

    def _keys(self, left: int, right: int) -> list[tuple[Column, Column]]:
        return [
            (_first_in(members, left), _first_in(members, right))
            for relations, members in self._classes
            if relations & left and relations & right
        ]

    def _edges(self, left: int, right: int) -> list[Edge]:
        """The conditions that can first be tested at this join."""
        outside = ~(left | right)
        return [
            edge
            for edge in self._graph.edges
            if not edge.relations & outside
            and all(side.bit_count() == 1 or edge.relations & ~side for side in (left, right))
        ]

    def _build(self, relations: int) -> Rel:
        if relations.bit_count() == 1:
            return self._graph.relations[relations.bit_length() - 1]
        if relations not in self._built:
            trees = (self._best[relations], *self._rivals(relations))
            choices = tuple(map(self._build_join, trees))
            self._built[relations] = Alternatives(choices) if len(choices) > 1 else choices[0]
        return self._built[relations]

    def _rivals(self, relations: int) -> list[_Tree]:
        best = self._best[relations]
        limit = math.inf if self._context.exhaustive else best.cost - _NANOS_PER_RIVAL
        hopeful = [
            tree
            for tree in self._trees[relations]
            if tree is not best and tree.cost - tree.avoidable < limit
        ]
        hopeful.sort(key=lambda tree: tree.cost - tree.avoidable)
        rivals = hopeful[: min(_MOST_RIVALS, self._rivals_left)]
        self._rivals_left -= len(rivals)
        return rivals

    def _build_join(self, tree: _Tree) -> Rel:
        left, right = self._build(tree.left), self._build(tree.right)
        conditions: list[Expr] = [edge.condition for edge in self._edges(tree.left, tree.right)]
        if attached := self._graph.attachments.get(tree.right):
            join = filtered(attached.join.replace(left=left, right=right), conditions)
        else:
            keys = [predicate("=", *pair) for pair in self._keys(tree.left, tree.right)]
            if self._best[tree.left].result.rows < self._best[tree.right].result.rows:
                left, right = right, left
            join = Join(left, right, JoinKind.INNER, (*keys, *conditions))
        if self._context.settings[JOIN_ENUMERATION] == "rules":
            # A projection would hide one join from the other.
            return join
        relations = tree.result.relations
        keyed = {
            _first_in(members, relations)
            for each, members in self._classes
            if each & relations and each & ~relations
        }
        readers = self._readers
        return keep(join, (c for c in join.columns if c in keyed or readers.get(c, 0) & ~relations))


def _first_in(members: list[tuple[int, Column]], relations: int) -> Column:
    return next(column for bit, column in members if bit & relations)
