"""Windows: each partition on one task, sorted."""

from __future__ import annotations

from collections.abc import Iterator

from engine.optimizer.context import Context, Search
from engine.optimizer.rewrite.pushdown import pushed_below
from engine.optimizer.rule import Pattern, rule
from engine.plan.expr import SortKey
from engine.plan.logical import Filter
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON, hashed
from engine.plan.window import Window, WindowPrel


@rule(Pattern(Filter, Pattern(Window)))
def filter_window_transpose(_: Context, filter: Filter, window: Window) -> Iterator[Rel]:
    """A test of the partition's keys keeps or drops a whole partition."""
    yield from pushed_below(filter, window, frozenset(window.partition))


@rule(Pattern(Window))
def window_prule(search: Search, window: Window) -> Iterator[Rel]:
    input, keys = window.input, window.partition
    options = [each for each in search.distributions(input) if each.gathers(keys)]
    options.append(hashed(keys) if keys and not search.is_small(input) else SINGLETON)
    order = (*map(SortKey, keys), *window.order)
    for distribution in dict.fromkeys(options):
        yield WindowPrel(search.require(input, distribution, order), *window.attributes)
