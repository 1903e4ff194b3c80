"""What a connection adds to the optimizer: `con.planner`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine.optimizer.cost import Load, work_of
from engine.optimizer.estimate import StatisticsProvider
from engine.optimizer.listener import Listener
from engine.optimizer.rule import Rule
from engine.optimizer.views.materialization import Materializations
from engine.optimizer.volcano.converters import ConverterRule, TraitDef
from engine.optimizer.volcano.drivers import RuleDriver
from engine.optimizer.volcano.planner import VolcanoPlanner
from engine.plan.rel import Rel


@dataclass
class Extensions:
    rewrites: list[Rule] = field(default_factory=list)
    """Rules that always help. They run with those that push filters down."""
    rules: list[Rule | ConverterRule] = field(default_factory=list)
    """Rules whose results compete by cost."""
    trait_defs: list[TraitDef] = field(default_factory=list)
    listeners: list[Listener] = field(default_factory=list)
    statistics: list[StatisticsProvider] = field(default_factory=list)
    """They are asked in order, before Tephra's own estimates."""
    cost: Callable[[Rel, Load], float] = field(default_factory=lambda: work_of)
    """The nanoseconds that all of a node's tasks together spend."""
    driver: Callable[[VolcanoPlanner], RuleDriver] | None = None
    """It takes the place of the one that `planner.rule_driver` names."""
    materializations: Materializations = field(default_factory=Materializations)
