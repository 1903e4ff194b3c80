"""The fragments as cards, with an arrow for each exchange. Rows flow from right to left."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from engine.plan.explain import operator_name
from engine.plan.fragment import Fragment, Step
from engine.plan.measures import amount, duration, measures, rows_of, seconds_in, size, tasks_of
from engine.viewer.markup import clipped, colour_of, counted, section, tag
from engine.viewer.subject import Subject

_WIDTH, _HEADER, _INDENT = 272, 30, 14
_ROW, _ROW_WITH_GIST = 23, 38
_GAP_X, _GAP_Y = 64, 18
_LETTER = 6.9
_DEEPEST_INDENT = 5
# A deeper plan goes on in another band of columns, below.
_COLUMNS, _BAND_GAP, _STUB = 6, 44, 46
_LEAST_ZOOM, _MOST_ZOOM = 0.6, 1.45
# An estimate that is off by this factor is marked.
_MISESTIMATE = 10


@dataclass
class _Row:
    step: Step
    gist: str
    indent: int
    top: int
    consumer: _Row | None

    @property
    def height(self) -> int:
        return _ROW_WITH_GIST if self.gist else _ROW

    @property
    def dot(self) -> tuple[int, int]:
        return 15 + min(self.indent, _DEEPEST_INDENT) * _INDENT, self.top + 12


@dataclass
class _Card:
    fragment: Fragment
    rows: list[_Row]
    x: int = 0
    y: int = 0
    band: int = 0

    @property
    def height(self) -> int:
        return self.rows[-1].top + self.rows[-1].height + 5


def graph(subject: Subject) -> Element:
    cards = {
        fragment.id: _Card(fragment, _rows(subject, fragment)) for fragment in subject.fragments
    }
    _arrange(cards)
    margin = _STUB + 2 if any(card.band for card in cards.values()) else 2
    width = max(card.x for card in cards.values()) + _WIDTH + 2 * margin
    height = max(card.y + card.height for card in cards.values())
    rows = [(card, row) for card in cards.values() for row in card.rows]
    profile = subject.profile
    longest = max(seconds_in(row.step, profile) for _, row in rows) if profile else 0.0
    picture = tag(
        "svg.graph",
        (
            _arrow(
                card,
                row,
                cards[row.step.sender],
                rows_of(row.step, profile) if profile else row.step.estimated_rows,
            )
            for card, row in rows
            if row.step.sender is not None
        ),
        (_draw(subject, card, longest) for card in cards.values()),
        viewBox=f"{-margin} -2 {width} {height + 4}",
        style=f"min-width: {width * _LEAST_ZOOM:.0f}px; max-width: {width * _MOST_ZOOM:.0f}px",
    )
    legend = "Rows flow up and leftwards. A build side is indented. ▽ marks a runtime filter. "
    if profile:
        legend += "Counts are estimated → actual rows. The longer its bar, the more time it took."
    else:
        legend += "Counts are estimated rows."
    return section("Fragments", legend, tag("div.scroll", picture))


def _rows(subject: Subject, fragment: Fragment) -> list[_Row]:
    """The first input goes on in line, below the others, so a chain of joins stays narrow."""
    rows: list[_Row] = []
    top = _HEADER + 4
    pending: list[tuple[Step, int, _Row | None]] = [(fragment.root, 0, None)]
    while pending:
        step, indent, consumer = pending.pop()
        gist = subject.gist(step.node) + " ▽" * bool(step.tests)
        rows.append(row := _Row(step, gist, indent, top, consumer))
        top += row.height
        pending += [(each, indent + bool(n), row) for n, each in enumerate(step.inputs)]
    return rows


def _arrange(cards: dict[int, _Card]) -> None:
    """A card stands to the right of all its receivers, as near the first as there is room."""
    receivers: dict[int, list[tuple[_Card, _Row]]] = defaultdict(list)
    for card in cards.values():
        for row in card.rows:
            if row.step.sender is not None:
                receivers[row.step.sender].append((card, row))
    waiting, depth, band_top = set(cards), 0, 0
    while waiting:
        band, column = divmod(depth, _COLUMNS)
        if band and not column:
            band_top = max(card.y + card.height for card in cards.values()) + _BAND_GAP
        levels = {
            id: min((c.y + row.top for c, row in receivers[id]), default=0)
            for id in waiting
            if all(c.fragment.id not in waiting for c, _ in receivers[id])
        }
        bottom = band_top
        for id in sorted(levels, key=lambda id: (levels[id], id)):
            card = cards[id]
            card.band, card.x = band, column * (_WIDTH + _GAP_X)
            card.y = max(bottom, levels[id] - card.height)
            bottom = card.y + card.height + _GAP_Y
        waiting.difference_update(levels)
        depth += 1


def _arrow(card: _Card, row: _Row, sender: _Card, rows: float) -> Iterator[Element]:
    """Between bands, it is broken into two stubs that each name the other end."""
    x, y = card.x + _WIDTH, card.y + row.dot[1]
    start_x, start_y = sender.x, sender.y + _HEADER // 2
    colour, bend = colour_of(sender.fragment.id), (x + start_x) / 2 + 4
    path = f"M{start_x} {start_y} C{bend} {start_y} {bend} {y} {x + 10} {y}"
    if sender.band != card.band:
        path = f"M{start_x} {start_y} h-16 M{x + 22} {y} h-12"
        yield _stub(x + _STUB - 12, y, sender.fragment.id)
        yield _stub(start_x - _STUB + 18, start_y, card.fragment.id)
    yield tag("path.flow", d=path, stroke=colour, stroke_width=1.5 + math.log10(rows + 1) * 0.8)
    yield tag("path", d=f"M{x} {y} l12 -7 v14 z", fill=colour)


def _stub(x: int, y: int, fragment: int) -> Element:
    disc = tag("circle", cx=x, cy=y, r=12, fill=colour_of(fragment))
    return tag("g", disc, tag("text.task", f"{fragment:02}", x=x, y=y + 4))


def _draw(subject: Subject, card: _Card, longest: float) -> Element:
    fragment = card.fragment
    facts = ["driver" if fragment.id == 0 else counted(fragment.width, "task")]
    if subject.profile and fragment.id and (tasks := tasks_of(fragment.id, subject.profile)):
        sent = size(sum(sum(task.bytes_sent) for task in tasks))
        facts = [counted(len(tasks), "task"), sent]
    header = f"M0 {_HEADER} V8 q0 -8 8 -8 H{_WIDTH - 8} q8 0 8 8 V{_HEADER} z"
    return tag(
        "g",
        tag("rect.card", width=_WIDTH, height=card.height, rx=8),
        tag("path", d=header, fill=colour_of(fragment.id)),
        tag("text.heading", f"Fragment {fragment.id:02}", x=12, y=20),
        tag("text.facts", " · ".join(facts), x=_WIDTH - 10, y=20),
        (_shading(subject, row, longest) for row in card.rows),
        (_rail(row.consumer, row) for row in card.rows if row.consumer),
        (tag("g", _operator(subject, row)) for row in card.rows),
        transform=f"translate({card.x} {card.y})",
    )


def _shading(subject: Subject, row: _Row, longest: float) -> Element | None:
    box = {"x": 1, "y": row.top + 1, "height": row.height - 2}
    if row.step.label == subject.blamed:
        return tag("rect.blamed", width=_WIDTH - 2, **box)
    if not subject.profile or not longest:
        return None
    share = seconds_in(row.step, subject.profile) / longest
    return tag("rect.heat", width=round((_WIDTH - 2) * share, 1), **box)


def _rail(consumer: _Row, row: _Row) -> Element:
    (x, y), (to_x, to_y) = consumer.dot, row.dot
    return tag("path.rail", d=f"M{x} {y} V{to_y} H{to_x}")


def _operator(subject: Subject, row: _Row) -> Iterator[Element]:
    step, (x, y) = row.step, row.dot
    facts, count, style = [], amount(step.estimated_rows), ""
    if profile := subject.profile:
        facts = [f"{name}: {value}" for name, value in measures(step, profile).items()]
        actual = rows_of(step, profile)
        low, high = sorted((actual + 1, step.estimated_rows + 1))
        # Estimates take no account of runtime filters.
        is_off = high > _MISESTIMATE * low and not any(each.tests for each in step.walk())
        count, style = f"{count} → {amount(actual)}", "off" * is_off
    text = subject.printer.step(step, subject.fragments)
    yield tag("title", "\n".join((f"{step.label} {text}", *facts)))
    fill = None if step.sender is None else f"fill: {colour_of(step.sender)}"
    yield tag("circle.dot", cx=x, cy=y, r=4.5 if fill else 3.5, style=fill)
    yield tag("text.name", operator_name(step.node).removesuffix("Exchange"), x=x + 11, y=y + 5)
    yield tag(f"text.count.{style}", count, x=_WIDTH - 10, y=y + 5)
    if row.gist:
        time = duration(seconds_in(step, profile)) if profile else ""
        room = int((_WIDTH - x - 24) / _LETTER) - len(time)
        yield tag("text.gist", clipped(row.gist, room), x=x + 11, y=y + 20)
        yield tag("text.time", time, x=_WIDTH - 10, y=y + 20)
