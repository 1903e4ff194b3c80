"""`tephra demo`: three ways to move rows or, on several nodes, a cluster's story."""

import importlib
import textwrap
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import pyarrow as pa
from rich.console import Console, RenderableType
from rich.live import Live

import engine
from engine.cli import tpch
from engine.cli.cluster_view import cluster_view
from engine.cli.demo_scenes import PLANS, STORY, Scene, Take
from engine.cli.render import print_table
from engine.exec.on_ray.faults import kill_node
from engine.plan import measures
from engine.plan.profile import QueryProfile
from engine.validate.compare import difference
from engine.viewer.page import page_of
from engine.viewer.subject import Subject

SCALE = 0.2
PARTS = 8
_READING_SECONDS = 3
_GLANCE_SECONDS = 0.001


def run(data: Path | None, workers: int | None, nodes: int | None = None) -> None:
    console = Console(highlight=False, markup=False)
    data = data or platformdirs.user_cache_path("tephra") / "demo"
    workers = max(nodes or 1, 2) if workers is None else workers
    with engine.connect(workers=workers, nodes=nodes) as con:
        story = _Story(con, console) if nodes and nodes > 1 else None
        with console.status("generating TPC-H data"):
            tpch.generate(data, SCALE, PARTS)
        con.register_dir(data)
        with console.status(f"starting {workers} workers"):
            con.sql("SELECT max(l_tax) FROM lineitem").to_arrow()
        if story:
            story.tell(data.with_name(f"{data.name}-profile.html"))
        else:
            _show_plans(con, console)


def _show_plans(con: engine.Connection, console: Console) -> None:
    for scene in PLANS:
        _introduce(scene, console)
        console.print(con.explain(scene.sql), soft_wrap=True)
        started = time.perf_counter()
        rows = con.sql(scene.sql).to_arrow()
        seconds = time.perf_counter() - started
        print_table(rows)
        console.print(f"in {seconds:.3f} s")


def _introduce(scene: Scene, console: Console) -> None:
    console.print(f"\n{scene.title}", style="bold")
    console.print(textwrap.dedent(scene.sql), style="cyan", soft_wrap=True)


class _Story:
    def __init__(self, con: engine.Connection, console: Console) -> None:
        self._con, self._console = con, console
        self._dead: set[int] = set()
        try:
            self._oracles = importlib.import_module("engine.validate.oracle")
        except ModuleNotFoundError:
            raise engine.Error(
                "the demo checks its answers with DuckDB", hint="pip install duckdb"
            ) from None

    def tell(self, page: Path) -> None:
        oracle = self._oracles.Oracle(self._con.session.catalog)
        for scene in STORY:
            _introduce(scene, self._console)
            expected = oracle.answer(scene.sql)
            # The first run reads the files, which would hide what the takes differ in.
            self._con.sql(scene.sql).to_arrow()
            for take in scene.takes:
                self._pause()
                subject = self._play(scene, take, expected)
            print_table(expected)
            self._pause()
        page_of(subject).save(page)
        self._console.print(
            f"\nThe last query's profile: {page.resolve().as_uri()}", soft_wrap=True
        )

    def _play(self, scene: Scene, take: Take, expected: pa.Table) -> Subject:
        session, console = self._con.session, self._console
        console.print(take.caption, style="bold yellow")
        usual = session.settings
        for setting in take.settings:
            self._con.sql(f"SET {setting}")
        optimized = session.optimize(session.bind(scene.sql))
        result, pool = session.execute(optimized.fragments), session.cluster.pool()
        session.settings = usual

        def view() -> RenderableType:
            return cluster_view(pool, optimized.fragments, result.profile, self._dead)

        live = Live(console=console, get_renderable=view, refresh_per_second=20)
        with live, ThreadPoolExecutor(1) as thread:
            answer = thread.submit(result.to_arrow)
            if take.kills_node:
                self._kill_a_node(lambda: result.profile, answer.done)
            rows = answer.result()
        if fault := difference(expected, rows, ordered=True):
            raise engine.Error(f"the answer is not DuckDB's: {fault}")
        console.print(f"\n{_summary(result.profile)}; the answer equals DuckDB's\n", style="green")
        return Subject(scene.sql, optimized, *optimized.best, optimized.fragments, result.profile)

    def _kill_a_node(self, profile: Callable[[], QueryProfile], ended: Callable[[], bool]) -> None:
        """Once the last worker's node holds blocks that others still need."""
        pool = self._con.session.cluster.pool()
        node = pool.nodes[-1]
        while not ended() and not any(
            task.node == node and sum(task.rows_sent) > 10_000 for task in profile().tasks
        ):
            time.sleep(_GLANCE_SECONDS)
        kill_node(pool, pool.size - 1)
        self._dead.add(node)

    def _pause(self) -> None:
        if self._console.is_terminal:
            time.sleep(_READING_SECONDS)


def _summary(profile: QueryProfile) -> str:
    largest = max(task.rows_received for task in profile.tasks)
    return (
        f"{measures.duration(measures.elapsed(profile))}, "
        f"{measures.size(measures.bytes_exchanged(profile))} exchanged, "
        f"at most {measures.amount(largest)} rows to a task"
    )
