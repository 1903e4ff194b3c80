"""A full sort in parallel, by sampled ranges."""

from engine.optimizer.volcano.planner import Enforcer

ENFORCERS: tuple[Enforcer, ...] = ()
