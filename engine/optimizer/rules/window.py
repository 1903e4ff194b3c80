"""Windows: each partition on one task, sorted."""

from collections.abc import Iterable, Iterator, Sequence

from engine.functions.window_functions import WINDOW_FUNCTIONS
from engine.optimizer.context import Context, Search
from engine.optimizer.estimate import Estimator, rows_of
from engine.optimizer.rewrite.pushdown import pushed_below
from engine.optimizer.rewrite.share import is_repeatable
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import (
    NOT_DISTINCT,
    Call,
    Column,
    Expr,
    Literal,
    SortKey,
    predicate,
    substitute,
)
from engine.plan.logical import Aggregate, Filter, Join, JoinKind, Project, Scan, duplicate, keep
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON, hashed
from engine.plan.window import Contenders, ContendersPrel, Window, WindowPrel
from engine.settings.planner import ENABLE_TOPN, SLICE_TARGET

_LEAST_REDUCTION = 4


@rule(Pattern(Filter, Pattern(Window)))
def filter_window_transpose(_: Context, filter: Filter, window: Window) -> Iterator[Rel]:
    """A test of the partition's keys keeps or drops a whole partition."""
    yield from pushed_below(filter, window, frozenset(window.partition))


@rule(Pattern(Window, where=lambda window: not window.order))
def window_to_join(context: Context, window: Window) -> Iterator[Rel]:
    """Scanning twice, to aggregate and then to look the results up, spares sorting and moving."""
    input, calls = window.input, tuple(each.call for each in window.calls)
    if any(c.call.name in WINDOW_FUNCTIONS or not c.frame.is_whole(False) for c in window.calls):
        return
    is_scan = all(isinstance(each, Scan | Filter | Project) for each in input.walk())
    if (
        is_scan
        and is_repeatable(input)
        and context.estimator.rows(input) >= context.settings[SLICE_TARGET]
    ):
        copy, fresh = duplicate(input)
        totals = Aggregate(copy, window.partition, calls).with_expressions(
            lambda e: substitute(e, fresh)
        )
        equal = tuple(predicate(NOT_DISTINCT, key, fresh[key]) for key in window.partition)
        yield keep(Join(input, totals, JoinKind.INNER, equal), window.columns)


@rule(Pattern(Filter, Pattern(Window)), ENABLE_TOPN)
def rank_filter_to_contenders(context: Context, filter: Filter, window: Window) -> Iterator[Rel]:
    """If only the first few rows of each partition are kept, most need not be moved or sorted."""
    input, estimator = window.input, context.estimator
    keys = [key for key in window.order if key.column not in window.partition]
    calls = [each.call for each in window.calls]
    if not keys or any(call.name not in ("row_number", "rank") or call.order for call in calls):
        return
    count = min(_upper_limits(filter.conjuncts, window.defines), default=0)
    if count > 0 and not isinstance(input, Contenders) and not context.is_small(input):
        rows = estimator.rows(input)
        if _LEAST_REDUCTION * count * estimator.groups(rows, window.partition) <= rows:
            fewer = Contenders(input, window.partition, keys[0], count)
            yield filter.replace(input=window.replace(input=fewer))


def _upper_limits(conjuncts: Iterable[Expr], ranks: Sequence[Column]) -> Iterator[int]:
    for conjunct in conjuncts:
        match conjunct:
            case Call("<" | "<=" | "=" as name, (rank, Literal(int(limit)))) if rank in ranks:
                yield limit - (name == "<")


@rule(Pattern(Contenders))
def contenders_prule(search: Search, rel: Contenders) -> Iterator[Rel]:
    for input in search.placements(rel.input):
        yield ContendersPrel(input, *rel.attributes)


@rows_of.register
def _(rel: Contenders, estimator: Estimator) -> float:
    rows = estimator.rows(rel.input)
    return min(rows, estimator.groups(rows, rel.partition) * rel.count * estimator.partitions)


@rule(Pattern(Window))
def window_prule(search: Search, window: Window) -> Iterator[Rel]:
    input, keys = window.input, window.partition
    options = [each for each in search.distributions(input) if each.gathers(keys)]
    options.append(hashed(keys) if keys and not search.is_small(input) else SINGLETON)
    order = (*map(SortKey, keys), *window.order)
    for distribution in dict.fromkeys(options):
        yield WindowPrel(search.require(input, distribution, order), *window.attributes)
