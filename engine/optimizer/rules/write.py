"""Rules for writing files."""

from engine.optimizer.rule import Rule

PHYSICAL: tuple[Rule, ...] = ()
