"""The plans that a validation runs, in the order that gives them their ids."""

from collections.abc import Iterator

from engine.optimizer.phases import Optimized
from engine.optimizer.volcano.alternatives import Alternative, Alternatives
from engine.plan.explain import explain
from engine.plan.logical import Screen
from engine.session import Session
from engine.settings.definition import Settings
from engine.settings.execution import PARTITIONS
from engine.settings.planner import SLICE_TARGET
from engine.validate.trial import Candidate


class Field:
    """The plan that the optimizer chooses, and then its rivals.

    The rivals come from a search that keeps every alternative, and in which no table is too small
    to be split, unless the user has set the size of a slice.
    """

    def __init__(self, session: Session, query: Screen, seed: int = 0) -> None:
        self._session, self.query, self._seed = session, query, seed
        usual = session.optimize(query)
        self.chosen = _cheapest(usual)
        spread = {SLICE_TARGET.name: 1, **session.settings.changed}
        settings = Settings(spread | {PARTITIONS.name: max(usual.partitions, 2)})
        self._search = session.optimize(query, settings, exhaustive=True)
        self._rivals = Alternatives(self._search.search.planner.memo, self._search.root)
        if _shape(cheapest := _cheapest(self._search)) == _shape(self.chosen):
            self.chosen = cheapest
        self.count = self._rivals.count + (self.chosen is not cheapest)

    def __iter__(self) -> Iterator[Candidate]:
        yield self.chosen
        listed = 1
        for each in self._rivals.varied(self._search.search.planner.provenance, self._seed):
            if each.plan != self.chosen.alternative.plan or self.chosen.search is not self._search:
                listed += 1
                yield Candidate(self._search, each)
        # The memo may reach one plan in two ways, and then counts it twice.
        self.count = listed

    def kin_of(self, candidate: Candidate) -> tuple[Candidate, Iterator[Candidate]]:
        """The same plan in a memo that has every alternative, and the plans of that memo."""
        search = candidate.search
        if search is not self._search:
            search = self._session.optimize(self.query, exhaustive=True)
            candidate = _cheapest(search)
        planner = search.search.planner
        plans = Alternatives(planner.memo, search.root).varied(planner.provenance, self._seed)
        return candidate, (Candidate(search, each) for each in plans)


def _cheapest(search: Optimized) -> Candidate:
    return Candidate(search, Alternative(*search.best, search.root.best_cost))


def _shape(candidate: Candidate) -> tuple[str, list[int]]:
    fragments = candidate.fragments
    return explain(fragments, lambda step: ""), [fragment.width for fragment in fragments]
