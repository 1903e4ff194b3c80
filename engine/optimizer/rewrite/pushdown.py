"""Move filters towards the scans, and tidy the projections that they pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from engine.functions.evaluate import is_plain_test
from engine.functions.registry import is_volatile
from engine.optimizer.context import Context
from engine.optimizer.rewrite.padding import needed_for_true, tightened
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import (
    FALSE,
    TRUE,
    Call,
    Column,
    Expr,
    predicate,
    substitute,
    walk,
)
from engine.plan.logical import (
    Aggregate,
    Filter,
    Join,
    JoinKind,
    Limit,
    Project,
    Scan,
    UnionAll,
    Values,
    extend,
    filtered,
)
from engine.plan.rel import Rel

_LARGE = 200


@rule(Pattern(Filter, Pattern(Filter)))
def filter_merge(_: Context, top: Filter, bottom: Filter) -> Iterator[Rel]:
    yield filtered(bottom.input, bottom.conjuncts + top.conjuncts)


@rule(Pattern(Filter, Pattern(Project)))
def filter_project_transpose(_: Context, filter: Filter, project: Project) -> Iterator[Rel]:
    definitions = dict(project.items)
    if not any(is_volatile(definitions[column]) for column in filter.uses):
        conjuncts = [substitute(conjunct, definitions) for conjunct in filter.conjuncts]
        if all(map(_stays_small, filter.conjuncts, conjuncts, strict=True)):
            yield Project(filtered(project.input, conjuncts), project.items)


@rule(Pattern(Filter, Pattern(Aggregate, where=lambda aggregate: bool(aggregate.keys))))
def filter_aggregate_transpose(_: Context, filter: Filter, aggregate: Aggregate) -> Iterator[Rel]:
    """A test of the keys keeps or drops a whole group."""
    yield from pushed_below(filter, aggregate, frozenset(aggregate.keys))


@rule(Pattern(Filter, Pattern(UnionAll)))
def filter_union_transpose(_: Context, filter: Filter, union: UnionAll) -> Iterator[Rel]:
    def in_branch(branch: Rel, sources: tuple[Column, ...]) -> Rel:
        renaming = dict(zip(union.outputs, sources, strict=True))
        return filtered(branch, (substitute(conjunct, renaming) for conjunct in filter.conjuncts))

    yield union.replace(branches=tuple(map(in_branch, union.branches, union.sources, strict=True)))


@rule(Pattern(Filter, Pattern(Join)))
def filter_into_join(_: Context, filter: Filter, join: Join) -> Iterator[Rel]:
    """Above a side that is padded with NULLs, a filter must stay where it is."""
    kind = tightened(join, needed_for_true(filter.conjuncts))
    if kind is JoinKind.INNER:
        inside, above = _split(filter.conjuncts, lambda conjunct: not is_volatile(conjunct))
        if inside or kind is not join.kind:
            yield filtered(Join(join.left, join.right, kind, (*join.conjuncts, *inside)), above)
        return
    left, right, above = join.left, join.right, list(filter.conjuncts)
    if not kind.keeps_unmatched_right:
        below, above = _split(above, _reads_only(left.column_set))
        left = filtered(left, below)
        if kind.emits_pairs:
            right = filtered(right, _implied(below, join))
    elif kind is JoinKind.RIGHT:
        below, above = _split(above, _reads_only(right.column_set))
        left, right = filtered(left, _implied(below, join)), filtered(right, below)
    if kind is not join.kind or len(above) < len(filter.conjuncts):
        yield filtered(join.replace(left=left, right=right, kind=kind), above)


@rule(Pattern(Join))
def join_condition_push(_: Context, join: Join) -> Iterator[Rel]:
    """A side whose unmatched rows are dropped anyway can drop them first."""
    left, right, rest = join.left, join.right, list(join.conjuncts)
    if not join.kind.keeps_unmatched_left:
        below, rest = _split(rest, _reads_only(left.column_set))
        left = filtered(left, below)
    if not join.kind.keeps_unmatched_right:
        below, rest = _split(rest, _reads_only(right.column_set))
        right = filtered(right, below)
    if len(rest) < len(join.conjuncts):
        yield join.replace(left=left, right=right, conjuncts=tuple(rest))


@rule(Pattern(Filter, Pattern(Join, where=lambda join: join.kind is JoinKind.MARK)))
def mark_to_semi_join(_: Context, filter: Filter, join: Join) -> Iterator[Rel]:
    """NOT IN stays a mark join: there, unlike in an anti join, a NULL drops the row."""
    assert join.mark is not None
    mark, test = join.mark.output, join.mark.test
    used: Expr
    if mark in filter.conjuncts:
        kind, value, used = JoinKind.SEMI, TRUE, mark
    elif test is None and predicate("not", mark) in filter.conjuncts:
        kind, value, used = JoinKind.ANTI, FALSE, predicate("not", mark)
    else:
        return
    plain = Join(join.left, join.right, kind, (*join.conjuncts, test) if test else join.conjuncts)
    yield filtered(extend(plain, [(mark, value)]), (c for c in filter.conjuncts if c != used))


@rule(Pattern(Join, where=lambda join: join.kind is JoinKind.SINGLE))
def single_to_plain_join(_: Context, join: Join) -> Iterator[Rel]:
    """A subquery that cannot have a second row needs no check for one."""
    right = join.right
    while isinstance(right, Project):
        right = right.input
    always_one = isinstance(right, Aggregate) and not right.keys
    if not join.conjuncts and (always_one or (isinstance(right, Values) and len(right.rows) == 1)):
        yield join.replace(kind=JoinKind.INNER)
    elif always_one or (isinstance(right, Limit) and right.fetch == 1):
        yield join.replace(kind=JoinKind.LEFT)


@rule(Pattern(Filter, Pattern(Scan)))
def prune_scan(_: Context, filter: Filter, scan: Scan) -> Iterator[Rel]:
    """Leave out the parts of a table in which no row can pass."""
    table = scan.table.prune(filter.conjuncts, dict(zip(scan.outputs, scan.fields, strict=True)))
    if table is not scan.table:
        yield Filter(scan.replace(table=table), filter.conjuncts)


@rule(Pattern(Project, Pattern(Project)))
def project_merge(_: Context, top: Project, bottom: Project) -> Iterator[Rel]:
    """Only where nothing is computed twice: copies of copies would grow exponentially."""
    definitions = dict(bottom.items)
    computed = {column for column, expr in bottom.items if isinstance(expr, Call)}
    uses = Counter(part for _, expr in top.items for part in walk(expr) if part in computed)
    if all(count == 1 for count in uses.values()):
        items = tuple((column, substitute(expr, definitions)) for column, expr in top.items)
        if all(_stays_small(old, new) for (_, old), (_, new) in zip(top.items, items, strict=True)):
            yield Project(bottom.input, items)


@rule(Pattern(Project))
def project_remove(_: Context, project: Project) -> Iterator[Rel]:
    if not project.defines and project.column_set == project.input.column_set:
        yield project.input


def pushed_below(filter: Filter, rel: Rel, columns: frozenset[Column]) -> Iterator[Rel]:
    """`filter` over `rel`, with the conjuncts that read only `columns` moved to its input."""
    below, above = _split(filter.conjuncts, _reads_only(columns))
    if below:
        yield filtered(rel.with_inputs([filtered(rel.inputs[0], below)]), above)


def _implied(tests: list[Expr], join: Join) -> Iterator[Expr]:
    """What the other side's rows must pass to match any row that passes `tests`. A runtime filter
    cannot tell them, if the side that is kept whole is the one that probes."""
    left, right = join.left.column_set, join.right.column_set
    pairs = [each.args for each in join.conjuncts if isinstance(each, Call) and each.name == "="]
    for a, b in (*pairs, *(pair[::-1] for pair in pairs)):
        crosses = (a in left and b in right) or (a in right and b in left)
        if crosses and isinstance(a, Column) and a.type == b.type:
            own = (test for test in tests if test.columns == {a} and is_plain_test(test))
            yield from (substitute(test, {a: b}) for test in own)


def _stays_small(before: Expr, after: Expr) -> bool:
    """Definitions that are put into one another, level after level, grow without bound."""
    return after.size <= max(before.size, _LARGE) or isinstance(before, Column)


def _reads_only(columns: frozenset[Column]) -> Callable[[Expr], bool]:
    return lambda conjunct: conjunct.columns <= columns and not is_volatile(conjunct)


def _split(
    conjuncts: Iterable[Expr], test: Callable[[Expr], bool]
) -> tuple[list[Expr], list[Expr]]:
    passed: list[Expr] = []
    failed: list[Expr] = []
    for conjunct in conjuncts:
        (passed if test(conjunct) else failed).append(conjunct)
    return passed, failed
