"""Change how rows reach a join or a sort, once they have been measured.

A plan's fragments may run again, so they are copied and never changed.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from engine.exchange.ranges import SampleExchange
from engine.exec.operators.join import INDEX_BYTES_PER_ROW
from engine.exec.scheduling.freedom import may_copy, may_move
from engine.exec.scheduling.stage import Feed, Stage, receiver_count
from engine.plan import physical
from engine.plan.expr import Column
from engine.plan.fragment import Fragment, Step, Stub
from engine.plan.physical import BroadcastExchange, Exchange, HashJoinPrel, HashToRandomExchange
from engine.plan.profile import Event
from engine.plan.ranges import OrderedPartitionExchange
from engine.settings.definition import Settings
from engine.settings.planner import BROADCAST_THRESHOLD, ENABLE_BROADCAST_JOIN, SLICE_TARGET

# An estimate counts as wrong when it is out by this factor.
_SURPRISE = 2


def stages_of(fragments: list[Fragment]) -> list[Stage]:
    """A stage for each fragment. Rows can be sent by range only after all have been sampled, so
    such a fragment becomes two stages."""
    stages = [Stage(fragment) for fragment in fragments]
    for fragment in fragments:
        if isinstance(fragment.exchange, OrderedPartitionExchange):
            sample = SampleExchange(fragment.exchange.input, fragment.exchange.order)
            first = replace(fragment, id=len(stages), exchange=sample, receivers=1, supplies=[])
            stages[fragment.id] = _forwarding(fragment, first)
            stages.append(Stage(first))
    return stages


class Switch(NamedTuple):
    """A hashed join that would be a broadcast, if one side turned out small."""

    stage: Stage
    join: Step
    small: Stage
    large: Stage


class Replanner:
    def __init__(
        self, stages: list[Stage], settings: Settings, memory_limit: int, events: list[Event]
    ) -> None:
        self._stages, self._settings, self._events = stages, settings, events
        self._memory_limit = memory_limit

    def should_wait(self, sender: Stage) -> bool:
        """Whether to put off hashing a large probe side, as its build side may yet make that
        needless. A plain scan holds no surprise."""
        return any(
            not small.finished
            and join.inputs[1].sender == small.fragment.id
            and not all(map(_has_known_size, small.fragment.root.walk()))
            for _, join, small, _ in self._switches(sender)
        )

    def before_start(self, stage: Stage) -> bool:
        """Apply what is known by now. Returns whether the stage has new stages to wait for."""
        for switch in self._switches(stage):
            if switch.small.finished and self._is_small(switch):
                self._broadcast(switch)
        for step in stage.fragment.root.walk() if stage.senders else ():
            if self._has_oversized_broadcast(stage, step):
                self._hash(stage, step)
                return True
        return False

    def _switches(self, large: Stage) -> Iterator[Switch]:
        fragment = large.fragment
        if type(fragment.exchange) is not HashToRandomExchange or fragment.width == 1:
            return
        if fragment.root.estimated_rows < self._settings[SLICE_TARGET]:
            return
        if not self._settings[ENABLE_BROADCAST_JOIN] or not self._is_private(fragment.id):
            return
        stage = next(each for each in self._stages if fragment.id in each.senders)
        for step in stage.fragment.root.walk():
            senders = [input.sender for input in step.inputs]
            if not isinstance(step.node, HashJoinPrel) or fragment.id not in senders:
                continue
            small_builds = senders[0] == fragment.id
            small = step.inputs[small_builds]
            if small.sender is not None and type(small.node) is HashToRandomExchange:
                if self._is_private(small.sender) and small.sender not in stage.feeds:
                    if may_copy(step.node, small_builds) and may_move(stage.fragment, step):
                        yield Switch(stage, step, self._stages[small.sender], large)

    def _is_small(self, switch: Switch) -> bool:
        rows, copies = switch.small.rows, switch.stage.fragment.width
        return (
            rows * _SURPRISE < switch.small.fragment.root.estimated_rows
            and rows * copies * _SURPRISE < switch.large.fragment.root.estimated_rows
            and rows < self._settings[BROADCAST_THRESHOLD]
            and not self._would_spill(switch.small)
        )

    def _broadcast(self, switch: Switch) -> None:
        stage, join, small, large = switch
        # With one receiver, a task's rows stay together in one block, on its own node.
        large.become(replace(large.fragment, receivers=1))
        stage.feeds |= {small.fragment.id: Feed.COPIED, large.fragment.id: Feed.ALIGNED}
        self._report(join, "hashed join became a broadcast", small)

    def _has_oversized_broadcast(self, stage: Stage, join: Step) -> bool:
        if not isinstance(join.node, HashJoinPrel) or not join.node.keys:
            return False
        probe, build = join.inputs
        if build.sender is None or not isinstance(build.node, BroadcastExchange):
            return False
        sent = self._stages[build.sender]
        surprises = sent.rows > _SURPRISE * build.estimated_rows
        return (
            (
                sent.rows >= self._settings[BROADCAST_THRESHOLD]
                or (surprises and self._would_spill(sent))
            )
            and stage.fragment.width > 1
            and not probe.node.traits.collation
            and may_move(stage.fragment, join)
        )

    def _hash(self, stage: Stage, join: Step) -> None:
        """Cut the fragment below the join's probe side, and send both sides on by hash."""
        assert isinstance(join.node, HashJoinPrel)
        fragment, (probe, build), keys = stage.fragment, join.inputs, join.node.keys
        assert build.sender is not None
        sent = self._stages[build.sender]

        below = {key.filter for step in probe.walk() for key in step.supplies}
        probes = replace(
            fragment,
            id=len(self._stages),
            root=_testing_only(probe, below | fragment.awaits.keys()),
            exchange=_hashing(probe, [key.probe for key in keys]),
            receivers=fragment.width,
            supplies=[],
        )
        exchange = _hashing(build, [key.build for key in keys])
        builds = Fragment(probes.id + 1, build, sent.fragment.width, exchange, fragment.width)
        self._stages += [Stage(probes, dict(stage.feeds)), _forwarding(builds, sent.fragment)]

        inputs = [_receiver(each, f"{each.id:02}-99") for each in (probes, builds)]
        root = _with_step(fragment.root, join, replace(join, inputs=inputs))
        stage.become(replace(fragment, root=root, awaits={}))
        self._report(join, "broadcast became a hashed join", sent)

    def _would_spill(self, sent: Stage) -> bool:
        return sent.nbytes + INDEX_BYTES_PER_ROW * sent.rows > self._memory_limit // 2

    def _is_private(self, sender: int) -> bool:
        return receiver_count(self._stages, sender) == 1

    def _report(self, join: Step, change: str, measured: Stage) -> None:
        estimate = measured.fragment.root.estimated_rows
        text = f"{change}: {measured.rows:,} rows came where {estimate:,.0f} were estimated"
        self._events.append(Event("adaptive", join.label, text))


def _has_known_size(step: Step) -> bool:
    return isinstance(step.node, physical.ScanPrel | physical.ProjectPrel) and not step.tests


def _forwarding(fragment: Fragment, source: Fragment) -> Stage:
    """A stage that sends as `fragment` does, but only passes on the rows of `source`."""
    receiver = _receiver(source, f"{fragment.id:02}-98")
    return Stage(replace(fragment, root=receiver, awaits={}), {source.id: Feed.ALIGNED})


def _receiver(sender: Fragment, label: str) -> Step:
    assert sender.exchange is not None
    return Step(label, sender.exchange, sender.root.estimated_rows, sender=sender.id)


def _hashing(step: Step, keys: list[Column]) -> Exchange:
    return HashToRandomExchange(Stub(step.node.columns, step.node.traits), tuple(keys))


def _testing_only(step: Step, filters: set[int]) -> Step:
    inputs = [_testing_only(input, filters) for input in step.inputs]
    return replace(step, inputs=inputs, tests=[key for key in step.tests if key.filter in filters])


def _with_step(top: Step, old: Step, new: Step) -> Step:
    if top is old:
        return new
    return replace(top, inputs=[_with_step(input, old, new) for input in top.inputs])
