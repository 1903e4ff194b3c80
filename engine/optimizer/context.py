"""What a rule may ask of the planner that fires it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.optimizer.estimate import Estimator
from engine.optimizer.hints import Hints
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.expr import Column
from engine.plan.rel import Rel
from engine.plan.traits import PHYSICAL, SINGLETON, Collation, Distribution, Traits, physical
from engine.settings.definition import Settings
from engine.settings.planner import DISABLE_EXCHANGES, ENABLE_HASH_SINGLE_KEY, SLICE_TARGET


@dataclass(frozen=True)
class Context:
    """For rewrites."""

    settings: Settings
    estimator: Estimator
    hints: Hints
    exhaustive: bool
    """Whether plans that cannot win are wanted too."""

    def is_small(self, rel: Rel) -> bool:
        settings = self.settings
        return settings[DISABLE_EXCHANGES] or self.estimator.rows(rel) < settings[SLICE_TARGET]


@dataclass(frozen=True)
class Search(Context):
    """For physical rules. A rule says what it needs of its inputs; enforcers add the exchanges."""

    planner: VolcanoPlanner
    notes: dict[Any, Any] = field(default_factory=dict)
    """What rules keep from one firing to the next."""

    def require(self, rel: Rel, distribution: Distribution, order: Collation = ()) -> Rel:
        return self.planner.require(rel, physical(distribution, order))

    def delivered(self, rel: Rel) -> list[Traits]:
        """Each distribution and order that `rel` has without a further exchange or sort."""
        return [each for each in self.planner.delivered(rel) if each.convention == PHYSICAL]

    def placements(self, rel: Rel) -> list[Rel]:
        """`rel` with each of the traits that it delivers."""
        return [self.planner.require(rel, traits) for traits in self.delivered(rel)]

    def distributions(self, rel: Rel) -> list[Distribution]:
        return list(dict.fromkeys([traits.distribution for traits in self.delivered(rel)]))

    def fits_one_task(self, rel: Rel) -> bool:
        return self.is_small(rel) or SINGLETON in self.distributions(rel)

    def single_key(self, keys: Sequence[Column]) -> Column | None:
        """Of several keys, the one that spreads rows best if it alone is hashed."""
        if len(keys) < 2 or not self.settings[ENABLE_HASH_SINGLE_KEY]:
            return None
        # All NULLs would go to one task. Strings are dearer to hash than numbers.
        candidates, domain = filter(self.estimator.is_seldom_null, keys), self.estimator.domain
        return max(candidates, key=lambda key: domain(key) / (1 + key.type.is_bytes), default=None)
