"""Rules for windows, grouping sets, shared and recursive CTEs, and table functions."""

from engine.optimizer.rule import Rule

PUSHDOWN: tuple[Rule, ...] = ()
PREPARE: tuple[Rule, ...] = ()
PHYSICAL: tuple[Rule, ...] = ()
