"""Get jobs done by workers that may die, freeze or lag.

A job is wanted until it has outputs. If it lacks an input, the job that made that is wanted again,
and so on down its lineage. Nothing else is ever repeated.
"""

import contextlib
import itertools
import queue
import statistics
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import cast

from engine.errors import ClusterError
from engine.exchange.block import Block
from engine.exec.interrupt import Interrupt
from engine.exec.pool import Attempt, Lost, Pool
from engine.exec.scheduling.stage import Job
from engine.exec.task import Inputs
from engine.exec.worker import Worker
from engine.plan.profile import Event, EventKind, QueryProfile, fragment_label
from engine.settings.definition import Settings
from engine.settings.execution import MAX_ATTEMPTS, STRAGGLER_SECONDS

# A worker gets a few tasks ahead, so that it does not wait for the driver between them.
_DEPTH = 4
_TICK_SECONDS = 0.1
_STRAGGLER_FACTOR = 3
_QUERY_NUMBERS = itertools.count()


@dataclass(eq=False)
class _Run:
    job: Job
    attempt: Attempt
    worker: int
    since: float
    """When it came to be first in its worker's line."""


class Dispatcher:
    def __init__(
        self,
        pool: Pool,
        driver: Worker,
        settings: Settings,
        profile: QueryProfile,
        interrupt: Interrupt,
    ) -> None:
        self._pool, self._settings, self._profile = pool, settings, profile
        self._driver = driver
        self._interrupt, self._query = interrupt, next(_QUERY_NUMBERS)
        self._waiting: dict[int, deque[Job]] = defaultdict(deque)
        self._running: dict[int, list[_Run]] = defaultdict(list)
        self._blocked: list[Job] = []
        self._made: set[Job] = set()
        self._ended: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._by_future: dict[object, _Run] = {}
        self._next_tick = time.monotonic() + _TICK_SECONDS

    @property
    def is_busy(self) -> bool:
        return bool(self._by_future) or any(self._waiting.values())

    def want(self, job: Job) -> None:
        if job.outputs is None and not job.wanted:
            job.wanted = True
            self._waiting[job.home].append(job)

    def pin(self, job: Job) -> None:
        job.pinned = True
        try:
            self._secure(job)
        except Lost as cause:
            self._recover(job, cause)

    def fetch(self, job: Job, output: int) -> Block | None:
        """None if the block must be made first."""
        try:
            if job.outputs is not None:
                return self._pool.fetch(job.outputs[output], self._interrupt)
        except Lost as cause:
            self._recover(job, cause)
        self.want(job)
        return None

    def run_here(self, job: Job) -> bool:
        """Do a job in the driver, at once. If that cannot be, it is left to the workers."""
        inputs = {
            port: [self.fetch(source.job, source.output) for source in sources]
            for port, sources in job.sources.items()
        }
        if all(itertools.chain(*inputs.values())):
            profile, blocks = self._driver.run(
                job.task, cast("Inputs[Block]", inputs), self._interrupt.check
            )
            if not profile.stowed:
                job.outputs, job.profile = list(blocks), profile
                self._profile.tasks.append(profile)
                self._made.add(job)
                return True
        self.want(job)
        return False

    def launch(self) -> None:
        homes = list(self._waiting)
        while homes:
            jobs = self._waiting[home := homes.pop(0)]
            while jobs and len(self._running[worker := self._stand_in(home)]) < _DEPTH:
                job = jobs.popleft()
                missing = [each for each in job.producers if each.outputs is None]
                for producer in missing:
                    self.want(producer)
                    homes.append(producer.home)
                if missing:
                    self._blocked.append(job)
                else:
                    self._submit(job, worker)

    def wait(self) -> Job | None:
        """Work for a moment. Returns a job, if one has succeeded."""
        self._interrupt.check()
        self.launch()
        assert self._by_future, "there is nothing to wait for"
        if time.monotonic() > self._next_tick:
            self._pool.watch()
            self._copy_stragglers()
            self._next_tick = time.monotonic() + _TICK_SECONDS
        run = None
        with contextlib.suppress(queue.Empty):
            run = self._by_future.get(self._ended.get(timeout=_TICK_SECONDS))
        self._interrupt.check()
        return self._collect(run) if run else None

    def close(self) -> None:
        for run in list(self._by_future.values()):
            self._forget(run)
            run.attempt.cancel()
        for job in self._made:
            job.outputs = None

    def _submit(self, job: Job, worker: int) -> None:
        inputs = {
            port: [source.job.outputs[source.output] for source in sources]  # type: ignore[index]
            for port, sources in job.sources.items()
        }
        attempt = self._pool.submit(worker, self._query, job.task, inputs)
        run = self._by_future[attempt.done] = _Run(job, attempt, worker, time.monotonic())
        self._running[worker].append(run)
        if progress := self._profile.progress.get(job.task.fragment.id):
            progress.running += (worker,)
        attempt.done.add_done_callback(self._ended.put)

    def _forget(self, run: _Run) -> None:
        del self._by_future[run.attempt.done]
        line = self._running[run.worker]
        if line[0] is run and len(line) > 1:
            line[1].since = time.monotonic()
        line.remove(run)
        if progress := self._profile.progress.get(run.job.task.fragment.id):
            place = progress.running.index(run.worker)
            progress.running = progress.running[:place] + progress.running[place + 1 :]

    def _collect(self, run: _Run) -> Job | None:
        self._forget(run)
        job = run.job
        try:
            profile = self._pool.outcome(run.attempt)
            job.outputs, job.origin = run.attempt.outputs, (run.attempt.origin, profile.stowed)
            self._made.add(job)
            self._secure(job)
        except Lost as cause:
            self._recover(job, cause)
            if not self._runs_of(job):
                self._waiting[job.home].appendleft(job)
            return None
        for copy in self._runs_of(job):
            self._forget(copy)
            copy.attempt.cancel()
        job.wanted = False
        if job.profile is None:
            profile.worker, job.profile = run.worker, profile
            self._profile.tasks.append(profile)
        while self._blocked:
            blocked = self._blocked.pop()
            self._waiting[blocked.home].appendleft(blocked)
        return job

    def _secure(self, job: Job) -> None:
        if job.pinned and job.outputs is not None and job.origin is not None:
            job.outputs = self._pool.secure(job.outputs, *job.origin, self._interrupt)
            job.origin = None

    def _recover(self, job: Job, cause: Lost) -> None:
        job.losses += 1
        job.outputs = None
        if job.losses >= self._settings[MAX_ATTEMPTS]:
            raise ClusterError(
                f"gave up on a task that was lost {job.losses} times: {cause}",
                hint="if workers run out of memory, lower memory_limit so that they spill",
            ) from None
        self._report("retry", job, f"runs again: {cause}")
        self._pool.survey()
        for made in self._made:
            if made.outputs is not None and made.origin and self._pool.has_lost(*made.origin):
                made.outputs = None
                self._report("retry", made, "lost its blocks, and runs again if they are needed")

    def _copy_stragglers(self) -> None:
        patience = self._settings[STRAGGLER_SECONDS]
        if not patience or not self._pool.can_fail:
            return
        for worker, line in list(self._running.items()):
            frozen = not self._pool.is_responsive(worker)
            for run in list(line if frozen else line[:1]):
                spare = self._least_busy(run.job)
                if spare is None or any(each.outputs is None for each in run.job.producers):
                    continue
                copies = [each for each in self._runs_of(run.job) if each is not run]
                if any(self._pool.is_responsive(copy.worker) for copy in copies):
                    continue
                if frozen or (not self._running[spare] and self._lags(run, patience)):
                    why = "does not answer" if frozen else "is slow"
                    self._report("straggler", run.job, f"got a second copy: worker {worker} {why}")
                    self._submit(run.job, spare)

    def _lags(self, run: _Run, patience: float) -> bool:
        taken, fragment = time.monotonic() - run.since, run.job.task.fragment.id
        if taken < patience:
            return False
        siblings = [t.finished - t.started for t in self._profile.tasks if t.fragment == fragment]
        return bool(siblings) and taken > patience + _STRAGGLER_FACTOR * statistics.median(siblings)

    def _stand_in(self, home: int) -> int:
        spare = None if self._pool.is_responsive(home) else self._least_busy()
        return home if spare is None else spare

    def _least_busy(self, job: Job | None = None) -> int | None:
        """Of the workers that answer, and are not running `job`."""
        taken = {run.worker for run in self._runs_of(job)}
        workers = (w for w in range(self._pool.size) if w not in taken)
        answering = filter(self._pool.is_responsive, workers)
        return min(answering, key=lambda worker: len(self._running[worker]), default=None)

    def _runs_of(self, job: Job | None) -> list[_Run]:
        return [run for run in self._by_future.values() if run.job is job]

    def _report(self, kind: EventKind, job: Job, what: str) -> None:
        label = fragment_label(job.task.fragment.id)
        self._profile.events.append(Event(kind, label, f"task {job.task.partition} {what}"))
