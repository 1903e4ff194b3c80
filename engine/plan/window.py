"""Window functions."""

import enum

from engine.plan.expr import AggregateCall, Column, SortKey
from engine.plan.node import Node, node
from engine.plan.physical import Prel
from engine.plan.rel import Rel
from engine.plan.traits import Collation


class Unit(enum.Enum):
    ROWS = "ROWS"
    RANGE = "RANGE"
    GROUPS = "GROUPS"


class Side(enum.IntEnum):
    PRECEDING = -1
    CURRENT = 0
    FOLLOWING = 1


class Exclusion(enum.Enum):
    NO_OTHERS = "NO OTHERS"
    CURRENT_ROW = "CURRENT ROW"
    GROUP = "GROUP"
    TIES = "TIES"


@node
class Edge(Node):
    """One end of a frame. Without a `distance`, a side other than the current row is unbounded."""

    side: Side
    distance: Column | None = None
    """A number of rows or of groups. In a RANGE, the value at which the frame ends."""
    key: Column | None = None
    """In a RANGE, the value that the rows are ordered by, at the type of `distance`."""


@node
class Frame(Node):
    unit: Unit = Unit.RANGE
    start: Edge = Edge(Side.PRECEDING)
    end: Edge = Edge(Side.CURRENT)
    exclusion: Exclusion = Exclusion.NO_OTHERS

    def is_whole(self, ordered: bool) -> bool:
        """Whether every row's frame is its partition."""
        all_peers = not ordered and self.unit is not Unit.ROWS
        return self.exclusion is Exclusion.NO_OTHERS and all(
            edge == Edge(side) or (all_peers and edge.side is Side.CURRENT)
            for edge, side in ((self.start, Side.PRECEDING), (self.end, Side.FOLLOWING))
        )


@node
class WindowCall(Node):
    """An aggregate or a window function, over each row's frame."""

    call: AggregateCall
    frame: Frame = Frame()
    ignore_nulls: bool = False


@node
class Window(Rel):
    """Each row, with the values of functions that share one partitioning and one order."""

    input: Rel
    partition: tuple[Column, ...]
    order: Collation
    calls: tuple[WindowCall, ...]

    @property
    def defines(self) -> tuple[Column, ...]:
        return tuple(each.call.output for each in self.calls)


@node
class WindowPrel(Prel, Window):
    """Its input comes a partition after another, each in order."""


@node
class Contenders(Rel):
    """At least those rows before which, by `key`, fewer than `count` of their partition come."""

    input: Rel
    partition: tuple[Column, ...]
    key: SortKey
    count: int


@node
class ContendersPrel(Prel, Contenders):
    """Each task judges by its own rows, so it need not have whole partitions."""
