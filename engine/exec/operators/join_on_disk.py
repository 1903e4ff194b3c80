"""A join whose build side does not fit in memory.

Both inputs go to disk, split by the hash of their keys, and the buckets are joined pair by pair.
A bucket that is still too large is split again. If that cannot help, because it is mostly one key
or the join has no keys, its build rows are taken a chunk at a time.
"""

from collections.abc import Iterable, Iterator

from engine.columns.batch import Batch, coalesce
from engine.exec.memory import Reservation
from engine.exec.operators.base import Held
from engine.exec.operators.join import INDEX_BYTES_PER_ROW, JoinOp, Side
from engine.exec.spill import Buckets, Run
from engine.kernels.jit import Array
from engine.plan.physical import JoinPrel

_FEWEST_ROWS_TO_SPLIT = 1024


def join_on_disk(
    node: JoinPrel,
    build: Iterable[Batch],
    probe: Iterable[Batch],
    memory: Reservation,
    depth: int = 0,
) -> Iterator[Batch]:
    builds = Buckets(node.build.columns, [key.build for key in node.keys], memory, depth)
    probes = Buckets(node.probe.columns, [key.probe for key in node.keys], memory, depth)
    builds.extend(build)
    probes.extend(probe)
    total = builds.rows
    for build, probe in zip(builds.drain(), probes.drain(), strict=True):
        too_large = build.nbytes + INDEX_BYTES_PER_ROW * build.rows > memory.allowance
        if too_large and _FEWEST_ROWS_TO_SPLIT <= build.rows <= total // 2:
            yield from join_on_disk(node, build, probe, memory, depth + 1)
        else:
            yield from _join_by_chunks(node, build, probe, memory)


def _join_by_chunks(node: JoinPrel, build: Run, probe: Run, memory: Reservation) -> Iterator[Batch]:
    """Probe rows carry their flags from one chunk to the next, and are settled with the last."""
    flags: dict[int, Array] = {}
    remaining = build.rows
    for chunk in _chunks(node, build, memory):
        remaining -= chunk.rows
        before = memory.size
        join = JoinOp(node, chunk, memory)
        for number, batch in enumerate(() if join.done else coalesce(probe, node.probe.columns)):
            side = Side(batch, flags.pop(number, None))
            yield from join.match(side)
            if remaining:
                flags[number] = side.flags
            else:
                yield from join.settle(side)
        yield from join.finish()
        memory.shrink(memory.size - before)
        del join, chunk


def _chunks(node: JoinPrel, build: Run, memory: Reservation) -> Iterator[Batch]:
    held = Held(node.build.columns, memory, INDEX_BYTES_PER_ROW)
    for batch in build:
        if not held.offer(batch):
            yield held.drain_as_one()
    if held.rows or not build.rows:
        yield held.drain_as_one()
