"""A picture of a running query for the terminal: its nodes, its fragments, the bytes they send."""

from collections import Counter

from rich import box
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from engine.exec.pool import Pool
from engine.plan.explain import operator_name
from engine.plan.fragment import Fragment
from engine.plan.measures import amount, size
from engine.plan.profile import QueryProfile

_EVENTS_SHOWN = 6
_EVENT_STYLES = {"adaptive": "magenta", "retry": "red", "straggler": "yellow"}


def cluster_view(
    pool: Pool, fragments: list[Fragment], profile: QueryProfile, dead: set[int]
) -> RenderableType:
    """`dead` are the nodes that are known to be gone."""
    nodes = [_node(node, pool, profile, node in dead) for node in sorted({*pool.nodes, *dead})]
    events = [
        Text(f"{event.label} {event.kind}: {event.text}", _EVENT_STYLES[event.kind])
        for event in profile.events[-_EVENTS_SHOWN:]
    ]
    return Group(Columns(nodes), _fragments(fragments, profile), *events)


def _node(node: int, pool: Pool, profile: QueryProfile, is_dead: bool) -> Panel:
    tasks = [task for task in profile.tasks if task.worker is not None and task.node == node]
    done = Counter(task.worker for task in tasks)
    running = {worker: id for id, each in profile.progress.items() for worker in each.running}
    lines = [Text("killed", "bold red")] if is_dead else []
    for worker in (w for w, home in enumerate(pool.nodes) if home == node and not is_dead):
        state, style = (
            (f"runs {running[worker]:02}", "green") if worker in running else ("idle", "")
        )
        if pool.pids[worker] is None:
            state, style = "starting", "yellow"
        lines.append(
            Text.assemble(f"worker {worker} ", (f"{state:8}", style), f" {done[worker]:2}✓")
        )
    lines.append(Text(f"sent {size(sum(sum(task.bytes_sent) for task in tasks))}", "dim"))
    border = "red" if is_dead else "cyan"
    return Panel(Group(*lines), title=f"node {node}", border_style=border, width=25)


def _fragments(fragments: list[Fragment], profile: QueryProfile) -> Table:
    table = Table("fragment", "sends by", "tasks", "", "rows", "bytes", box=box.SIMPLE_HEAD)
    for column in table.columns[3:]:
        column.justify = "right"
    for fragment in reversed(fragments):
        progress = profile.progress.get(fragment.id)
        if fragment.exchange is None or progress is None:
            continue
        tasks = [task for task in profile.tasks if task.fragment == fragment.id]
        table.add_row(
            f"{fragment.id:02} {operator_name(fragment.root.node)}",
            operator_name(fragment.exchange).removesuffix("Exchange"),
            ProgressBar(progress.tasks, progress.finished, width=12),
            f"{progress.finished}/{progress.tasks}",
            amount(sum(sum(task.rows_sent) for task in tasks)),
            size(sum(sum(task.bytes_sent) for task in tasks)),
        )
    return table
