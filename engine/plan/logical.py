"""The relational algebra that the binder produces. Nodes take SQL's names."""

import enum
import functools
from collections.abc import Iterable, Mapping

from engine.plan.expr import TRUE, AggregateCall, Column, Expr, Literal, operands, substitute
from engine.plan.node import Node, node
from engine.plan.rel import Defining, ManyInputs, Rel
from engine.plan.table import Field, Table
from engine.plan.traits import Collation


@node
class Scan(Defining):
    """Some fields of a table; `outputs[i]` holds `fields[i]`."""

    arity = 0
    table: Table
    fields: tuple[Field, ...]
    outputs: tuple[Column, ...]


@node
class Values(Defining):
    """Rows of constants."""

    arity = 0
    outputs: tuple[Column, ...]
    rows: tuple[tuple[Literal, ...], ...]


@node
class Filter(Rel):
    """The rows for which every conjunct is TRUE."""

    input: Rel
    conjuncts: tuple[Expr, ...]


@node
class Project(Rel):
    """Columns and their expressions. A column that passes through is its own expression."""

    input: Rel
    items: tuple[tuple[Column, Expr], ...]

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.items)

    @property
    def defines(self) -> tuple[Column, ...]:
        return tuple(column for column, expr in self.items if column is not expr)


class JoinKind(enum.Enum):
    INNER = "inner"
    LEFT = "left"
    RIGHT = "right"
    FULL = "full"
    SEMI = "semi"
    """Each left row that has a match, once."""
    ANTI = "anti"
    """Each left row that has no match."""
    MARK = "mark"
    """Each left row, with a column that says whether it has a match."""
    SINGLE = "single"
    """As LEFT, but a second match is an error: a scalar subquery."""

    __hash__ = object.__hash__

    @property
    def emits_pairs(self) -> bool:
        return self not in (JoinKind.SEMI, JoinKind.ANTI, JoinKind.MARK)

    @property
    def keeps_unmatched_left(self) -> bool:
        return self not in (JoinKind.INNER, JoinKind.RIGHT, JoinKind.SEMI)

    @property
    def keeps_unmatched_right(self) -> bool:
        return self in (JoinKind.RIGHT, JoinKind.FULL)

    @property
    def tracks_left(self) -> bool:
        """Whether a left row's fate depends on all of its matches together."""
        return self not in (JoinKind.INNER, JoinKind.RIGHT)


@node
class Mark(Node):
    """The result of a MARK join: whether a row has a match or, given a `test`, whether any of its
    matches passes that. Failing that, a test that is NULL for a match gives NULL, as in IN."""

    output: Column
    test: Expr | None = None


@node
class Join(Rel):
    """Rows match where every conjunct is TRUE.

    If `right` reads columns of `left`, this is a dependent join, which decorrelation removes.
    """

    arity = 2
    left: Rel
    right: Rel
    kind: JoinKind
    conjuncts: tuple[Expr, ...] = ()
    mark: Mark | None = None

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.left.columns + (self.right.columns if self.kind.emits_pairs else self.defines)

    @property
    def defines(self) -> tuple[Column, ...]:
        return (self.mark.output,) if self.mark else ()


@node
class Aggregate(Rel):
    """A row for each distinct value of `keys`. Without keys, exactly one row."""

    input: Rel
    keys: tuple[Column, ...]
    calls: tuple[AggregateCall, ...] = ()

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.keys + self.defines

    @property
    def defines(self) -> tuple[Column, ...]:
        return tuple(call.output for call in self.calls)


@node
class Limit(Rel):
    """In the given order, the `fetch` rows (None: all) after the first `offset`."""

    input: Rel
    order: Collation
    offset: int
    fetch: int | None


@node
class UnionAll(ManyInputs, Defining):
    """The rows of every branch; `sources[b][i]` is the column of branch b for `outputs[i]`."""

    branches: tuple[Rel, ...]
    sources: tuple[tuple[Column, ...], ...]
    outputs: tuple[Column, ...]

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.outputs


@node
class Screen(Rel):
    """The root: what the user gets, under what names, and in what order."""

    input: Rel
    outputs: tuple[Column, ...]
    names: tuple[str, ...]
    order: Collation = ()


def one_row() -> Rel:
    return Values((), ((),))


def filtered(rel: Rel, conditions: Iterable[Expr]) -> Rel:
    conjuncts = conjuncts_of(conditions)
    return Filter(rel, conjuncts) if conjuncts else rel


def conjuncts_of(conditions: Iterable[Expr]) -> tuple[Expr, ...]:
    parts = (part for condition in conditions for part in operands("and", condition))
    return tuple(part for part in dict.fromkeys(parts) if part != TRUE)


def keep(rel: Rel, columns: Iterable[Column]) -> Rel:
    """Only `columns` of `rel`."""
    kept = dict.fromkeys(columns)
    if kept.keys() == rel.column_set:
        return rel
    return Project(rel, tuple((column, column) for column in kept))


def extend(rel: Rel, items: Iterable[tuple[Column, Expr]]) -> Rel:
    """All columns of `rel`, and those of `items` that it lacks."""
    added = tuple(item for item in items if item[0] not in rel.column_set)
    return Project(rel, (*((column, column) for column in rel.columns), *added)) if added else rel


def as_columns(rel: Rel, exprs: Iterable[Expr]) -> tuple[Rel, tuple[Column, ...]]:
    """`rel`, extended to have each of `exprs` as a column, and those columns."""
    wanted = list(exprs)
    columns = {
        expr: expr
        if isinstance(expr, Column) and expr in rel.column_set
        else Column("$f", expr.type)
        for expr in wanted
    }
    items = [(column, expr) for expr, column in columns.items()]
    return extend(rel, items), tuple(columns[expr] for expr in wanted)


def replace_columns(rel: Rel, replacements: Mapping[Column, Expr]) -> Rel:
    """The whole tree, with columns replaced wherever they are read or defined."""
    rel = rel.with_inputs([replace_columns(input, replacements) for input in rel.inputs])
    return rel.with_expressions(lambda expr: substitute(expr, replacements))


def duplicate(rel: Rel) -> tuple[Rel, dict[Column, Column]]:
    """A copy with columns of its own, and each original column's counterpart."""
    fresh = {column: column.fresh() for each in rel.walk() for column in each.defines}
    return replace_columns(rel, fresh), fresh
