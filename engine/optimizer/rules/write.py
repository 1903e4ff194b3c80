"""Rules for writing files."""

from collections.abc import Iterator

from engine.optimizer.context import Search
from engine.optimizer.estimate import Estimator, rows_of
from engine.optimizer.rule import Pattern, Rule, rule
from engine.plan.rel import Rel
from engine.plan.traits import SINGLETON
from engine.plan.write import Write, WriterPrel


@rule(Pattern(Write))
def writer_prule(search: Search, write: Write) -> Iterator[Rel]:
    """Each task writes the rows that it has, unless they must be in one file or in order."""
    gathered = write.destination.is_one_file or write.order
    for distribution in [SINGLETON] if gathered else search.distributions(write.input):
        yield WriterPrel(search.require(write.input, distribution, write.order), *write.attributes)


@rows_of.register
def _(write: Write, estimator: Estimator) -> float:
    return 1.0


PHYSICAL: tuple[Rule, ...] = (writer_prule,)
