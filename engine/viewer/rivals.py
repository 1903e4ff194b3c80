"""The plans that a validation ran, side by side."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from engine.viewer.markup import bar, section, tag


class Rival(NamedTuple):
    cells: Sequence[str]
    """Its id, strategy, cost, time, bytes exchanged and verdict."""
    cost: float
    seconds: float | None
    verdict: str
    text: str


class Rivals(NamedTuple):
    headings: Sequence[str]
    plans: Sequence[Rival]
    summary: Sequence[str]
    findings: Sequence[str]
    shown: int
    """The id of the plan that the rest of the page is about."""


def comparison(rivals: Rivals) -> Element:
    timed = [plan for plan in rivals.plans if plan.seconds]
    costliest = max((plan.cost for plan in timed), default=1.0)
    slowest = max((plan.seconds or 0.0 for plan in timed), default=1.0)
    rows = []
    for plan in rivals.plans:
        id, strategy, cost, time, sent, verdict = plan.cells
        cells = (
            tag("td.number", id),
            tag("td", tag("details", tag("summary", strategy), tag("pre", plan.text))),
            bar(plan.cost / costliest, cost),
            bar((plan.seconds or 0.0) / slowest, time),
            tag("td.number", sent),
            tag("td", tag(f"span.verdict.{plan.verdict}", verdict)),
        )
        rows.append(tag("tr", cells))
    styles = ("th.number", "th", "th.number", "th.number", "th.number", "th")
    table = tag("table.list", tag("tr", map(tag, styles, rivals.headings, strict=True)), rows)
    findings = tag("pre.findings", "\n".join(rivals.findings)) if rivals.findings else None
    legend = " ".join((*rivals.summary, f"The rest of this page shows plan {rivals.shown}."))
    return section("Validation", legend, findings, tag("div.scroll.tall", table))
