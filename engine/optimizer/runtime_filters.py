"""Let a hash join's keys filter the scans under its probe side, across joins and exchanges."""

import itertools
from collections.abc import Iterator

from engine.plan.expr import Column
from engine.plan.fragment import FilterKey, Fragment, Step, inputs_across
from engine.plan.physical import (
    AggPrel,
    Exchange,
    FilterPrel,
    HashJoinPrel,
    JoinPrel,
    ProjectPrel,
    ScanPrel,
    SortPrel,
    UnionAllPrel,
)
from engine.plan.window import ContendersPrel, WindowPrel

# Gathering keys from afar must cost clearly less than the scan that they are to thin out.
_REMOTE_KEY_SHARE = 0.3


def add_runtime_filters(fragments: list[Fragment]) -> None:
    homes = {step: fragment for fragment in fragments for step in fragment.root.walk()}
    numbers = itertools.count(1)
    for step, fragment in homes.items():
        join = step.node
        if not isinstance(join, HashJoinPrel) or join.keeps_unmatched_probe:
            continue
        probe, build = step.inputs
        for key in (key for key in join.keys if not key.nulls_equal):
            near, far = None, None
            source = _sender_of(build, key.build, fragments)
            for scan, column in _scans_feeding(probe, key.probe, fragments):
                if homes[scan] is fragment:
                    near = near or _supply(step.supplies, next(numbers), key.build)
                    scan.tests.append(FilterKey(near, column))
                elif source and _is_worth_sending(source[0], scan):
                    far = far or _supply(source[0].supplies, next(numbers), source[1])
                    scan.tests.append(FilterKey(far, column))
                    homes[scan].awaits[far] = source[0].id


def _supply(supplies: list[FilterKey], number: int, column: Column) -> int:
    supplies.append(FilterKey(number, column))
    return number


def _is_worth_sending(source: Fragment, scan: Step) -> bool:
    return source.root.estimated_rows < _REMOTE_KEY_SHARE * scan.estimated_rows


def _scans_feeding(
    step: Step, column: Column, fragments: list[Fragment]
) -> Iterator[tuple[Step, Column]]:
    """Scans and their columns, such that dropping rows by value there drops or changes only rows
    that have that value, or NULL, in `column` here."""
    node = step.node
    if isinstance(node, ScanPrel):
        yield step, column
        return
    if step.sender is not None and fragments[step.sender].shared:
        # Its other readers need the rows that this one does not.
        return
    inputs = inputs_across(step, fragments)
    if isinstance(node, UnionAllPrel):
        sources = [{source[node.outputs.index(column)]} for source in node.sources]
    else:
        sources = [_same_values(step, column)] * len(inputs)
    for input, columns in zip(inputs, sources, strict=True):
        for each in (each for each in input.node.columns if each in columns):
            yield from _scans_feeding(input, each, fragments)


def _sender_of(
    step: Step, column: Column, fragments: list[Fragment]
) -> tuple[Fragment, Column] | None:
    """The nearest fragment below whose output has every value that `column` has here."""
    if step.sender is not None:
        sender = fragments[step.sender]
        assert sender.exchange is not None
        return sender, sender.exchange.columns[step.node.columns.index(column)]
    below = _input_column(step, column)
    holders = (input for input in step.inputs if below in input.node.column_set)
    holder = next(holders, None)
    return _sender_of(holder, below, fragments) if holder and below else None


def _same_values(step: Step, column: Column) -> set[Column]:
    below = _input_column(step, column)
    if below is None:
        return set()
    keys = step.node.keys if isinstance(step.node, JoinPrel) else ()
    partners = (key for key in keys if below in key[:2] and not key.nulls_equal)
    return {below, *(each for key in partners for each in (key.probe, key.build))}


def _input_column(step: Step, column: Column) -> Column | None:
    """The input column that `column` merely passes on. Nothing passes a limit: fewer rows below
    it would let other rows through."""
    node = step.node
    if isinstance(node, ProjectPrel):
        expr = dict(node.items)[column]
        return expr if isinstance(expr, Column) else None
    if isinstance(node, WindowPrel | ContendersPrel):
        return column if column in node.partition else None
    passes = isinstance(node, FilterPrel | Exchange | AggPrel | JoinPrel) or type(node) is SortPrel
    return column if passes and column not in node.defines else None
