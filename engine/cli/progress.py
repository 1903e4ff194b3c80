"""A bar for each fragment, on stderr, while a long query runs."""

import contextlib
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Mapping

from engine.connection import Connection
from engine.plan.profile import Progress

_QUIET_SECONDS = 0.7
_REFRESH_SECONDS = 0.1
_BAR_WIDTH = 30
_MOST_BARS = 8


@contextlib.contextmanager
def progress(con: Connection, started: float) -> Iterator[None]:
    """Draws while the body runs, and leaves nothing behind."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(con, started, done), daemon=True)
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()


def lines(fragments: Mapping[int, Progress], seconds: float) -> list[str]:
    """Rows flow from higher numbers to lower. Fragment 00 only gathers them."""
    working = sorted(((id, each) for id, each in fragments.items() if id), reverse=True)
    if working and not any(each.running or each.finished for _, each in working):
        return [f"{seconds:.1f} s, waiting for workers; Ctrl-C cancels"]
    finished = sum(each.finished == each.tasks for _, each in working)
    if len(working) > _MOST_BARS:
        working.sort(key=lambda item: (not item[1].running, item[1].finished == item[1].tasks))
    bars = [_bar(id, each) for id, each in sorted(working[:_MOST_BARS], reverse=True)]
    count = f", {finished} of {len(working)} fragments done" if working else ""
    return [*bars, f"{seconds:.1f} s{count}; Ctrl-C cancels"]


def _bar(fragment: int, state: Progress) -> str:
    filled = _BAR_WIDTH * state.finished // max(state.tasks, 1)
    running = f", {len(state.running)} running" if state.running else ""
    bar = "█" * filled + "░" * (_BAR_WIDTH - filled)
    return f"fragment {fragment:02} {bar} {state.finished}/{state.tasks} tasks{running}"


def _paint(con: Connection, started: float, done: threading.Event) -> None:
    cluster, painted = con.session.cluster, False
    while not done.wait(_REFRESH_SECONDS):
        if (seconds := time.perf_counter() - started) >= _QUIET_SECONDS:
            fragments = dict(cluster.latest.progress) if cluster.latest else {}
            _draw(lines(fragments, seconds))
            painted = True
    if painted:
        _draw([])


def _draw(shown: list[str]) -> None:
    """The cursor rests at the top left of the bars, so a warning that comes replaces them."""
    width = shutil.get_terminal_size().columns - 1
    text = "".join(f"{line[:width]}\x1b[K\n" for line in shown)
    sys.stderr.write(f"\r{text}\x1b[J" + "\x1b[A" * len(shown))
    sys.stderr.flush()
