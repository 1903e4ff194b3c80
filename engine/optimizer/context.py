"""What a rule may ask of the planner that fires it."""

from __future__ import annotations

from dataclasses import dataclass

from engine.optimizer.estimate import Estimator
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON, Collation, Distribution, physical
from engine.settings.definition import Settings
from engine.settings.planner import SLICE_TARGET


@dataclass(frozen=True)
class Context:
    """For rewrites."""

    settings: Settings
    estimator: Estimator


@dataclass(frozen=True)
class Search(Context):
    """For physical rules. A rule says what it needs of its inputs; enforcers add the exchanges."""

    planner: VolcanoPlanner

    def require(self, rel: Rel, distribution: Distribution, order: Collation = ()) -> Rel:
        return self.planner.require(rel, physical(distribution, order))

    def placements(self, rel: Rel) -> list[Rel]:
        """`rel` in each distribution and order that it has without a further exchange or sort."""
        return list(self.planner.delivered(rel))

    def distributions(self, rel: Rel) -> list[Distribution]:
        return list(dict.fromkeys(each.traits.distribution for each in self.placements(rel)))

    def is_small(self, rel: Rel) -> bool:
        return self.estimator.rows(rel) < self.settings[SLICE_TARGET]

    def fits_one_task(self, rel: Rel) -> bool:
        return self.is_small(rel) or SINGLETON in self.distributions(rel)
