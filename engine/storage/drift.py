"""One schema for files that disagree, and each file's values in it, without loss."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns.convert import from_arrow, with_children
from engine.columns.vector import Vector, constant
from engine.errors import DataError, StorageError
from engine.functions.casts import cast_vector
from engine.types import MAX_PRECISION, SqlType

# Each holds the values of those before it, or reading them fails.
_MOMENTS = (types.DATE, types.TIMESTAMP, types.TIMESTAMP_NS, types.TIMESTAMPTZ)


class Sighting(NamedTuple):
    """A column or a struct's field, as one file has it."""

    file: str
    name: str
    type: SqlType


def unify(
    sightings: Iterable[Sighting], notices: list[str], parent: str = ""
) -> list[tuple[str, SqlType]]:
    """A name and a type for each name, in any letter case, in the order of first sight."""
    by_name: dict[str, list[Sighting]] = {}
    for each in sightings:
        by_name.setdefault(each.name.lower(), []).append(each)
    return [
        (same[0].name, _common_type(same, notices, parent + same[0].name))
        for same in by_name.values()
    ]


def _common_type(sightings: Sequence[Sighting], notices: list[str], name: str) -> SqlType:
    firsts = {each.type: each for each in reversed(sightings) if each.type is not types.NULL}
    seen = sorted(firsts.values())
    if len(seen) < 2:
        return seen[0].type if seen else types.NULL

    def clash(one: Sighting, other: Sighting) -> str:
        return f'column "{name}" is {one.type} in {one.file} and {other.type} in {other.file}'

    if nested := next((each for each in seen if each.type.is_nested), None):
        if other := next((each for each in seen if each.type.name != nested.type.name), None):
            raise StorageError(clash(nested, other), hint="read the two kinds of file separately")
        inner = (Sighting(each.file, *field) for each in seen for field in each.type.fields)
        fields = unify(inner, notices, f"{name}.")
        if nested.type.name == "STRUCT":
            return types.struct_of(*fields)
        build = types.list_of if nested.type.name == "LIST" else types.map_of
        return build(*(type for _, type in fields))

    common = functools.reduce(_wider, firsts)
    if common is types.VARCHAR:
        other = next(each for each in seen if _wider(each.type, seen[0].type) is common
                     and each is not seen[0])  # fmt: skip
        notices.append(f"{clash(seen[0], other)}, so it is read as VARCHAR")
    elif common is types.TIMESTAMPTZ:
        naive = next(each for each in seen if each.type is not common)
        notices.append(f"{clash(naive, firsts[common])}; a time without a zone is taken as UTC")
    return common


def _wider(left: SqlType, right: SqlType) -> SqlType:
    if left is right:
        return left
    if left.is_integer and right.is_integer:
        low, high = min(left.limits[0], right.limits[0]), max(left.limits[1], right.limits[1])
        return next(t for t in types.INTEGERS if t.limits[0] <= low and high <= t.limits[1])
    if left.is_exact and right.is_exact:
        scale = max(left.scale, right.scale)
        whole = max(left.precision - left.scale, right.precision - right.scale)
        return types.decimal(min(whole + scale, MAX_PRECISION), scale)
    if left.is_numeric and right.is_numeric:
        return types.DOUBLE
    if left in _MOMENTS and right in _MOMENTS:
        return max(left, right, key=_MOMENTS.index)
    return types.BLOB if types.BLOB in (left, right) else types.VARCHAR


def conform(vector: Vector, target: SqlType) -> Vector:
    """The same values as `target`. It is an error if one would change."""
    source = vector.type
    if source is target:
        return vector
    if source is types.NULL:
        return constant(target, None, len(vector))
    if source.is_nested and source.name == target.name:
        return _conform_nested(vector, target)
    if target is types.BLOB:
        return from_arrow(conform(vector, types.VARCHAR).array, target)
    result = _convert(vector, target)
    if source is types.VARCHAR and target.is_exact:
        # The cast would round 2.6 to 3.
        _refuse_change(vector, target, *(_convert(v, types.DOUBLE) for v in (vector, result)))
    elif not (source.is_bytes or target.is_bytes or (source.is_float and target.is_float)):
        _refuse_change(vector, target, vector, _convert(result, source, lenient=True))
    return result


def _convert(vector: Vector, target: SqlType, lenient: bool = False) -> Vector:
    if vector.type in _MOMENTS and target in _MOMENTS:
        # Arrow takes a time without a zone as UTC, whatever the session's zone is.
        return from_arrow(vector.array.cast(target.arrow, safe=False), target)
    return cast_vector(vector, target, lenient)


def _refuse_change(vector: Vector, target: SqlType, before: Vector, after: Vector) -> None:
    changed = pc.coalesce(pc.not_equal(before.array, after.array), before.array.is_valid())
    if changed.true_count:
        value = cast_vector(vector, types.VARCHAR).item(pc.indices_nonzero(changed)[0].as_py())
        raise DataError(f"{value} does not survive as {target}")


def _conform_nested(vector: Vector, target: SqlType) -> Vector:
    def children(own: list[pa.Array]) -> list[Vector]:
        pairs = zip(vector.type.fields, own, strict=True)
        present = {name.lower(): from_arrow(array, type) for (name, type), array in pairs}
        absent = constant(types.NULL, None, len(vector))
        return [conform(present.get(name.lower(), absent), type) for name, type in target.fields]

    return with_children(vector.array, target, children)
