"""What follows from some conjuncts."""

import operator
from collections.abc import Iterable
from typing import Any

from engine.plan.expr import Call, Column, Expr, Literal, operands, substitute

_TESTS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Facts:
    def __init__(self, conjuncts: Iterable[Expr]) -> None:
        self._leaders: dict[Column, Column] = {}
        others = []
        for conjunct in conjuncts:
            if pair := _same_columns(conjunct):
                kept, replaced = (self._leaders.setdefault(column, column) for column in pair)
                self._leaders |= {c: kept for c, old in self._leaders.items() if old is replaced}
            else:
                others.append(conjunct)
        self._others = list(map(self.canonical, others))

    def canonical(self, expr: Expr) -> Expr:
        """With one column in place of all that are known to equal it."""
        return substitute(expr, self._leaders)

    def imply(self, conjunct: Expr) -> bool:
        """False if that is not sure."""
        if pair := _same_columns(conjunct):
            return self.canonical(pair[0]) is self.canonical(pair[1])
        wanted = self.canonical(conjunct)
        return any(_implies(known, wanted) for known in self._others)


def _same_columns(conjunct: Expr) -> tuple[Column, Column] | None:
    """Two columns that are equated, if either can then stand for the other. 0.0 equals -0.0."""
    match conjunct:
        case Call("=", (Column() as left, Column() as right)) if left is not right:
            if left.type == right.type and (left.type.is_counted or left.type.is_bytes):
                return left, right
    return None


def _implies(known: Expr, wanted: Expr) -> bool:
    if known == wanted:
        return True
    if len(branches := _branches(known)) > 1:
        return all(_implies(branch, wanted) for branch in branches)
    if len(branches := _branches(wanted)) > 1:
        return any(_implies(known, branch) for branch in branches)
    match known, wanted:
        case Call(given, (value, Literal() as a)), Call(asked, (same, Literal() as b)):
            if value == same and a.type == b.type and given in _TESTS and asked in _TESTS:
                comparable = a.type.is_counted and None not in (a.value, b.value)
                return comparable and _bound_implies(given, a.value, asked, b.value)
    return False


def _bound_implies(given: str, limit: Any, asked: str, other: Any) -> bool:
    if given == "=":
        return bool(_TESTS[asked](limit, other))
    same_way = given != "<>" and asked != "<>" and given[0] == asked[0]
    return same_way and (_TESTS[asked](limit, other) or (limit == other and given == asked[0]))


def _branches(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Call) and expr.name == "in":
        return tuple(Call("=", (expr.args[0], item), expr.type) for item in expr.args[1:])
    return operands("or", expr)
