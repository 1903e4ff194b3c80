"""Aggregation by hashing or by sorting, in one phase or in two."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.functions.aggregates import merging_call
from engine.optimizer.context import Search
from engine.optimizer.rule import Pattern, Stage, rule
from engine.plan.expr import AggregateCall, Column, Literal, SortKey
from engine.plan.hint import HintKind
from engine.plan.logical import Aggregate, Scan
from engine.plan.physical import AggPrel, DirectScanPrel, HashAggPrel, Phase, StreamAggPrel
from engine.plan.rel import Rel
from engine.plan.traits import RANDOM, SINGLETON, Collation, Distribution, Placement, hashed
from engine.settings.planner import (
    ENABLE_DIRECT_COUNT,
    ENABLE_HASHAGG,
    ENABLE_MULTIPHASE_AGG,
    ENABLE_STREAMAGG,
    FORCE_TWO_PHASE_AGG,
)

_KEYED = Pattern(Aggregate, where=lambda aggregate: bool(aggregate.keys))
_KEYLESS = Pattern(Aggregate, where=lambda aggregate: not aggregate.keys)


class Phases(NamedTuple):
    """Calls for parts of groups, and those that make the whole groups' results of theirs."""

    partials: tuple[AggregateCall, ...]
    merges: tuple[AggregateCall, ...]


def in_phases(calls: Sequence[AggregateCall]) -> Phases | None:
    partials = tuple(call.replace(output=call.output.fresh()) for call in calls)
    merges = [merging_call(call, part.output) for call, part in zip(calls, partials, strict=True)]
    return None if None in merges else Phases(partials, tuple(filter(None, merges)))


@rule(_KEYED, ENABLE_HASHAGG)
def hash_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    """Aggregate once, where each group's rows are together."""
    for distribution in _one_phase_choices(search, aggregate):
        yield _one_phase(search, aggregate, HashAggPrel, distribution)


@rule(_KEYED, ENABLE_HASHAGG, ENABLE_MULTIPHASE_AGG)
def two_phase_hash_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    """Aggregate where the rows are, send one row a group, and merge."""
    for meeting in _meetings(search, aggregate):
        yield from _two_phases(search, aggregate, HashAggPrel, meeting)


@rule(_KEYED, ENABLE_HASHAGG, stage=Stage.PASS_THROUGH)
def hash_agg_pass_through(search: Search, wanted: Rel, aggregate: Aggregate) -> Iterator[Rel]:
    """If the consumer wants the groups hashed by some of their keys, one exchange serves both."""
    _, distribution, order, others = wanted.traits
    if distribution.placement is Placement.HASH and not (order or others):
        if distribution.gathers(aggregate.keys):
            if not _must_split(search, aggregate):
                yield _one_phase(search, aggregate, HashAggPrel, distribution)
            if search.settings[ENABLE_MULTIPHASE_AGG]:
                yield from _two_phases(search, aggregate, HashAggPrel, distribution)


@rule(_KEYED, ENABLE_STREAMAGG)
def stream_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    """As `hash_agg_prule`, over rows in the order of the keys."""
    keys = aggregate.keys
    for _, distribution, order, _ in search.delivered(aggregate.input):
        order = order[: len(keys)]
        if {key.column for key in order} == set(keys) and distribution.gathers(keys):
            yield _one_phase(search, aggregate, StreamAggPrel, distribution, order)
    if _may_sort(search, aggregate):
        for distribution in _one_phase_choices(search, aggregate):
            yield _one_phase(search, aggregate, StreamAggPrel, distribution, _ascending(keys))


@rule(_KEYED, ENABLE_STREAMAGG, ENABLE_MULTIPHASE_AGG)
def two_phase_stream_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    if _may_sort(search, aggregate):
        order = _ascending(aggregate.keys)
        for meeting in _meetings(search, aggregate):
            yield from _two_phases(search, aggregate, StreamAggPrel, meeting, order)


@rule(_KEYED, ENABLE_STREAMAGG, stage=Stage.PASS_THROUGH)
def stream_agg_pass_through(search: Search, wanted: Rel, aggregate: Aggregate) -> Iterator[Rel]:
    """If the consumer wants the groups in an order of their keys, one sort serves both."""
    _, distribution, order, others = wanted.traits
    leading = [key.column for key in order]
    if not order or others or not set(leading) <= set(aggregate.keys):
        return
    if _may_sort(search, aggregate):
        order += _ascending([key for key in aggregate.keys if key not in leading])
        meeting = hashed(aggregate.keys) if distribution == RANDOM else distribution
        if meeting.gathers(aggregate.keys) and not (
            distribution == RANDOM and search.is_small(aggregate.input)
        ):
            if not _must_split(search, aggregate):
                yield _one_phase(search, aggregate, StreamAggPrel, meeting, order)
            if search.settings[ENABLE_MULTIPHASE_AGG]:
                yield from _two_phases(search, aggregate, StreamAggPrel, meeting, order)


@rule(_KEYLESS)
def scalar_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    if not _must_split(search, aggregate):
        yield _one_phase(search, aggregate, StreamAggPrel, SINGLETON)


@rule(_KEYLESS, ENABLE_MULTIPHASE_AGG)
def two_phase_scalar_agg_prule(search: Search, aggregate: Aggregate) -> Iterator[Rel]:
    yield from _two_phases(search, aggregate, StreamAggPrel, SINGLETON)


@rule(Pattern(Aggregate, Pattern(Scan), where=_KEYLESS.where), ENABLE_DIRECT_COUNT)
def convert_count_to_direct_scan(_: Search, aggregate: Aggregate, scan: Scan) -> Iterator[Rel]:
    """A table may know how many rows it has, and how many NULLs each column."""
    fields, counts = dict(zip(scan.outputs, scan.fields, strict=True)), []
    for call in aggregate.calls:
        if call.name != "count" or call.distinct or call.filter:
            return
        if (count := scan.table.count(fields[call.args[0]] if call.args else None)) is None:
            return
        counts.append(Literal(count, call.output.type))
    yield DirectScanPrel(aggregate.columns, (tuple(counts),))


def _may_sort(search: Search, aggregate: Aggregate) -> bool:
    """A sort and a StreamAgg cost more than a HashAgg and a sort of its result."""
    is_asked_for = search.hints.on_aggregate(aggregate) is HintKind.STREAM_AGG
    return search.exhaustive or is_asked_for or not search.settings[ENABLE_HASHAGG]


def _ascending(keys: Sequence[Column]) -> Collation:
    return tuple(map(SortKey, keys))


def _one_phase_choices(search: Search, aggregate: Aggregate) -> list[Distribution]:
    if _must_split(search, aggregate):
        return []
    input, keys = aggregate.input, aggregate.keys
    placed = [each for each in search.distributions(input) if each.gathers(keys)]
    moved = [SINGLETON] if search.is_small(input) else _hashings(search, keys)
    return list(dict.fromkeys(placed + moved))


def _meetings(search: Search, aggregate: Aggregate) -> list[Distribution]:
    """Where the results of a partial phase may come together."""
    if not _is_spread(search, aggregate.input):
        return []
    return [SINGLETON] * search.is_small(aggregate) + _hashings(search, aggregate.keys)


def _hashings(search: Search, keys: Sequence[Column]) -> list[Distribution]:
    single = search.single_key(keys)
    return [hashed(keys), hashed([single])] if single else [hashed(keys)]


def _is_spread(search: Search, rel: Rel) -> bool:
    return any(distribution.is_partitioned for distribution in search.distributions(rel))


def _must_split(search: Search, aggregate: Aggregate) -> bool:
    return (
        search.settings[FORCE_TWO_PHASE_AGG]
        and search.settings[ENABLE_MULTIPHASE_AGG]
        and _phases_of(search, aggregate) is not None
        and _is_spread(search, aggregate.input)
    )


def _phases_of(search: Search, aggregate: Aggregate) -> Phases | None:
    """The same each time, so that the alternatives share their first phase."""
    key = Phases, aggregate.calls
    if key not in search.notes:
        search.notes[key] = in_phases(aggregate.calls)
    phases: Phases | None = search.notes[key]
    return phases


def _one_phase(
    search: Search,
    aggregate: Aggregate,
    operator: type[AggPrel],
    distribution: Distribution,
    order: Collation = (),
) -> Rel:
    input = search.require(aggregate.input, distribution, order)
    return operator(input, aggregate.keys, aggregate.calls)


def _two_phases(
    search: Search,
    aggregate: Aggregate,
    operator: type[AggPrel],
    meeting: Distribution,
    order: Collation = (),
) -> Iterator[Rel]:
    if _is_spread(search, aggregate.input) and (phases := _phases_of(search, aggregate)):
        keys, input = aggregate.keys, search.require(aggregate.input, RANDOM, order)
        first = operator(input, keys, phases.partials, Phase.PARTIAL)
        yield operator(search.require(first, meeting, order), keys, phases.merges, Phase.FINAL)
