"""Read splits, through the column cache and the runtime filters."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from engine.columns.batch import Batch, Label, Unread
from engine.columns.keys import KeyIndex
from engine.columns.rows import blank_rows, gather
from engine.columns.vector import Vector
from engine.columns.widths import Bounds, bounds_of
from engine.exec.memory import MemoryBudget
from engine.kernels.jit import Array
from engine.plan.expr import Column, columns_of
from engine.plan.physical import FilterPrel, ProjectPrel, ScanPrel, TopNPrel
from engine.plan.profile import StepProfile
from engine.plan.rel import Rel
from engine.plan.table import Split

_TRIAL_ROWS = 1 << 18
_TRIAL_SPLITS = 2
_USELESS_SHARE = 0.7


class RuntimeFilter:
    """The keys of a join's build side. It stops testing rows if it drops too few."""

    def __init__(self, keys: Vector, index: KeyIndex | None = None) -> None:
        self._keys, self._given_index = keys, index
        self._tested = self._passed = 0

    @functools.cached_property
    def _index(self) -> KeyIndex:
        return self._given_index or KeyIndex([self._keys])

    @functools.cached_property
    def _bounds(self) -> Bounds:
        """The vector's own may be those from before a filter."""
        return bounds_of(self._keys.values)

    @property
    def pass_share(self) -> float:
        return self._passed / max(self._tested, 1)

    def matching(self, values: Vector) -> Array:
        return self._index.rows_in([values]) if len(self._keys) else blank_rows(0)

    def rules_out(self, bounds: Bounds | None) -> bool:
        """Whether no key lies within them."""
        if bounds is None:
            return False
        (low, high), (least, most) = bounds, self._bounds
        return high < least or most < low

    def rows_passing(self, values: Vector) -> Array | None:
        """None lets all rows pass."""
        if not len(self._keys) or (values.type.is_counted and self.rules_out(values.bounds)):
            return blank_rows(0)
        if self._tested >= _TRIAL_ROWS and self.pass_share > _USELESS_SHARE:
            return None
        rows = self.matching(values)
        self._tested += len(values)
        self._passed += len(rows)
        return None if len(rows) == len(values) else rows


def columns_by_first_use(scan: ScanPrel, above: Iterable[Rel]) -> list[list[Column]]:
    """Each group is needed only for the rows that pass the tests of the groups before it."""
    groups, rest, used = [], list(scan.outputs), frozenset[Column]()
    for node in above:
        if isinstance(node, ProjectPrel):
            used |= columns_of(expr for _, expr in node.items if not isinstance(expr, Column))
        elif isinstance(node, FilterPrel | TopNPrel):
            used |= node.uses
            groups.append([column for column in rest if column in used])
            rest = [column for column in rest if column not in used]
        if not isinstance(node, ProjectPrel | FilterPrel):
            break
    return [*groups, rest]


class ScanOp:
    def __init__(
        self,
        node: ScanPrel,
        groups: list[list[Column]],
        filters: list[tuple[Column, RuntimeFilter]],
        cache: MemoryBudget | None,
        profile: StepProfile,
        timing: Callable[[StepProfile], AbstractContextManager[None]],
    ) -> None:
        """The first of the `groups` is read at once, and each other when it is asked for."""
        self._fields = dict(zip(node.outputs, node.fields, strict=True))
        self._groups, self._filters, self._cache = groups, filters, cache
        self._count, self._row_groups = profile.count, profile.row_groups
        self._timing = functools.partial(timing, profile)
        self._postponed = self._asked_for = 0

    def read(self, split: Split) -> Iterator[Batch]:
        unread = split.rows
        for part in self._parts_to_read(split):
            unread -= part.rows
            # A split's parts must be read in order, so none of their columns can wait.
            postpones = part is split and self._postponing_pays
            yield from self._read_part(part, self._groups if postpones else [[*self._fields]])
        if unread:
            self._count("rows pruned", unread)

    @property
    def _postponing_pays(self) -> bool:
        """Each group opens the files anew, which is slow if they are many or remote."""
        is_tried = self._postponed >= _TRIAL_SPLITS * len(self._fields)
        return not is_tried or self._asked_for <= _USELESS_SHARE * self._postponed

    def _parts_to_read(self, split: Split) -> Iterable[Split]:
        tests = [(self._fields[column], filter) for column, filter in self._filters]
        for field, filter in tests:
            if field.type.is_counted and filter.rules_out(split.bounds(field)):
                return ()
        return split.parts([(field, filter.matching) for field, filter in tests])

    def _read_part(self, split: Split, groups: list[list[Column]]) -> Iterator[Batch]:
        """Tested columns are read first: if no row passes, the rest never are."""
        vectors: dict[Column, Vector] = {}
        rows: Array | None = None
        self._filters.sort(key=lambda each: each[1].pass_share)
        for column, filter in self._filters:
            vectors |= self._decode(split, self._recall(split, [column], vectors))
            passed = filter.rows_passing(
                vectors[column] if rows is None else vectors[column].take(rows)
            )
            if passed is not None:
                rows = passed if rows is None else gather(rows, passed)
                if not len(rows):
                    self._count("splits skipped")
                    return
        first, *later = (self._recall(split, group, vectors) for group in groups)
        columns: dict[Label, Vector | Unread] = dict((vectors | self._decode(split, first)).items())
        for group in later:
            columns |= self._postpone(split, group)
        self._count("splits read")
        self._row_groups.update(split.row_groups)
        batch = Batch(split.rows, columns)
        yield from (batch if rows is None else batch.take(rows)).pieces()

    def _recall(
        self, split: Split, columns: Sequence[Column], vectors: dict[Column, Vector]
    ) -> list[Column]:
        """Add the cached columns to `vectors`. Returns those that it still lacks."""
        if self._cache and (identity := split.identity) is not None:
            for column in (column for column in columns if column not in vectors):
                if (cached := self._cache.recall((identity, self._fields[column]))) is not None:
                    vectors[column] = cached
                    self._count("cache hits")
        return [column for column in columns if column not in vectors]

    def _decode(self, split: Split, columns: Sequence[Column]) -> dict[Column, Vector]:
        fields = [self._fields[column] for column in columns]
        vectors = split.read(fields) if fields else []
        for field, vector in zip(fields, vectors, strict=True):
            self._count("columns decoded")
            if self._cache and split.identity is not None:
                self._cache.remember((split.identity, field), vector)
        return dict(zip(columns, vectors, strict=True))

    def _postpone(self, split: Split, columns: Sequence[Column]) -> dict[Label, Unread]:
        decoded: dict[Column, Vector] = {}
        self._postponed += len(columns)

        def read(column: Column) -> Vector:
            if not decoded:
                self._asked_for += len(columns)
                with self._timing():
                    decoded.update(self._decode(split, columns))
            return decoded[column]

        return {c: Unread(functools.partial(read, c), lambda: bool(decoded)) for c in columns}
