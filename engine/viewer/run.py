"""What happened at run time: when each task ran, and what it sent to whom."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from engine.plan.explain import operator_name, outline
from engine.plan.measures import (
    amount,
    duration,
    elapsed,
    measures,
    seconds_in,
    size,
    skew,
    tasks_of,
)
from engine.plan.physical import BroadcastExchange
from engine.plan.profile import QueryProfile, TaskProfile
from engine.viewer.markup import bar, clipped, colour_of, counted, section, tag
from engine.viewer.subject import Subject

_WIDTH, _MARGIN, _LANE, _AXIS = 1400, 96, 32, 24
_MOST_TICKS = 10
# A matrix with more senders or receivers than this shows colours alone.
_LABELLED_CELLS = 8
_OWN_COLUMNS = ("estimated rows", "actual rows", "time")


def timeline(profile: QueryProfile) -> Element:
    origin, span = min(task.started for task in profile.tasks), max(elapsed(profile), 1e-6)
    scale = (_WIDTH - _MARGIN - 30) / span
    lanes = list(_lanes(profile.tasks))
    height = _AXIS + _LANE * len(lanes)
    picture = tag("svg.timeline", viewBox=f"0 0 {_WIDTH} {height}")
    for tick in _ticks(span):
        x = _MARGIN + tick * scale
        picture.append(tag("path.grid", d=f"M{x:.1f} {_AXIS - 6} V{height}"))
        picture.append(tag("text.tick", duration(tick).replace(".0 ", " "), x=x, y=12))
    for number, (name, tasks) in enumerate(lanes):
        y = _AXIS + number * _LANE
        picture.append(tag("text.lane", name, x=0, y=y + 19))
        for task in tasks:
            x, seconds = _MARGIN + (task.started - origin) * scale, task.finished - task.started
            width = max(seconds * scale - 1, 1.5)
            title = f"Fragment {task.fragment:02}, task {task.partition}: {duration(seconds)}"
            box = tag(
                "rect", x=x, y=y, width=width, height=_LANE - 5, rx=3, fill=colour_of(task.fragment)
            )
            label = tag("text.task", f"{task.fragment:02}", x=x + width / 2, y=y + 18.5)
            picture.append(tag("g", tag("title", title), box, label if width > 20 else None))
    events = (tag("li", tag("b", f"{e.label} {e.kind}: "), e.text) for e in profile.events)
    legend = "Each bar is a task, with the number and colour of its fragment."
    if any(task.fragment not in profile.progress for task in profile.tasks):
        legend += " A number that no card has is a stage that was added at run time."
    return section("Timeline", legend, picture, tag("ul.events", events))


def exchanges(subject: Subject, profile: QueryProfile) -> Element | None:
    figures = []
    for fragment in subject.fragments:
        if fragment.exchange and (senders := tasks_of(fragment.id, profile)):
            sent = sum(sum(task.bytes_sent) for task in senders)
            # A broadcast records one block, which every receiver reads.
            copies = fragment.receivers if isinstance(fragment.exchange, BroadcastExchange) else 1
            name = operator_name(fragment.exchange).removesuffix("Exchange")
            badge = tag(
                "span.badge", f"{fragment.id:02}", style=f"background: {colour_of(fragment.id)}"
            )
            facts = tag("small", f"{size(sent)} · skew {skew(senders):.2f}")
            figures.append(
                tag(
                    "figure",
                    tag("figcaption", badge, name, facts),
                    _matrix(senders, copies),
                )
            )
    legend = "Rows from each sending task (down) to each receiving task (across). Skew 1 is even."
    return section("Exchanges", legend, tag("div.figures", figures)) if figures else None


def operators(subject: Subject, profile: QueryProfile) -> Element:
    steps = [step for step, _, again in outline(subject.fragments) if not again]
    steps.sort(key=lambda step: -seconds_in(step, profile))
    longest = max(seconds_in(steps[0], profile), 1e-9)
    rows = []
    for step in steps:
        facts = measures(step, profile)
        estimated, actual, time = (facts.pop(name) for name in _OWN_COLUMNS)
        name = tag("b", operator_name(step.node))
        cells = (
            tag("td.code", step.label),
            tag("td", name, " ", tag("span.code", clipped(subject.gist(step.node), 50))),
            (tag("td.number", f"{int(count):,}") for count in (estimated, actual)),
            bar(seconds_in(step, profile) / longest, time),
            tag("td.quiet", ", ".join(f"{name} {value}" for name, value in facts.items())),
        )
        rows.append(tag("tr", cells))
    headings = (tag("th"), tag("th", "operator"), (tag("th.number", n) for n in _OWN_COLUMNS))
    table = tag("table.list", tag("tr", headings, tag("th")), rows)
    legend = f"{counted(len(steps), 'operator')}, the slowest first, each summed over its tasks."
    return section("Operators", legend, tag("div.scroll.tall", table))


def _lanes(tasks: list[TaskProfile]) -> Iterator[tuple[str, list[TaskProfile]]]:
    """A lane for each worker, and more where its tasks overlap."""
    workers: dict[int, list[list[TaskProfile]]] = {}
    for task in sorted(tasks, key=lambda task: task.started):
        lanes = workers.setdefault(-1 if task.worker is None else task.worker, [])
        if free := next((lane for lane in lanes if lane[-1].finished <= task.started), None):
            free.append(task)
        else:
            lanes.append([task])
    for worker, lanes in sorted(workers.items()):
        name = "driver" if worker < 0 else f"worker {worker}"
        yield from ((name * (lane is lanes[0]), lane) for lane in lanes)


def _ticks(span: float) -> list[float]:
    decade = 10 ** math.floor(math.log10(span / _MOST_TICKS))
    step = next(decade * n for n in (1, 2, 5, 10) if span / (decade * n) <= _MOST_TICKS)
    return [step * n for n in range(int(span / step) + 1)]


def _matrix(senders: list[TaskProfile], copies: int) -> Element:
    sent = [task.rows_sent * copies for task in senders]
    most = max((count for counts in sent for count in counts), default=0) or 1
    labelled = max(len(senders), *map(len, sent)) <= _LABELLED_CELLS

    def cell(sender: int, receiver: int, count: int) -> Element:
        title = f"task {sender} to task {receiver}: {counted(count, 'row')}"
        style = f"--share: {count / most:.2f}"
        return tag("td", amount(count) if labelled else None, title=title, style=style)

    rows = (
        tag("tr", (cell(task.partition, *each) for each in enumerate(counts)))
        for task, counts in zip(senders, sent, strict=True)
    )
    return tag("table.matrix" if labelled else "table.matrix.dense", rows)
