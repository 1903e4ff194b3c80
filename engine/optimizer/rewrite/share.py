"""Decide which subplans with several readers are computed once, and copy the others in place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from engine.functions.evaluate import is_plain_test
from engine.functions.registry import is_volatile
from engine.optimizer.estimate import Estimator
from engine.plan.expr import Expr, connect, expressions_in, substitute
from engine.plan.logical import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Scan,
    filtered,
    keep,
    replace_columns,
)
from engine.plan.rel import Rel
from engine.plan.sharing import RecursiveUnion, Share, SharedScan, With
from engine.plan.window import Window
from engine.settings.definition import Settings
from engine.settings.planner import SLICE_TARGET

# Copies of copies grow exponentially, so a share with more nodes than this in all stays one.
_MOST_COPIED_NODES = 150
_GROWTH = 2
_ORDER_FREE = ("count", "min", "max", "sum", "$sum0")


def share_subplans(root: Rel, rewrite: Callable[[Rel], Rel], settings: Settings) -> Rel:
    """`root`, over a `With` for each share that stays. `rewrite` is applied to the query and to
    each of those, readers first."""
    copied = _worth_copying(root, settings)
    root = rewrite(_with_copies(root, copied))
    readers: dict[Share, list[list[Expr]]] = defaultdict(list)
    producers: dict[Share, Rel] = {}
    rel = root
    while True:
        for share, conjuncts in _readers(rel):
            readers[share].append(conjuncts)
        if not readers:
            break
        share = max(readers, key=lambda each: each.id)
        wanted = filtered(_with_copies(share.rel, copied), _common_tests(readers.pop(share)))
        rel = producers[share] = rewrite(wanted)
    return _joined_up(root, producers) if producers else root


def is_repeatable(rel: Rel) -> bool:
    """Whether every run gives the same rows, in whatever order the rows come."""
    for each in rel.walk():
        if isinstance(each, Limit | Window) or any(
            map(is_volatile, expressions_in(each.attributes))
        ):
            return False
        for call in each.calls if isinstance(each, Aggregate) else ():
            if call.name not in _ORDER_FREE or (call.name == "sum" and call.output.type.is_float):
                return False
    return True


def _worth_copying(root: Rel, settings: Settings) -> set[Share]:
    uses = Counter(scan.share for scan in _scans(root))
    copied = set()
    while uses:
        share = max(uses, key=lambda each: each.id)
        copies = uses.pop(share)
        if copies == 1 or _is_cheap_to_repeat(share, copies, settings):
            copied.add(share)
        for scan in _scans(share.rel):
            uses[scan.share] += copies if share in copied else 1
    return copied


def _is_cheap_to_repeat(share: Share, copies: int, settings: Settings) -> bool:
    nodes = list(share.rel.walk())
    if share.materialized or copies * len(nodes) > _MOST_COPIED_NODES:
        return False
    if share.materialized is False:
        return True
    if not is_repeatable(share.rel) or any(isinstance(each, RecursiveUnion) for each in nodes):
        return False
    # A copy of a scan takes its reader's filters, and finds its columns in the cache.
    works = any(isinstance(each, Join | Aggregate) for each in nodes)
    if not works or (scanned := _rows_scanned(share)) < settings[SLICE_TARGET]:
        return True
    # Joins that multiply their rows make them faster than an exchange would move them.
    only_joins = all(type(each) in (Scan, Filter, Project, Join) for each in nodes)
    return only_joins and Estimator(1, settings).rows(share.rel) > _GROWTH * scanned


def _rows_scanned(share: Share) -> int:
    rows, seen, pending = 0, {share}, [share]
    while pending:
        rel = pending.pop().rel
        rows += sum(each.table.rows for each in rel.walk() if isinstance(each, Scan))
        pending += (found := {scan.share for scan in _scans(rel)} - seen)
        seen |= found
    return rows


def _with_copies(rel: Rel, copied: set[Share]) -> Rel:
    if not copied:
        return rel
    if isinstance(rel, SharedScan) and rel.share in copied:
        share = rel.share
        fresh = {column: column.fresh() for each in share.rel.walk() for column in each.defines}
        fresh.update(zip(share.columns, rel.outputs, strict=True))
        return keep(_with_copies(replace_columns(share.rel, fresh), copied), rel.outputs)
    return rel.with_inputs([_with_copies(input, copied) for input in rel.inputs])


def _readers(rel: Rel, conjuncts: Sequence[Expr] = ()) -> Iterator[tuple[Share, list[Expr]]]:
    """The share of each scan, and the filter directly above it in the share's own columns."""
    if isinstance(rel, SharedScan):
        own = {out: rel.share.columns[p] for out, p in zip(rel.outputs, rel.places, strict=True)}
        yield rel.share, [substitute(each, own) for each in conjuncts if not is_volatile(each)]
    for input in rel.inputs:
        yield from _readers(input, rel.conjuncts if isinstance(rel, Filter) else ())


def _common_tests(filters: list[list[Expr]]) -> Iterator[Expr]:
    """Where every reader tests a column, a row must pass the test of one of them."""
    for columns in dict.fromkeys(conjunct.columns for conjunct in filters[0]):
        tests = [
            [test for test in each if test.columns == columns and is_plain_test(test)]
            for each in filters
        ]
        if all(tests):
            yield connect("or", (connect("and", each) for each in tests))


def _joined_up(root: Rel, producers: dict[Share, Rel]) -> Rel:
    """Scans come to refer to the rewritten producers, on which their estimates then rest."""
    rewritten: dict[Share, Share] = {}

    def updated(rel: Rel) -> Rel:
        if isinstance(rel, SharedScan):
            if rel.share not in rewritten:
                rewritten[rel.share] = replace(rel.share, rel=updated(producers[rel.share]))
            return rel.replace(share=rewritten[rel.share])
        return rel.with_inputs([updated(input) for input in rel.inputs])

    body = updated(root.inputs[0])
    for share in reversed(rewritten.values()):
        body = With(body, share.rel, share.id, tuple(range(len(share.columns))), share.columns)
    return root.with_inputs([body])


def _scans(rel: Rel) -> Iterator[SharedScan]:
    return (each for each in rel.walk() if isinstance(each, SharedScan))
