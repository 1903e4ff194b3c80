"""Run the plans that the optimizer could have chosen, and compare each with the oracle."""

import contextlib
import functools
import importlib
import importlib.util
import itertools
import math
from typing import TYPE_CHECKING

from engine.errors import Error, SettingError
from engine.optimizer.phases import Optimized
from engine.session import Session
from engine.sql.statement import Parameters
from engine.validate.blame import Blamer
from engine.validate.compare import Mismatch
from engine.validate.field import Field
from engine.validate.leeway import Leeway
from engine.validate.reference import Reference, UndecidedError
from engine.validate.report import PlanReport, Report, Verdict
from engine.validate.strategy import Strategies
from engine.validate.trial import Candidate, Trial, Trials

if TYPE_CHECKING:
    from engine.validate.oracle import Oracle

# A plan is not even started if its estimate is this many times the time budget, and the chosen's.
_HOPELESS = 20
# How many more plans to try for one that agrees, when a wrong one has none to be compared with.
_SPARE_PLANS = 12
# Finding a plan by its id takes listing all before it.
_MOST_PLANS = 100_000


def validate(
    session: Session,
    sql: str,
    parameters: Parameters = (),
    *,
    max_plans: int = 50,
    seed: int = 0,
    time_budget: float = 10.0,
    plan: int | None = None,
) -> Report:
    """Run up to `max_plans` plans, each for at most `time_budget` seconds, or only the `plan` with
    that id. An id means the same plan as long as the query, data, settings and `seed` do."""
    _check_options(max_plans, seed, time_budget, plan)
    query = session.bind(sql, parameters)
    with contextlib.closing(_oracle(session)) as oracle:
        reference, field = Reference(oracle, sql, query, parameters), Field(session, query, seed)
        judge = _Judge(Trials(session, time_budget), reference, field)
        strategies, reports = Strategies(), []
        for id, candidate in enumerate(
            itertools.islice(field, max_plans if plan is None else plan + 1)
        ):
            strategy = strategies.of(candidate.alternative.plan)
            if plan in (None, id):
                reports.append(judge.report(id, strategy, candidate))
        if not reports:
            raise SettingError(f"there is no plan {plan}: the last is {field.count - 1}")
        judge.assign_blame(reports)
    return Report(sql, reports, field.count, seed)


class _Judge:
    def __init__(self, trials: Trials, reference: Reference, field: Field) -> None:
        self._trials, self._reference, self._field = trials, reference, field
        self._leeway = Leeway(trials, field.query)
        self._warmed: set[bool] = set()

    def report(self, id: int, strategy: str, candidate: Candidate) -> PlanReport:
        trial = self._run(candidate)
        verdict, detail = self._verdict(trial)
        seconds = None if trial.rows is None else trial.seconds
        reason, found = (None, detail) if isinstance(detail, Mismatch) else (detail, None)
        return PlanReport(id, strategy, verdict, seconds, candidate, trial.profile, reason, found)

    def assign_blame(self, reports: list[PlanReport]) -> None:
        known = [report.candidate for report in reports if report.ok]
        searched: list[Optimized] = []
        for report in reports:
            if not report.mismatch:
                continue
            wrong, kin = self._field.kin_of(report.candidate)
            right = [candidate for candidate in known if candidate.search is wrong.search]
            if not right and not any(search is wrong.search for search in searched):
                spare = itertools.islice(kin, _SPARE_PLANS)
                right = [c for c in spare if self._verdict(self._run(c))[0] is Verdict.AGREES]
                known += right
                searched.append(wrong.search)
            if right or report.verdict is Verdict.FAILED:
                blamer = Blamer(self._trials, right, self._leeway.tolerance)
                report.blame = blamer.blame(wrong, report.mismatch)

    def _run(self, candidate: Candidate) -> Trial:
        bearable = max(self._trials.time_budget, self._field.chosen.alternative.cost)
        if candidate.alternative.cost > _HOPELESS * bearable:
            return Trial(0.0, given_up="its estimate is far beyond the time budget")
        # The first run in the driver, and the first on the workers, pay for cold starts.
        if (is_distributed := len(candidate.fragments) > 1) not in self._warmed:
            self._warmed.add(is_distributed)
            self._trials.run(candidate.fragments)
        return self._trials.run(candidate.fragments)

    def _verdict(self, trial: Trial) -> tuple[Verdict, Mismatch | str | None]:
        if trial.error:
            return Verdict.FAILED, Mismatch(trial.error)
        if trial.rows is None:
            return Verdict.SKIPPED, trial.given_up
        try:
            found = self._reference.mismatch(trial.rows)
            if found and self._leeway.tolerance.absolute:
                found = self._reference.mismatch(trial.rows, self._leeway.tolerance)
        except UndecidedError as error:
            return Verdict.SKIPPED, error.message
        if found:
            reason = self._open_choice
            return (Verdict.NON_DETERMINISTIC, reason) if reason else (Verdict.MISMATCH, found)
        if trial.seconds > self._trials.time_budget:
            return Verdict.SKIPPED, self._trials.over_budget
        return Verdict.AGREES, None

    @functools.cached_property
    def _open_choice(self) -> str | None:
        return self._leeway.open_choice or self._reference.doubt(self._leeway.tolerance)


def _oracle(session: Session) -> Oracle:
    if importlib.util.find_spec("duckdb") is None:
        raise Error(
            "validation compares with DuckDB, which is not installed",
            hint='install the extra: pip install ".[validate]" in a clone of Tephra',
        )
    oracle: Oracle = importlib.import_module("engine.validate.oracle").Oracle(session.catalog)
    return oracle


def _check_options(max_plans: int, seed: int, time_budget: float, plan: int | None) -> None:
    for name, value, least in (
        ("max_plans", max_plans, 1),
        ("seed", seed, 0),
        ("plan", plan or 0, 0),
    ):
        if not isinstance(value, int) or value < least:
            raise SettingError(f"{name} must be a whole number, at least {least}, not {value!r}")
    if max(max_plans, plan or 0) > _MOST_PLANS:
        raise SettingError(f"max_plans and plan may be at most {_MOST_PLANS}")
    if not isinstance(time_budget, int | float) or not 0 < time_budget < math.inf:
        raise SettingError(f"time_budget must be a positive number of seconds, not {time_budget!r}")
