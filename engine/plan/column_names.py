"""Give each column of a plan a name that no other has, and that says where it comes from."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from engine.plan.expr import AggregateCall, Column
from engine.plan.logical import Aggregate, Scan
from engine.plan.physical import AggPrel, Phase
from engine.plan.rel import Rel

_PARTIAL = "part_"


class ColumnNames:
    """A name that two tables share is qualified, as in `orders.id`. A table's second scan has `#2`
    after each name. Aggregates are named for their argument, as in `sum_price`."""

    def __init__(self, nodes: Sequence[Rel]) -> None:
        """`nodes` come inputs first."""
        self._names: dict[Column, str] = {}
        self._taken: set[str] = set()
        self._uses = Counter[str]()
        self._name_scans([rel for rel in reversed(nodes) if isinstance(rel, Scan)])
        for rel in nodes:
            if isinstance(rel, Aggregate):
                phase = rel.phase if isinstance(rel, AggPrel) else Phase.ONLY
                for call in rel.calls:
                    self._assign(call.output, self._aggregate_name(call, phase))
            for column in rel.defines:
                self(column)

    def __call__(self, column: Column) -> str:
        return self._assign(column, column.name)

    def _assign(self, column: Column, wanted: str) -> str:
        while column not in self._names:
            self._uses[wanted] += 1
            if (name := _numbered(wanted, self._uses[wanted])) not in self._taken:
                self._taken.add(name)
                self._names[column] = name
        return self._names[column]

    def _name_scans(self, scans: list[Scan]) -> None:
        tables: dict[str, set[str]] = defaultdict(set)
        for scan in scans:
            for column in scan.outputs:
                tables[column.name].add(scan.table.name)
        seen = Counter[str]()
        for scan in {scan.outputs: scan for scan in scans}.values():
            table = scan.table.name
            seen[table] += 1
            for column in scan.outputs:
                qualifies = len(tables[column.name]) > 1 and table.isidentifier()
                name = f"{table}.{column.name}" if qualifies else column.name
                self._assign(column, _numbered(name, seen[table]))

    def _aggregate_name(self, call: AggregateCall, phase: Phase) -> str:
        argument = self(call.args[0]) if call.args else ""
        if phase is Phase.FINAL and argument.startswith(_PARTIAL):
            return argument.removeprefix(_PARTIAL)
        name = call.output.name
        if name == call.name and argument:
            name = f"{name.lstrip('$')}_{argument.lstrip('$')}"
        return _PARTIAL + name if phase is Phase.PARTIAL else name


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}#{number}"
