"""The events of planning, for those who watch."""

from engine.optimizer.rule import RuleMatch
from engine.plan.rel import Rel


class Listener:
    """Override the events that you want. Hep and Volcano send the same ones."""

    def rel_equivalence_found(self, rel: Rel, equivalents: object) -> None:
        """`rel` has joined a set. In Hep, which has no sets, `equivalents` is the node before."""

    def rule_attempted(self, match: RuleMatch, before: bool) -> None:
        """Sent before and after a rule fires."""

    def rule_production_succeeded(self, match: RuleMatch, result: Rel, before: bool) -> None:
        """Sent before and after a rule's result is taken in."""

    def rel_discarded(self, rel: Rel) -> None:
        """Hep has replaced `rel`. Volcano keeps everything."""

    def rel_chosen(self, rel: Rel) -> None:
        """Sent for each node of the final plan, inputs first."""
