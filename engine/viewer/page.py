"""A plan, and what happened when it ran, as one web page that has no script and loads nothing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from engine.errors import StorageError
from engine.plan.explain import explain
from engine.plan.fragment import Fragment
from engine.plan.measures import amount, bytes_exchanged, duration, elapsed, size
from engine.plan.profile import QueryProfile
from engine.session import Session
from engine.sql.statement import Parameters
from engine.viewer.graph import graph
from engine.viewer.markup import clipped, tag
from engine.viewer.rivals import Rivals, comparison
from engine.viewer.run import exchanges, operators, timeline
from engine.viewer.search import MemoView
from engine.viewer.subject import Subject

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Page:
    """A notebook shows it inline."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).write_text(self.html, encoding="utf-8", errors="replace")
        except OSError as error:
            raise StorageError(f"cannot write {path}: {error.strerror}") from None

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 800px; border: 0"
        return _markup(tag("iframe", srcdoc=self.html, sandbox="", style=style))


def plan_page(
    session: Session, sql: str, parameters: Parameters = (), *, analyze: bool = False
) -> Page:
    """The page for a query's chosen plan. `analyze` runs it."""
    optimized = session.optimize(session.bind(sql, parameters))
    profile = profile_of(session, optimized.fragments) if analyze else None
    return page_of(Subject(sql, optimized, *optimized.best, optimized.fragments, profile))


def profile_of(session: Session, fragments: list[Fragment]) -> QueryProfile:
    """Run a plan, and drop its rows."""
    result = session.execute(fragments)
    for _ in result.batches():
        pass
    return result.profile


def page_of(subject: Subject, rivals: Rivals | None = None) -> Page:
    one_line = " ".join(subject.sql.split())
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Tephra: {clipped(one_line, 60)}"),
        tag("style", Path(__file__).with_name("page.css").read_text(encoding="utf-8")),
    )
    tiles = (tag("div.tile", tag("b", value), label) for value, label in _headlines(subject))
    query = tag(
        "details", tag("summary.code", clipped(one_line, 400)), tag("pre", subject.sql.strip())
    )
    header = tag("header", tag("div.top", tag("h1", "Tephra"), tiles), query)
    body = tag("body", header, tag("main", _sections(subject, rivals)))
    return Page(f"<!doctype html>\n{_markup(tag('html', head, body, lang='en'))}\n")


def _headlines(subject: Subject) -> Iterator[tuple[str, str]]:
    if profile := subject.profile:
        yield duration(elapsed(profile)), "run time"
        yield amount(profile.total(subject.fragments[0].root.label).rows), "rows"
        yield size(bytes_exchanged(profile)), "exchanged"
        yield str(len(profile.tasks)), "tasks"
    else:
        yield duration(subject.optimized.root.best_cost), "estimated cost"
    yield str(len(subject.fragments)), "fragments"
    yield f"{len(subject.optimized.search.planner.memo.sets):,}", "sets in the memo"


def _sections(subject: Subject, rivals: Rivals | None) -> Iterator[Element | None]:
    yield comparison(rivals) if rivals else None
    yield graph(subject)
    if profile := subject.profile:
        yield from (timeline(profile), exchanges(subject, profile), operators(subject, profile))
    memo = MemoView(subject)
    yield from (memo.sets(), memo.rules())
    yield tag("section", tag("h2", "The plan as text"), tag("pre", explain(subject.fragments)))


def _markup(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
