"""Run a query's fragments in dependency order. The driver passes handles, not rows."""

import functools
from collections.abc import Callable, Iterator

from engine.columns.batch import Batch
from engine.exchange.block import Block
from engine.exchange.ranges import choose_boundaries
from engine.exec.interrupt import Interrupt
from engine.exec.pipeline import Pipeline
from engine.exec.pool import Pool
from engine.exec.scheduling.balance import merge_small, split_hot
from engine.exec.scheduling.dispatcher import Dispatcher
from engine.exec.scheduling.freedom import is_repeatable
from engine.exec.scheduling.placement import Share, is_trivial, place, shares_of, splits_of
from engine.exec.scheduling.replan import Replanner, stages_of
from engine.exec.scheduling.stage import Job, Stage
from engine.exec.task import Port, Task
from engine.exec.worker import Worker
from engine.plan.fragment import Fragment
from engine.plan.profile import Progress, QueryProfile
from engine.plan.ranges import OrderedPartitionExchange
from engine.settings.checks import CHECK_TRAITS
from engine.settings.definition import Settings
from engine.settings.execution import ADAPTIVE, TIMEOUT
from engine.settings.planner import SLICE_TARGET

_WAVES_AHEAD = 2


class Execution:
    """One run of a plan. Fragment 0 runs here, and asking for its batches drives the rest."""

    def __init__(
        self,
        fragments: list[Fragment],
        settings: Settings,
        open_pool: Callable[[], Pool],
        driver: Worker,
    ) -> None:
        self.profile = QueryProfile(progress={each.id: Progress(each.width) for each in fragments})
        self.interrupt = Interrupt()
        self._fragments, self._settings = fragments, settings
        self._open_pool, self._driver = open_pool, driver

    def batches(self) -> Iterator[Batch]:
        root, settings, pool = self._fragments[0], self._settings, self._open_pool()
        if settings[TIMEOUT]:
            self.interrupt.expire_in(settings[TIMEOUT])
        dispatcher = Dispatcher(pool, self._driver, settings, self.profile, self.interrupt)
        schedule = _Schedule(self._fragments, settings, pool, dispatcher, self.profile)
        inputs = {
            port: _Replayed(functools.partial(schedule.stream, port)) for port in schedule.ports
        }
        task = Task(root, 0, splits_of(root)[0], settings)
        pipeline = Pipeline(task, inputs, self._driver.budget, self.interrupt.check)
        self.profile.tasks.append(pipeline.profile)
        try:
            schedule.start_ready_stages()
            yield from pipeline.run(root.root)
            self.profile.progress[0].finished = 1
        finally:
            dispatcher.close()
            pipeline.close()


class _Replayed:
    """Blocks that each receiver of a shared subplan reads from the start."""

    def __init__(self, blocks: Callable[[], Iterator[Block]]) -> None:
        self._blocks = blocks

    def __iter__(self) -> Iterator[Block]:
        return self._blocks()


class _Schedule:
    """Starts each stage when its inputs are finished, and frees blocks when their readers are."""

    def __init__(
        self,
        fragments: list[Fragment],
        settings: Settings,
        pool: Pool,
        dispatcher: Dispatcher,
        profile: QueryProfile,
    ) -> None:
        self._settings, self._pool = settings, pool
        self._dispatcher, self._profile = dispatcher, profile
        self._stages = stages_of(fragments)
        self._started = {self._stages[0]}
        self._streamed: set[Port] = set()
        self._trivial: list[Job] = []
        self.ports = self._stages[0].ports
        # A checked plan must keep the traits that it claims.
        self._adapts = settings[ADAPTIVE] and not settings[CHECK_TRAITS]
        self._replanner = Replanner(self._stages, settings, pool.memory_limit, profile.events)

    def stream(self, port: Port) -> Iterator[Block]:
        """The blocks for fragment 0, in the order of their senders."""
        stage, again = self._stages[port.fragment], port in self._streamed
        self._streamed.add(port)
        while not stage.jobs:
            self._work()
        ahead, once = _WAVES_AHEAD * stage.fragment.width, not again and self._is_streamed(stage)
        for number, job in enumerate(stage.jobs):
            for later in stage.jobs[number + ahead : number + ahead + 1]:
                self._dispatcher.want(later)
            block = self._fetch(job, stage.output_for(port, 0))
            self._dispatcher.launch()
            if once:
                job.outputs = None
            yield block

    def start_ready_stages(self) -> None:
        while True:
            if stage := self._next_stage():
                if not (self._adapts and self._replanner.before_start(stage)):
                    self._start(stage)
            elif not self._trivial:
                return
            # The workers have got theirs first, so that they do not wait meanwhile.
            elif self._dispatcher.run_here(job := self._trivial.pop()):
                self._count_as_finished(job)

    def _next_stage(self) -> Stage | None:
        postponed = None
        for stage in reversed(self._stages):
            if stage not in self._started and all(self._stages[id].finished for id in stage.needs):
                if not (self._adapts and self._replanner.should_wait(stage)):
                    return stage
                postponed = stage
        # What a stage would wait for may in turn need that stage.
        return None if self._dispatcher.is_busy or self._trivial else postponed

    def _start(self, stage: Stage) -> None:
        self._started.add(stage)
        fragment, boundaries = stage.fragment, self._boundaries(stage)
        pinned = self._pool.can_fail and not is_repeatable(fragment)
        jobs = []
        for number, share in enumerate(self._shares(stage)):
            task = Task(fragment, number, share.splits, self._settings, share.cuts, boundaries)
            jobs.append(Job(task, share.sources, pinned=pinned))
            for sender in share.cuts:
                for source in share.sources[Port(sender)]:
                    if not source.is_whole:
                        self._dispatcher.pin(source.job)
        stage.jobs = jobs
        place(stage, self._pool.nodes)
        if progress := self._profile.progress.get(fragment.id):
            progress.tasks = len(jobs)
        if self._adapts and self._pool.is_remote:
            if is_trivial(stage, self._settings[SLICE_TARGET]):
                self._trivial += jobs
                return
        in_waves = len(jobs) > fragment.width and not stage.senders and self._is_streamed(stage)
        for job in jobs[: _WAVES_AHEAD * fragment.width] if in_waves else jobs:
            self._dispatcher.want(job)
        self._dispatcher.launch()

    def _shares(self, stage: Stage) -> list[Share]:
        shares, events = shares_of(stage, self._stages), self._profile.events
        if not self._adapts or not stage.senders or len(shares) == 1:
            return shares
        least = self._settings[SLICE_TARGET]
        shares = merge_small(stage, shares, least, self._pool.size, events)
        return split_hot(stage, shares, least, events)

    def _boundaries(self, stage: Stage) -> Block | None:
        exchange = stage.fragment.exchange
        if exchange is None or type(exchange) is not OrderedPartitionExchange:
            return None
        samples = [self._fetch(job, -1) for job in self._stages[stage.senders[0]].jobs]
        return choose_boundaries(samples, exchange.order, stage.fragment.receivers)

    def _fetch(self, job: Job, output: int) -> Block:
        while (block := self._dispatcher.fetch(job, output)) is None:
            self._work()
        return block

    def _work(self) -> None:
        if job := self._dispatcher.wait():
            if self._count_as_finished(job) or not self._dispatcher.is_busy:
                self.start_ready_stages()

    def _count_as_finished(self, job: Job) -> bool:
        """Returns whether its whole stage is."""
        stage = self._stages[job.task.fragment.id]
        finished = sum(each.profile is not None for each in stage.jobs)
        if progress := self._profile.progress.get(stage.fragment.id):
            progress.finished = finished
        stage.finished = finished == len(stage.jobs)
        if stage.is_idle:
            self._free_inputs_of(stage)
        return stage.finished

    def _free_inputs_of(self, stage: Stage) -> None:
        for id in stage.needs:
            if all(reader.is_idle for reader in self._stages if id in reader.needs):
                for job in self._stages[id].jobs:
                    job.outputs = job.outputs if job.pinned else None

    def _is_streamed(self, stage: Stage) -> bool:
        """Whether fragment 0 alone reads the stage, and once."""
        id = stage.fragment.id
        ports = [port for each in self._stages for port in each.ports if port.fragment == id]
        return ports == [Port(id)] and self._stages[0].senders.count(id) == 1
