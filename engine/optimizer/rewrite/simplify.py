"""Fold constants, and bring expressions into the forms that later rules look for."""

import functools
from collections.abc import Iterator

from engine import types
from engine.errors import DataError
from engine.functions.calendar import DAY
from engine.functions.evaluate import fold
from engine.functions.registry import is_volatile
from engine.optimizer.context import Context
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import (
    FALSE,
    MIRRORED,
    NEGATED,
    TRUE,
    Call,
    Column,
    Expr,
    Literal,
    connect,
    operands,
    predicate,
)
from engine.plan.logical import Filter, Join, Project, Values, conjuncts_of, filtered
from engine.plan.rel import Rel

_FEW_ITEMS = 4


@rule(Pattern(Filter))
def filter_reduce_expressions(_: Context, filter: Filter) -> Iterator[Rel]:
    conjuncts = conjuncts_of(map(simplify, filter.conjuncts))
    if any(isinstance(conjunct, Literal) for conjunct in conjuncts):
        yield Values(filter.columns, ())
    elif conjuncts != filter.conjuncts:
        yield filtered(filter.input, conjuncts)


@rule(Pattern(Join))
def join_reduce_expressions(_: Context, join: Join) -> Iterator[Rel]:
    if (conjuncts := conjuncts_of(map(simplify, join.conjuncts))) != join.conjuncts:
        yield join.replace(conjuncts=conjuncts)


@rule(Pattern(Project))
def project_reduce_expressions(_: Context, project: Project) -> Iterator[Rel]:
    if (
        items := tuple((column, simplify(expr)) for column, expr in project.items)
    ) != project.items:
        yield Project(project.input, items)


def simplify(expr: Expr) -> Expr:
    return _simplify_call(expr) if isinstance(expr, Call) else expr


@functools.lru_cache(maxsize=4096)
def _simplify_call(call: Call) -> Expr:
    call = Call(call.name, tuple(map(simplify, call.args)), call.type)
    if not call.columns and not is_volatile(call):
        try:
            return fold(call)
        except DataError:
            # It is an error only if some row reaches it.
            return call
    match call:
        case Call("and" | "or"):
            return _simplify_connective(call)
        case Call("not", (Call("not", (operand,)),)):
            return operand
        case Call("not", (Call("and" | "or" as name, args),)):
            opposite = "or" if name == "and" else "and"
            return simplify(predicate(opposite, *(predicate("not", arg) for arg in args)))
        case Call("not", (Call(name, args),)) if name in NEGATED:
            return predicate(NEGATED[name], *args)
        case Call(name, (Literal() as constant, other)) if name in MIRRORED and other.columns:
            return simplify(predicate(MIRRORED[name], other, constant))
        case Call(name, (Call("cast", (date,), types.TIMESTAMP), Literal(int(micros)))) if (
            name in MIRRORED and date.type is types.DATE and micros % DAY == 0
        ):
            return predicate(name, date, Literal(micros // DAY, types.DATE))
    return call


def _simplify_connective(call: Call) -> Expr:
    neutral, decisive = (TRUE, FALSE) if call.name == "and" else (FALSE, TRUE)
    if decisive in call.args:
        return decisive
    result = connect(call.name, (arg for arg in call.args if arg != neutral))
    return _factor(_gather_lists(result)) if call.name == "or" else result


def _gather_lists(disjunction: Expr) -> Expr:
    """Equalities of one value with many constants are one look-up. A few are faster as they are."""
    lists: dict[Expr, list[Expr]] = {}
    others = []
    for branch in operands("or", disjunction):
        match branch:
            case Call("=", (value, Literal() as item)):
                lists.setdefault(value, []).append(item)
            case _:
                others.append(branch)
    tests: list[Expr] = []
    for value, items in lists.items():
        if len(items) > (_FEW_ITEMS if isinstance(value, Column) else 1):
            tests.append(predicate("in", value, *items))
        else:
            tests += [predicate("=", value, item) for item in items]
    return connect("or", tests + others)


def _factor(disjunction: Expr) -> Expr:
    """(a AND b) OR (a AND c) is a AND (b OR c), which may uncover a join key."""
    branches = [operands("and", branch) for branch in operands("or", disjunction)]
    shared = [part for part in branches[0] if all(part in branch for branch in branches[1:])]
    if len(branches) == 1 or not shared:
        return disjunction
    rests = [connect("and", (part for part in branch if part not in shared)) for branch in branches]
    return connect("and", shared if TRUE in rests else [*shared, connect("or", rests)])
