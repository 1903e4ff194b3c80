"""Run one plan of the memo, or a part of one, within a time budget."""

import functools
import time
from dataclasses import dataclass, field

import pyarrow as pa

from engine.errors import CancelledError, Error, OutOfMemoryError
from engine.optimizer.phases import Optimized
from engine.optimizer.volcano.alternatives import Alternative
from engine.plan.explain import explain
from engine.plan.fragment import Fragment
from engine.plan.measures import duration
from engine.plan.profile import QueryProfile
from engine.session import Session
from engine.settings.checks import CHECK_TRAITS
from engine.settings.definition import Settings
from engine.settings.execution import ADAPTIVE, TIMEOUT


@dataclass(frozen=True)
class Candidate:
    """A complete plan, and the search that found it."""

    search: Optimized
    alternative: Alternative

    @functools.cached_property
    def fragments(self) -> list[Fragment]:
        return self.search.fragments_of(self.alternative.plan, self.alternative.members)

    @functools.cached_property
    def text(self) -> str:
        return explain(self.fragments)


@dataclass(frozen=True)
class Trial:
    """A run ends with rows, with an error, or is given up for want of time or memory."""

    seconds: float
    rows: pa.Table | None = None
    error: str | None = None
    given_up: str | None = None
    profile: QueryProfile = field(default_factory=QueryProfile)


class Trials:
    """Plans run exactly as planned, with their traits checked."""

    def __init__(self, session: Session, time_budget: float) -> None:
        self.session, self.time_budget = session, time_budget
        self.over_budget = f"it takes longer than the budget of {duration(time_budget)}"
        checked = {CHECK_TRAITS.name: True, ADAPTIVE.name: False, TIMEOUT.name: time_budget}
        self._settings = Settings({**session.settings.changed, **checked})

    def run(self, fragments: list[Fragment]) -> Trial:
        started = time.perf_counter()
        try:
            result = self.session.execute(fragments, self._settings)
            rows = result.to_arrow()
        except CancelledError:
            if (seconds := time.perf_counter() - started) < self.time_budget:
                raise
            return Trial(seconds, given_up=self.over_budget)
        except OutOfMemoryError as error:
            return Trial(time.perf_counter() - started, given_up=error.message)
        except Exception as error:
            # A faulty rule can make an operator fail in any way, and that is a finding.
            self.session.refuse_if_closed()
            text = error.message if isinstance(error, Error) else repr(error)
            return Trial(time.perf_counter() - started, error=text)
        return Trial(time.perf_counter() - started, rows, profile=result.profile)
