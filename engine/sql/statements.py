"""The statements that a connection runs, after binding."""

from __future__ import annotations

from dataclasses import dataclass

from engine.plan.logical import Screen


@dataclass(frozen=True)
class Query:
    plan: Screen


@dataclass(frozen=True)
class Explain:
    plan: Screen


@dataclass(frozen=True)
class SetOption:
    name: str
    value: str | None
    """None restores the default."""


Statement = Query | Explain | SetOption
