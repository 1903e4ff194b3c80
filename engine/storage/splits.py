"""The unit that a task reads: pieces of one large file, or of many small ones."""

import enum
import functools
import hashlib
import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from engine import types
from engine.columns.combine import concat
from engine.columns.convert import from_arrow
from engine.columns.vector import Constant, Vector, constant
from engine.columns.widths import Bounds
from engine.errors import Error, StorageError
from engine.plan.table import Field, KeyTest, Split
from engine.storage.content import Piece, Stored, Zone
from engine.storage.drift import conform
from engine.storage.stores import File, Store


class PathValue(enum.Enum):
    FILENAME = "filename"


class Member(NamedTuple):
    """A file of a table."""

    file: File
    name: str
    """Its path, as the user would write it."""
    values: Mapping[str, Any]
    """The columns that its path gives, by name in lower case. One folder's files share this."""

    def value(self, name: str) -> Any:
        value = self.values[name]
        return self.name if value is PathValue.FILENAME else value


class FileSplit(Split):
    def __init__(
        self, store: Store, pieces: Sequence[tuple[Member, Piece]], slot: int, reading: str
    ) -> None:
        """`reading` stands for the options that shape the values."""
        self._store, self._pieces, self._reading = store, pieces, reading
        self.rows, self.slot = sum([piece.rows for _, piece in pieces]), slot
        described = repr(
            (
                store.key,
                reading,
                [(*each, piece.chunks, piece.start, piece.rows) for each, piece in pieces],
            )
        )
        self._identity = hashlib.blake2b(described.encode(), digest_size=16).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileSplit) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def identity(self) -> Hashable:
        return self._identity

    @property
    def row_groups(self) -> Sequence[tuple[str, int]]:
        return [(member.name, chunk) for member, piece in self._pieces for chunk in piece.chunks]

    def bounds(self, field: Field) -> Bounds | None:
        known = _known_bounds(self._identity)
        if field not in known:
            zones: list[Zone] = []
            for member, piece in self._pieces:
                zones += [Zone()] if field.name.lower() in member.values else piece.zones(field)
            lows, highs, _ = zip(*zones, strict=True)
            known[field] = None if None in lows else (min(lows), max(highs))
        return known[field]

    def parts(self, tests: Sequence[KeyTest]) -> Iterator[Split]:
        pieces = self._pieces
        for field, matching in tests:
            name = field.name.lower()
            if pieces and all(name in member.values for member, _ in pieces):
                values = [constant(field.type, member.value(name)).one for member, _ in pieces]
                pieces = [pieces[place] for place in matching(concat(field.type, values))]
        if len(pieces) == 1:
            [(member, whole)] = pieces
            for part in whole.parts():
                unchanged = part is whole and len(self._pieces) == 1
                yield self if unchanged else self._of([(member, part)])
        elif pieces:
            yield self if len(pieces) == len(self._pieces) else self._of(pieces)

    def read(self, fields: Sequence[Field]) -> list[Vector]:
        """A file is opened only for columns that its path does not give."""
        names = [field.name.lower() for field in fields]

        def read_piece(each: tuple[Member, Piece]) -> dict[str, Stored]:
            wanted = [name for name in names if name not in each[0].values]
            return each[1].read(wanted) if wanted else {}

        stored = self._store.map(read_piece, self._pieces)
        return [
            self._column(field, name, [each.get(name) for each in stored])
            for field, name in zip(fields, names, strict=True)
        ]

    def _of(self, pieces: Sequence[tuple[Member, Piece]]) -> FileSplit:
        return FileSplit(self._store, pieces, self.slot, self._reading)

    def _column(self, field: Field, name: str, stored: list[Stored | None]) -> Vector:
        """Neighbours that are alike are converted as one, since small files come by thousands."""

        def likeness(place: int) -> tuple[Any, Any]:
            member, own = self._pieces[place][0], stored[place]
            if own:
                return own.type, own.data.type
            return None, member.value(name) if name in member.values else None

        vectors: list[Vector] = []
        for (own_type, value), run in itertools.groupby(range(len(stored)), likeness):
            places = list(run)
            if own_type is None:
                rows = sum([self._pieces[place][1].rows for place in places])
                vectors.append(Constant(constant(field.type, value).one, rows))
            else:
                found = [(self._pieces[p][0].name, own) for p in places if (own := stored[p])]
                vectors.append(_converted(field, found))
        return concat(field.type, vectors)


@functools.lru_cache(maxsize=1 << 14)
def _known_bounds(_identity: bytes) -> dict[Field, Bounds | None]:
    """A worker gets its splits anew with each task, but need not parse their footers again."""
    return {}


def _converted(field: Field, found: Sequence[tuple[str, Stored]]) -> Vector:
    file, (data, own_type) = found[0]
    try:
        if len(found) > 1:
            data = pa.chunked_array([chunk for _, own in found for chunk in own.data.chunks])
        # The zoned type has only microseconds, so nanoseconds must not pass through it.
        if own_type is types.TIMESTAMPTZ and field.type is types.TIMESTAMP_NS:
            own_type = field.type
        return conform(from_arrow(data, own_type), field.type)
    except (Error, pa.ArrowException) as error:
        for each in found if len(found) > 1 else ():
            _converted(field, [each])
        raise unreadable_column(file, field.name, error) from None


def unreadable_column(file: str, name: str, error: Exception) -> StorageError:
    reason = str(getattr(error, "message", error))
    roomier = types.TIMESTAMP_NS if "timestamp[ns" in reason else types.VARCHAR
    return StorageError(
        f'cannot read column "{name}" of {file}: {reason}',
        hint=f"choose a type that holds its values, as in types = {{'{name}': '{roomier}'}}",
    )
