"""Order joins by cost: by dynamic programming over connected subgraphs, or else greedily."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from engine.optimizer import cost
from engine.optimizer.estimate import Estimator, equated
from engine.optimizer.rewrite.join_graph import Edge, JoinGraph, bits, is_join_tree
from engine.plan.expr import Column, Expr, predicate
from engine.plan.logical import Join, JoinKind, Project, filtered
from engine.plan.rel import Rel

_PAIR_BUDGET = 3000


def order_joins(rel: Rel, estimator: Estimator) -> Rel:
    def below(rel: Rel) -> Rel:
        return order_joins(rel, estimator)

    if not is_join_tree(rel):
        return rel.with_inputs([below(input) for input in rel.inputs])
    graph = JoinGraph(rel, below)
    joined = _JoinSearch(graph, estimator).best()
    return Project(joined, tuple((c, graph.definitions.get(c, c)) for c in rel.columns))


class _Tree(NamedTuple):
    relations: int
    rows: float
    cost: float
    left: _Tree | None = None
    right: _Tree | None = None


class _JoinSearch:
    def __init__(self, graph: JoinGraph, estimator: Estimator) -> None:
        self._graph, self._estimator = graph, estimator
        self._leaves = [
            _Tree(1 << n, estimator.rows(r), 0.0) for n, r in enumerate(graph.relations)
        ]
        self._shares = {edge: estimator.selectivity([edge.condition]) for edge in graph.edges}
        self._attached_shares = {
            bit: estimator.selectivity(each.join.conjuncts)
            for bit, each in graph.attachments.items()
        }
        # Of equal columns, the largest table's is the likeliest to be part of a compound key.
        self._classes = [
            (sum(bit for bit, _ in each), sorted(each, key=lambda m: -estimator.table_rows(m[1])))
            for each in graph.equal_columns
        ]
        groups = [relations for relations, _ in self._classes]
        groups += [edge.relations for edge in graph.edges]
        groups += [bit | each.needs for bit, each in graph.attachments.items()]
        self._neighbours = dict.fromkeys((leaf.relations for leaf in self._leaves), 0)
        for group in groups:
            for bit in bits(group):
                self._neighbours[bit] |= group

    def best(self) -> Rel:
        return self._build(self._exhaustive() or self._greedy())

    def _exhaustive(self) -> _Tree | None:
        pairs = list(itertools.islice(self._connected_pairs(), _PAIR_BUDGET))
        if len(pairs) == _PAIR_BUDGET:
            return None
        best = {leaf.relations: leaf for leaf in self._leaves}
        for left, right in sorted(pairs, key=lambda pair: (pair[0] | pair[1]).bit_count()):
            if left in best and right in best:
                known = best.get(left | right)
                tree = self._join(best[left], best[right], known.rows if known else None)
                if tree and (known is None or tree.cost < known.cost):
                    best[left | right] = tree
        return best.get((1 << len(self._leaves)) - 1)

    def _greedy(self) -> _Tree:
        """Make the join with the fewest rows, again and again; cross joins come last."""
        trees = list(self._leaves)
        while len(trees) > 1:
            pairs = list(itertools.combinations(trees, 2))
            linked = [(a, b) for a, b in pairs if self._around(a.relations) & b.relations]
            options = [tree for pair in linked if (tree := self._join(*pair))]
            options = options or [tree for pair in pairs if (tree := self._join(*pair))]
            chosen = min(options, key=lambda tree: tree.rows)
            trees = [*(tree for tree in trees if not tree.relations & chosen.relations), chosen]
        return trees[0]

    def _connected_pairs(self) -> Iterator[tuple[int, int]]:
        """Each pair of disjoint connected sets with an edge between them, once (DPccp)."""
        for leaf in reversed(self._leaves):
            up_to_leaf = 2 * leaf.relations - 1
            for left in self._grown(leaf.relations, up_to_leaf):
                around = self._around(left) & ~up_to_leaf
                for bit in bits(around):
                    for right in self._grown(bit, up_to_leaf | left | (around & (2 * bit - 1))):
                        yield left, right

    def _grown(self, start: int, excluded: int) -> Iterator[int]:
        yield start
        around = subset = self._around(start) & ~excluded
        while subset:
            yield from self._grown(start | subset, excluded | around)
            subset = (subset - 1) & around

    def _around(self, relations: int) -> int:
        around = 0
        for bit in bits(relations):
            around |= self._neighbours[bit]
        return around & ~relations

    def _join(self, left: _Tree, right: _Tree, rows: float | None = None) -> _Tree | None:
        attachments = self._graph.attachments
        if left.relations in attachments:
            left, right = right, left
        attached = attachments.get(right.relations)
        if left.relations in attachments or (attached and attached.needs & ~left.relations):
            return None
        keys = self._keys(left, right)
        if rows is None:
            if attached:
                share = self._attached_shares[right.relations]
                rows = self._estimator.join_rows(attached.join.kind, left.rows, right.rows, share)
            else:
                rows = left.rows * right.rows * self._estimator.equality_selectivity(keys)
            for edge in self._edges(left, right):
                rows *= self._shares[edge]
            rows = max(rows, 1.0)
        small, large = sorted((left.rows, right.rows))
        work = small * (cost.BUILD + cost.ROUTE) * 2 + large * cost.PROBE + rows * cost.JOIN_OUTPUT
        if not (keys or attached or any(equated(e.condition) for e in self._edges(left, right))):
            work += small * large * cost.PAIR
        return _Tree(
            left.relations | right.relations, rows, left.cost + right.cost + work, left, right
        )

    def _keys(self, left: _Tree, right: _Tree) -> list[tuple[Column, Column]]:
        def column_in(members: list[tuple[int, Column]], tree: _Tree) -> Column:
            return next(column for bit, column in members if bit & tree.relations)

        return [
            (column_in(members, left), column_in(members, right))
            for relations, members in self._classes
            if relations & left.relations and relations & right.relations
        ]

    def _edges(self, left: _Tree, right: _Tree) -> list[Edge]:
        """The conditions that can first be tested at this join."""
        outside = ~(left.relations | right.relations)
        return [
            edge
            for edge in self._graph.edges
            if not edge.relations & outside
            and all(not side.left or edge.relations & ~side.relations for side in (left, right))
        ]

    def _build(self, tree: _Tree) -> Rel:
        if tree.left is None or tree.right is None:
            return self._graph.relations[tree.relations.bit_length() - 1]
        left, right = self._build(tree.left), self._build(tree.right)
        conditions: list[Expr] = [edge.condition for edge in self._edges(tree.left, tree.right)]
        if attached := self._graph.attachments.get(tree.right.relations):
            return filtered(attached.join.replace(left=left, right=right), conditions)
        keys = [predicate("=", *pair) for pair in self._keys(tree.left, tree.right)]
        if tree.left.rows < tree.right.rows:
            left, right = right, left
        return Join(left, right, JoinKind.INNER, (*keys, *conditions))
