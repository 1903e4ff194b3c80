"""The driver's view of one worker process: how to call it, and whether it answers."""

import time
from concurrent.futures import Future
from typing import Any

import ray

from engine.exec.on_ray.actor import Identity, WorkerActor
from engine.exec.pool import LANES, Lanes

_PING_SECONDS = 0.5
_SILENT_SECONDS = 2.0
_FROZEN_SECONDS = 30.0
# A new install compiles its kernels as it starts.
STARTING_SECONDS = 180.0

_GROUPS = {"control": 1} | {f"lane {lane}": 1 for lane in range(LANES)}
_ACTOR = ray.remote(concurrency_groups=_GROUPS)(WorkerActor)


class Member:
    def __init__(self, node: str, memory_limit: int | None, neighbours: int) -> None:
        # The actors mostly wait, so they take no CPU from the program's other Ray work.
        options = {"num_cpus": 0, "label_selector": {"ray.io/node-id": node}}
        self._actor = _ACTOR.options(**options).remote(memory_limit, neighbours)
        self._methods: dict[tuple[int, int], Any] = {}
        self.node, self._killed = node, False
        self.lanes = Lanes()
        self.started = self._ping = self._ask()

    @property
    def identity(self) -> Identity | None:
        return self.started.result() if _succeeded(self.started) else None

    @property
    def is_responsive(self) -> bool:
        if not self._ping.done():
            return self.started.done() and time.monotonic() - self._asked < _SILENT_SECONDS
        return not self.is_dead

    @property
    def is_dead(self) -> bool:
        if self._killed or self._ping.done():
            return self._killed or not _succeeded(self._ping)
        patience = _FROZEN_SECONDS if self.started.done() else STARTING_SECONDS
        return time.monotonic() - self._asked > patience

    def ping(self, at_once: bool = False) -> Future[Identity]:
        due = at_once or time.monotonic() - self._asked > _PING_SECONDS
        if due and _succeeded(self._ping):
            self._ping = self._ask()
        return self._ping

    def runner(self, lane: int, returns: int) -> Any:
        if (lane, returns) not in self._methods:
            options = {"concurrency_group": f"lane {lane}", "num_returns": returns}
            self._methods[lane, returns] = self._actor.run.options(**options)
        return self._methods[lane, returns]

    def cancel(self, number: int) -> None:
        if not self._killed:
            self._actor.cancel.options(concurrency_group="control").remote(number)

    def kill(self) -> None:
        self._killed = True
        ray.kill(self._actor)

    def _ask(self) -> Future[Identity]:
        self._asked = time.monotonic()
        call = self._actor.identify.options(concurrency_group="control").remote()
        answer: Future[Identity] = call.future()
        return answer


def _succeeded(future: Future[Identity]) -> bool:
    return future.done() and future.exception() is None
