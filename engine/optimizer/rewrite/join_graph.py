"""A tree of joins, taken apart into the relations that it joins and the conditions between them.

Sets of relations are bit masks.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from engine.functions.registry import is_volatile
from engine.optimizer.rewrite.dphyp import bits
from engine.plan.expr import Call, Column, Expr, connect, is_call, operands, predicate, substitute
from engine.plan.logical import Filter, Join, JoinKind, Project, filtered
from engine.plan.rel import Rel


class Edge(NamedTuple):
    relations: int
    condition: Expr


class Attachment(NamedTuple):
    """The right side of an outer, semi, anti, mark or single join. It takes part in no other join
    until it has been joined, in this way, to a plan that has the relations that it `needs`."""

    needs: int
    join: Join


class JoinGraph:
    def __init__(self, root: Rel, optimize: Callable[[Rel], Rel]) -> None:
        self.relations: list[Rel] = []
        self.attachments: dict[int, Attachment] = {}
        self.edges: list[Edge] = []
        self.equal_columns: list[list[tuple[int, Column]]] = []
        """Classes of columns that inner joins make equal, each column with its relation."""
        self.definitions: dict[Column, Expr] = {}
        """What projections between the joins computed. That is now done above them all."""
        self._optimize = optimize
        self._homes: dict[Column, int] = {}
        self._conditions: list[Expr] = []
        self._collect(root)
        for condition in self._conditions:
            self._add_condition(condition)

    def relations_of(self, exprs: Iterable[Expr]) -> int:
        return sum({self._homes[column] for expr in exprs for column in expr.columns})

    def _collect(self, rel: Rel) -> int:
        if not is_join_tree(rel):
            return self._add_relation(rel)
        if isinstance(rel, Join) and rel.kind is JoinKind.RIGHT:
            rel = Join(rel.right, rel.left, JoinKind.LEFT, rel.conjuncts)
        members = self._collect(rel.inputs[0])
        if isinstance(rel, Project):
            self.definitions |= {c: self._resolve(e) for c, e in rel.items if c is not e}
        elif isinstance(rel, Filter):
            self._conditions += map(self._resolve, rel.conjuncts)
        elif isinstance(rel, Join) and rel.kind is JoinKind.INNER:
            members |= self._collect(rel.right)
            self._conditions += map(self._resolve, rel.conjuncts)
        elif isinstance(rel, Join):
            members |= self._attach(rel.with_expressions(self._resolve), members)
        return members

    def _attach(self, join: Join, left: int) -> int:
        right = self._add_relation(join.right)
        self._homes |= dict.fromkeys(join.defines, right)
        needs = self.relations_of(join.uses) & left
        # A single join could raise for a row that another join was to remove first.
        keeps_place = join.kind is JoinKind.SINGLE or not needs
        self.attachments[right] = Attachment(left if keeps_place else needs, join)
        return right

    def _add_relation(self, rel: Rel) -> int:
        bit = 1 << len(self.relations)
        self.relations.append(self._optimize(rel))
        self._homes |= dict.fromkeys(rel.columns, bit)
        return bit

    def _resolve(self, expr: Expr) -> Expr:
        return substitute(expr, self.definitions)

    def _add_condition(self, condition: Expr) -> None:
        relations = self.relations_of([condition]) or 1
        free = [bit for bit in bits(relations) if bit not in self.attachments]
        if relations.bit_count() == 1 and free:
            self._filter(relations, condition)
            return
        match condition:
            case Call("=", (Column() as left, Column() as right)) if len(free) == 2:
                self._equate(left, right)
                return
        self.edges.append(Edge(relations, condition))
        for bit in free if is_call(condition, "or") else ():
            self._filter_by_implication(bit, condition)

    def _equate(self, left: Column, right: Column) -> None:
        pair = [(self._homes[left], left), (self._homes[right], right)]
        touched = [each for each in self.equal_columns if pair[0] in each or pair[1] in each]
        merged = dict.fromkeys(member for each in (*touched, pair) for member in each)
        self.equal_columns = [each for each in self.equal_columns if each not in touched]
        # A join equates one column of each side, so a relation must see to its own.
        kept: dict[int, Column] = {}
        for bit, column in merged:
            if kept.setdefault(bit, column) is not column:
                self._filter(bit, predicate("=", kept[bit], column))
        self.equal_columns.append(list(kept.items()))

    def _filter_by_implication(self, bit: int, disjunction: Expr) -> None:
        """If each branch of an OR tests one relation, its rows must pass one of those tests."""
        branches = [
            [part for part in operands("and", branch) if self.relations_of([part]) == bit]
            for branch in operands("or", disjunction)
        ]
        if all(branches):
            self._filter(bit, connect("or", (connect("and", parts) for parts in branches)))

    def _filter(self, bit: int, condition: Expr) -> None:
        place = bit.bit_length() - 1
        self.relations[place] = filtered(self.relations[place], [condition])


def is_join_tree(rel: Rel) -> bool:
    """Whether `rel` is a join that can be reordered, perhaps under filters and projections."""
    match rel:
        case Join():
            return rel.kind is not JoinKind.FULL and not any(map(is_volatile, rel.conjuncts))
        case Filter():
            return is_join_tree(rel.input) and not any(map(is_volatile, rel.conjuncts))
        case Project():
            return is_join_tree(rel.input) and not any(is_volatile(e) for _, e in rel.items)
    return False
