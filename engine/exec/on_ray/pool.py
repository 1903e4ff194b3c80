"""A pool of long-lived Ray actors, whose blocks lie in Ray's object store."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import re
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import ray
from ray import exceptions

from engine.errors import CancelledError, ClusterError, Error, StorageError
from engine.exchange.block import Block
from engine.exchange.sender import output_count
from engine.exec.interrupt import Interrupt
from engine.exec.on_ray.actor import Call, Identity, Stowed, installed_version, stow
from engine.exec.on_ray.member import STARTING_SECONDS, Member
from engine.exec.pool import Attempt, Handle, Handles, Lost, Pool
from engine.exec.task import Task
from engine.plan.fragment import Fragment
from engine.plan.profile import TaskProfile

_PATIENCE_SECONDS = 0.1
_SURVEY_SECONDS = 0.5

# Ray logs each failed result that nobody reads: all blocks of a failed or cancelled task.
logging.getLogger("ray._private.worker").addFilter(
    lambda record: "ray::WorkerActor." not in record.getMessage()
)


class RayPool(Pool):
    can_fail = is_remote = True

    def __init__(self, size: int | None, nodes: int | None, memory_limit: int | None) -> None:
        """By default, there is a worker for each processor of each node."""
        self._driver_node: str = ray.get_runtime_context().get_node_id()
        self._numbers = {self._driver_node: 0}
        self._processors = self._live_nodes()
        self._dead_nodes: set[str] = set()
        homes = _spread(dict(itertools.islice(self._processors.items(), nodes)), size)
        self.size, self._limit, self._neighbours = len(homes), memory_limit, Counter(homes)
        self._state = threading.Condition()
        self._users, self._closed = 0, False
        self._calls = itertools.count()
        self._pickled = weakref.WeakKeyDictionary[Fragment, bytes]()
        self._members = [self._hire(node) for node in homes]
        try:
            self.memory_limit = min(_started(member).memory_limit for member in self._members)
        except BaseException:
            self.close()
            raise

    @property
    def nodes(self) -> list[int]:
        return [self._number_of(member.node) for member in self._members]

    @property
    def pids(self) -> list[int | None]:
        return [member.identity and member.identity.pid for member in self._members]

    def is_responsive(self, worker: int) -> bool:
        return self._members[worker].is_responsive

    def submit(self, worker: int, query: int, task: Task, inputs: Handles) -> Attempt:
        with self._using_ray():
            member, fragment = self._members[worker], task.fragment
            if fragment not in self._pickled:
                self._pickled[fragment] = ray.cloudpickle.dumps(fragment)
            counts = {port: len(handles) for port, handles in inputs.items()}
            bare = dataclasses.replace(task, fragment=None)  # type: ignore[arg-type]
            call = Call(next(self._calls), self._pickled[fragment], bare, counts)
            lane = member.lanes.enter(query)
            method = member.runner(lane, 1 + output_count(fragment))
            profile, *outputs = method.remote(call, *itertools.chain(*inputs.values()))
            done = profile.future()
        done.add_done_callback(lambda _: member.lanes.leave(lane))
        return Attempt(done, outputs, functools.partial(self._cancel, member, call.number), member)

    def outcome(self, attempt: Attempt) -> TaskProfile:
        try:
            with _translating_errors():
                profile = attempt.done.result()
        except StorageError as error:
            if attempt.origin.node != self._driver_node:
                # To a node that cannot see a file, it looks as if that had changed.
                error.message = f"on node {self._number_of(attempt.origin.node)}: {error.message}"
                shared = "check that every node sees the files at the same path"
                error.hint = f"{shared}; if so, {error.hint}" if error.hint else shared
            raise
        profile.node = self._number_of(attempt.origin.node)
        return profile

    def fetch(self, handle: Handle, interrupt: Interrupt) -> Block:
        if isinstance(handle, Block):
            return handle
        with self._using_ray(), _translating_errors():
            block: Block = self._get(handle, interrupt)
            for place, stowed in enumerate(block.stowed):
                assert isinstance(stowed, Stowed)
                block.stowed[place] = stow(self._get(stowed.reference, interrupt))
            return block

    def secure(
        self, outputs: list[Handle], origin: Any, stowed: bool, interrupt: Interrupt
    ) -> list[Handle]:
        if origin.node == self._driver_node and not stowed:
            return outputs
        with self._using_ray(), _translating_errors():
            return [ray.put(self.fetch(handle, interrupt)) for handle in outputs]

    def has_lost(self, origin: Any, stowed: bool) -> bool:
        return origin.node in self._dead_nodes or (stowed and origin.is_dead)

    def watch(self) -> None:
        with self._using_ray(), self._state:
            for member in self._members:
                member.ping()
            # One that is starting may be waiting for a node that has died.
            if any(member.is_dead or not member.identity for member in self._members):
                self._replace_the_dead()

    def survey(self) -> None:
        with self._using_ray():
            pings = [member.ping(at_once=True) for member in self._members]
            futures.wait(pings, _SURVEY_SECONDS)
            with self._state:
                self._replace_the_dead()

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.wait_for(lambda: not self._users)
        for member in self._members if ray.is_initialized() else ():
            member.kill()

    def _replace_the_dead(self) -> None:
        with _translating_errors():
            self._processors = self._live_nodes()
        self._dead_nodes = self._numbers.keys() - self._processors.keys()
        for worker, member in enumerate(self._members):
            if member.is_dead or member.node in self._dead_nodes:
                member.kill()
                load = Counter(each.node for each in self._members if each is not member)
                usable = _spread(self._processors, None)
                node = member.node if member.node in usable else min(usable, key=load.__getitem__)
                self._members[worker] = self._hire(node)

    def _hire(self, node: str) -> Member:
        return Member(node, self._limit, self._neighbours[node] or max(self._neighbours.values()))

    def _live_nodes(self) -> dict[str, int]:
        """The processors of each, the driver's node first."""
        alive = {each["NodeID"]: each["Resources"] for each in ray.nodes() if each["Alive"]}
        return {node: int(alive[node].get("CPU", 0)) for node in sorted(alive, key=self._number_of)}

    def _number_of(self, node: str) -> int:
        return self._numbers.setdefault(node, len(self._numbers))

    def _get(self, handle: Handle, interrupt: Interrupt) -> Any:
        while True:
            with contextlib.suppress(exceptions.GetTimeoutError):
                return ray.get(handle, timeout=_PATIENCE_SECONDS)
            interrupt.check()
            self.watch()

    def _cancel(self, member: Member, number: int) -> None:
        with contextlib.suppress(Error), self._using_ray():
            member.cancel(number)

    @contextlib.contextmanager
    def _using_ray(self) -> Iterator[None]:
        """Once Ray is shut down, any call would start a stock cluster."""
        with self._state:
            if self._closed:
                raise CancelledError("the connection was closed")
            if not ray.is_initialized():
                raise ClusterError("Ray has been shut down", hint="open a new connection")
            self._users += 1
        try:
            yield
        finally:
            with self._state:
                self._users -= 1
                self._state.notify_all()


def _spread(processors: dict[str, int], size: int | None) -> list[str]:
    """A node for each worker, dealt in turn. A node without processors is not meant for work."""
    rounds = range(max(processors.values()))
    seats = [node for n in rounds for node, count in processors.items() if n < count]
    seats = seats or list(processors)
    return list(itertools.islice(itertools.cycle(seats), size or len(seats)))


def _started(member: Member) -> Identity:
    hint = "every node needs the same version of tephra-sql installed, in Ray's Python"
    try:
        identity = member.started.result(STARTING_SECONDS)
    except TimeoutError:
        raise ClusterError(f"a worker did not start within {STARTING_SECONDS:g} s") from None
    except exceptions.RayError as error:
        lacking = re.search(r"(ModuleNotFound|Import)Error: .*", str(error))
        cause = lacking[0] if lacking else str(error).strip().rpartition("\n")[2]
        raise ClusterError(f"a worker did not start: {cause}", hint=lacking and hint) from None
    theirs, ours = identity.version, installed_version()
    if theirs and ours and theirs != ours:
        raise ClusterError(f"a worker has Tephra {theirs}, and this process {ours}", hint=hint)
    return identity


@contextlib.contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.RayError as error:
        cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
        if isinstance(cause, Error):
            raise cause from None
        if isinstance(cause, exceptions.OutOfDiskError | exceptions.ObjectStoreFullError):
            raise StorageError(
                "there is no room for the rows between two fragments: the disk is full",
                hint="free space in the temporary folder, or set TMPDIR to a larger one",
            ) from None
        if not isinstance(cause, exceptions.RayError):
            raise ClusterError(f"a task failed:\n{error.traceback_str}") from None
        if isinstance(cause, exceptions.ObjectLostError):
            raise Lost("a block was lost") from None
        if isinstance(cause, exceptions.RayActorError):
            raise Lost("its worker died") from None
        raise Lost(str(cause).strip().partition("\n")[0]) from None
