"""What a validation found."""

import dataclasses
import enum
import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from engine.display.escapes import visible_lines
from engine.plan.measures import bytes_exchanged, duration, size
from engine.plan.profile import QueryProfile
from engine.validate.blame import Blame
from engine.validate.compare import Mismatch
from engine.validate.trial import Candidate
from engine.viewer.page import Page, page_of
from engine.viewer.rivals import Rival, Rivals
from engine.viewer.subject import Subject

HEADINGS = ("plan", "strategy", "est. cost", "time", "exchanged", "verdict")

_EXACT_COUNTS = 10**9


class Verdict(enum.StrEnum):
    AGREES = "agrees"
    MISMATCH = "MISMATCH"
    FAILED = "FAILED"
    """It raised an error, or broke the promise of a trait."""
    SKIPPED = "skipped"
    NON_DETERMINISTIC = "non-deterministic"
    """Its rows differ from the oracle's, and the query has more than one right answer."""

    @property
    def is_wrong(self) -> bool:
        return self in (Verdict.MISMATCH, Verdict.FAILED)


@dataclass
class PlanReport:
    id: int
    """0 is the plan that the optimizer chooses."""
    strategy: str
    verdict: Verdict
    seconds: float | None
    """None if it gave no rows."""
    candidate: Candidate = field(repr=False)
    profile: QueryProfile = field(repr=False)
    reason: str | None = None
    """Why it was skipped, or why the query is non-deterministic."""
    mismatch: Mismatch | None = None
    blame: Blame | None = None

    @property
    def ok(self) -> bool:
        """Whether it ran, and agreed with the oracle."""
        return self.verdict is Verdict.AGREES

    @property
    def text(self) -> str:
        """The plan, as EXPLAIN prints it."""
        return self.candidate.text

    @property
    def cost(self) -> float:
        """The optimizer's estimate, in seconds."""
        return self.candidate.alternative.cost

    @property
    def bytes_exchanged(self) -> int:
        return bytes_exchanged(self.profile)

    @property
    def cells(self) -> tuple[str, ...]:
        """Its row of the table, under `HEADINGS`."""
        time, sent = "", ""
        if self.seconds is not None:
            time, sent = duration(self.seconds), size(self.bytes_exchanged)
        name = str(self.id or "0 (chosen)")
        return name, self.strategy, duration(self.cost), time, sent, self.verdict.value

    def findings(self) -> Iterator[str]:
        if self.mismatch:
            yield f"Plan {self.id}: {self.mismatch.summary}"
            yield from _samples(self.mismatch)
        if blame := self.blame:
            yield f"  It goes wrong at {blame.label} {blame.operator}"
            chain = f" ({', then '.join(blame.derivation)})" * (len(blame.derivation) > 1)
            yield f"  Made by the rule {blame.rule}{chain}"
            if blame.unchecked_rules:
                yield f"  (unchecked below it: {', '.join(blame.unchecked_rules)})"
            if blame.mismatch != self.mismatch:
                yield f"  There: {blame.mismatch.summary}"
                yield from _samples(blame.mismatch)

    def to_dict(self) -> dict[str, Any]:
        plain = ("id", "ok", "strategy", "cost", "seconds", "bytes_exchanged", "reason", "text")
        found = {"mismatch": self.mismatch, "blame": self.blame}
        return {
            **{name: getattr(self, name) for name in plain},
            "verdict": self.verdict.lower(),
            **{name: each and dataclasses.asdict(each) for name, each in found.items()},
        }


@dataclass(repr=False)
class Report:
    sql: str
    plans: list[PlanReport]
    total: int
    """How many plans there are, run or not."""
    seed: int

    @functools.cached_property
    def verdict(self) -> Verdict:
        """The gravest of the plans' verdicts; `SKIPPED` only if all were."""
        found = {plan.verdict for plan in self.plans}
        order = (Verdict.MISMATCH, Verdict.FAILED, Verdict.NON_DETERMINISTIC, Verdict.AGREES)
        return next((verdict for verdict in order if verdict in found), Verdict.SKIPPED)

    @property
    def ok(self) -> bool:
        """Whether some plan ran, and none was wrong."""
        return not self.verdict.is_wrong and self.verdict is not Verdict.SKIPPED

    @property
    def fastest(self) -> PlanReport | None:
        right = (plan for plan in self.plans if plan.ok)
        return min(right, key=lambda plan: plan.seconds or 0.0, default=None)

    @property
    def slowdown(self) -> float | None:
        """The chosen plan's time over the fastest plan's."""
        chosen, fastest = self.plans[0], self.fastest
        if chosen.id or not (chosen.ok and chosen.seconds and fastest and fastest.seconds):
            return None
        return chosen.seconds / fastest.seconds

    def summary(self) -> Iterator[str]:
        total = f"{self.total:,}" if self.total < _EXACT_COUNTS else f"{Decimal(self.total):.1e}"
        tally = Counter(plan.verdict for plan in self.plans)
        words = {Verdict.AGREES: "agreed with DuckDB", Verdict.MISMATCH: "MISMATCHED"}
        counts = (f"{tally[each]} {words.get(each, each)}" for each in Verdict if tally[each])
        yield f"{len(self.plans)} of {total} plans: {', '.join(counts)}."
        if self.slowdown and self.fastest and len(self.plans) > 1:
            rival = f"took {self.slowdown:.2f} times as long as the fastest, plan {self.fastest.id}"
            yield f"The chosen plan {rival if self.fastest.id else 'was the fastest'}."

    def findings(self) -> Iterator[str]:
        """What is wrong with each plan. Plans with the same story share a line."""
        stories: dict[str, list[str]] = {}
        blamed: set[str] = set()
        for plan in self.plans:
            story = plan.reason and f"{plan.verdict}: {plan.reason}"
            if plan.blame and plan.blame.rule in blamed:
                story = f"also wrong at an operator made by {plan.blame.rule}"
            blamed.update([plan.blame.rule] if plan.blame else [])
            if story:
                stories.setdefault(story, []).append(str(plan.id))
            else:
                yield from plan.findings()
        for story, ids in stories.items():
            yield f"Plan{'s' * (len(ids) > 1)} {', '.join(ids)}: {story}"
        if any(plan.verdict is Verdict.MISMATCH and not plan.blame for plan in self.plans):
            yield "No plan agrees, so look at what they share: the files, a function or a rewrite."

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("sql", "ok", "total", "seed", "slowdown")},
            "verdict": self.verdict.lower(),
            "plans": [plan.to_dict() for plan in self.plans],
        }

    def page(self) -> Page:
        """The table, with the graph and profile of the first wrong plan, or else of the first."""
        shown = next((plan for plan in self.plans if plan.verdict.is_wrong), self.plans[0])
        candidate = shown.candidate
        subject = Subject(
            self.sql,
            candidate.search,
            candidate.alternative.plan,
            candidate.alternative.members,
            candidate.fragments,
            shown.profile if shown.profile.tasks else None,
            shown.blame.label if shown.blame else None,
        )
        rows = [Rival(p.cells, p.cost, p.seconds, p.verdict.lower(), p.text) for p in self.plans]
        rivals = Rivals(HEADINGS, rows, list(self.summary()), list(self.findings()), shown.id)
        return page_of(subject, rivals)

    def __repr__(self) -> str:
        rows = [HEADINGS, *(plan.cells for plan in self.plans)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [f"{align}{width}" for align, width in zip("<<>>><", widths, strict=True)]
        table = ("  ".join(map(format, row, formats, strict=True)).rstrip() for row in rows)
        return visible_lines("\n".join((*table, "", *self.findings(), *self.summary())))

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


def _samples(mismatch: Mismatch) -> Iterator[str]:
    yield from (f"    expected {row}" for row in mismatch.expected)
    yield from (f"    got      {row}" for row in mismatch.actual)
