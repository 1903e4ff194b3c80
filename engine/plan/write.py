"""The nodes of COPY TO."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.columns.vector import Vector
from engine.plan.explain import describe
from engine.plan.expr import Column
from engine.plan.node import node
from engine.plan.physical import Prel
from engine.plan.rel import Defining, Rel
from engine.plan.traits import Collation, Traits, physical


class Written(NamedTuple):
    """A staged file."""

    name: str
    folder: str
    """Its partition's folders, such as `year=2024/month=1`."""
    rows: int


class Writer(ABC):
    """Stages the files of one run of one task, under names that no other run uses."""

    @abstractmethod
    def write(self, columns: Sequence[Vector]) -> None:
        """The more rows at once, the larger the row groups of each partition."""

    @abstractmethod
    def finish(self) -> list[Written]: ...

    @abstractmethod
    def abandon(self) -> None:
        """Close whatever is still open."""


class Destination(ABC):
    """Where and how rows are written. `storage` has the implementation. It is sent to workers."""

    is_one_file: bool
    is_partitioned: bool
    details: dict[str, str]

    @abstractmethod
    def writer(self) -> Writer: ...


@node
class Write(Defining):
    """Writes `sources` to files, and gives a row for each file: the fields of `Written`."""

    input: Rel
    sources: tuple[Column, ...]
    order: Collation
    destination: Destination
    outputs: tuple[Column, ...]

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.outputs


@node
class WriterPrel(Prel, Write):
    @functools.cached_property
    def traits(self) -> Traits:
        return physical(self.input.traits.distribution.through({}))


@describe.register
def _(write: Write) -> dict[Any, Any]:
    return {**write.destination.details, "columns": write.sources}
