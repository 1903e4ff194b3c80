"""Find the operator at which a wrong plan starts to be wrong, and the rule that made it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from engine.optimizer.volcano.memo import RelSet
from engine.plan.explain import Printer, nodes_by_label, outline
from engine.plan.physical import AggPrel, Phase, ScreenPrel, UnionExchange
from engine.plan.rel import Rel
from engine.plan.sharing import SharedScanPrel, WithPrel, work_tables_read
from engine.plan.traits import BROADCAST
from engine.validate.compare import Mismatch, mismatch
from engine.validate.trial import Candidate, Trial, Trials
from engine.validate.values import Tolerance


@dataclass(frozen=True)
class Blame:
    """The lowest operator that fails, or whose rows differ from those in a plan that agrees."""

    label: str
    operator: str
    rule: str
    """The last of `derivation` that no plan that agrees rests on; failing that, the last."""
    derivation: tuple[str, ...]
    """The rules that lead from the query to the operator, in order."""
    mismatch: Mismatch
    unchecked_rules: tuple[str, ...]
    """The rules of operators right below it that no plan that agrees has a counterpart for."""


class _Finding(NamedTuple):
    node: Rel
    mismatch: Mismatch
    unchecked: list[Rel]


class Blamer:
    """Members of one set of the memo must give the same rows. So it runs the part of a wrong plan
    below some operator, and beside it the part of a right plan that fills the same set."""

    def __init__(
        self, trials: Trials, right_plans: Iterable[Candidate], tolerance: Tolerance
    ) -> None:
        self._trials, self._tolerance = trials, tolerance
        self._counterparts: dict[RelSet, tuple[Candidate, Rel]] = {}
        self._trusted_rules: set[str] = set()
        for candidate in right_plans:
            for node in candidate.alternative.members:
                self._trusted_rules.update(_rules_behind(candidate, node))
            for node in filter(_can_be_gathered, candidate.alternative.plan.walk()):
                home = _set_of(candidate, node)
                # A set that a physical rule began, such as each task's best, has no fixed rows.
                if home.original.traits.convention.is_abstract and not _is_partial(node):
                    self._counterparts.setdefault(home, (candidate, node))

    def blame(self, wrong: Candidate, symptom: Mismatch) -> Blame:
        plan = wrong.alternative.plan
        node, found, unchecked = self._descend(wrong, plan, symptom)
        nodes = nodes_by_label(plan, wrong.fragments)
        steps = [step for step, _, _ in outline(wrong.fragments)]
        step = next((step for step in steps if nodes[step.label] == node), steps[0])
        rules = _rules_behind(wrong, node)
        rule = next((each for each in rules if each not in self._trusted_rules), rules[0])
        others = (_rules_behind(wrong, each)[0] for each in unchecked)
        return Blame(
            step.label,
            Printer.of(wrong.fragments).node(step.node),
            rule,
            tuple(reversed(rules)),
            found,
            tuple(each for each in dict.fromkeys(others) if each != rule),
        )

    def _descend(self, wrong: Candidate, node: Rel, symptom: Mismatch) -> _Finding:
        """Follow the difference down from `node`, for as long as an input shows it."""
        unchecked, pending = [], list(node.inputs)
        while pending:
            below = pending.pop()
            trial = self._run(wrong, below) if _can_be_gathered(below) else Trial(0.0)
            if trial.error:
                return self._descend(wrong, below, Mismatch(trial.error))
            expected = None if trial.rows is None else self._expected(_set_of(wrong, below))
            if expected is None:
                unchecked.append(below)
                pending += below.inputs
            elif found := mismatch(expected, trial.rows, tolerance=self._tolerance):
                return self._descend(wrong, below, found)
        return _Finding(node, symptom, unchecked)

    def _expected(self, home: RelSet) -> pa.Table | None:
        return self._run(*self._counterparts[home]).rows if home in self._counterparts else None

    def _run(self, candidate: Candidate, node: Rel) -> Trial:
        """The node heads a fragment of its own, so that its traits are checked."""
        columns = _set_of(candidate, node).original.columns
        tops: list[Rel] = [UnionExchange(node)]
        plan, members, _ = candidate.alternative
        for share in reversed([each for each in plan.walk() if isinstance(each, WithPrel)]):
            if share.id in _shares_read(tops[-1]):
                tops.append(share.replace(body=tops[-1]))
        screen = ScreenPrel(tops[-1], columns, tuple(column.name for column in columns))
        added = dict.fromkeys((*tops, screen), members[node])
        return self._trials.run(candidate.search.fragments_of(screen, members | added))


def _set_of(candidate: Candidate, node: Rel) -> RelSet:
    return candidate.search.search.planner.memo.set_of(candidate.alternative.members[node])


def _rules_behind(candidate: Candidate, node: Rel) -> list[str]:
    """The rule that made the node, the one that made what that matched, and so on."""
    matches = candidate.search.search.planner.trace(candidate.alternative.members[node])
    return [match.rule.name for match in matches]


def _can_be_gathered(node: Rel) -> bool:
    is_copied = node.traits.distribution == BROADCAST
    is_unfit = is_copied or isinstance(node, ScreenPrel) or work_tables_read(node)
    return bool(node.columns) and not is_unfit


def _is_partial(node: Rel) -> bool:
    """Whether its rows depend on how a first phase happened to split the groups."""
    if isinstance(node, AggPrel):
        return node.phase is Phase.PARTIAL
    return any(map(_is_partial, node.inputs))


def _shares_read(rel: Rel) -> set[int]:
    nodes = list(rel.walk())
    read = {each.id for each in nodes if isinstance(each, SharedScanPrel)}
    return read - {each.id for each in nodes if isinstance(each, WithPrel)}
