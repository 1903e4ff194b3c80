"""Structs and maps."""

import functools
from collections.abc import Sequence

from engine import types
from engine.columns import nested
from engine.columns.convert import from_arrow
from engine.columns.grouping import group_rows
from engine.columns.vector import Numbers, Vector
from engine.errors import BindError, DataError, did_you_mean
from engine.functions.evaluate import constant_value
from engine.functions.lists import is_list
from engine.functions.registry import Signature, call, macro, scalar
from engine.plan.expr import Call, Expr, Literal
from engine.types import BIGINT, UBIGINT, VARCHAR, SqlType


def _unnamed(args: Sequence[Expr]) -> Signature | None:
    given = tuple(arg.type for arg in args)
    return Signature(given, types.struct_of(*(("", type) for type in given))) if args else None


@scalar("row", typer=_unnamed, strict=False, cheap=True)
def row(type: SqlType, *fields: Vector) -> Vector:
    """Also `(a, b)`: a struct whose fields have no names."""
    return nested.structs(type, fields)


def pack(**fields: Expr) -> Expr:
    """A struct whose fields have names."""
    type = types.struct_of(*((name, value.type) for name, value in fields.items()))
    return Call("row", tuple(fields.values()), type)


def _field_place(struct: SqlType, key: str | int | None) -> int:
    if isinstance(key, int) and 1 <= key <= len(struct.fields):
        return key - 1
    names = [name for name, _ in struct.fields]
    if not isinstance(key, str) or key.lower() not in (lowered := [n.lower() for n in names]):
        raise BindError(f'{struct} has no field "{key}"', hint=did_you_mean(str(key), names))
    return lowered.index(key.lower())


def _with_key(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2 or args[0].type.name != "STRUCT":
        return None
    struct, by = args[0].type, BIGINT if args[1].type.is_integer else VARCHAR
    place = _field_place(struct, constant_value(args[1], by, "the name of a field"))
    return Signature((struct, by), struct.fields[place][1])


@scalar("struct_extract", "struct_extract_at", typer=_with_key, strict=False, cheap=True)
def field(type: SqlType, struct: Vector, key: Vector) -> Vector:
    """Also `s.name` and `s['name']`: a field, by name or position."""
    return from_arrow(struct.array.flatten()[_field_place(struct.type, key.item(0))], type)


def _of_two_lists(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2 or not all(is_list(arg.type) for arg in args):
        return None
    type = types.map_of(*(nested.element_type(arg.type) for arg in args))
    return Signature(tuple(types.list_of(part) for _, part in type.fields), type)


@scalar("map", typer=_of_two_lists)
def make_map(type: SqlType, keys: Vector, values: Vector) -> Vector:
    """Also `MAP {k: v}`: a map, from a list of keys and one of values."""
    (offsets, all_keys), (others, all_values) = map(nested.list_parts, (keys, values))
    if (offsets != others).any():
        raise DataError("a map needs as many keys as values")
    if all_keys.valid is not None and not all_keys.valid.all():
        raise DataError("a map's key cannot be NULL")
    pairs = group_rows([Numbers(BIGINT, nested.owners(offsets)), all_keys], len(all_keys))
    if pairs.count < len(all_keys):
        raise DataError("a map's keys must differ")
    entries = nested.structs(nested.element_type(type), [all_keys, all_values])
    return nested.lists(type, offsets, entries)


def _of_map(args: Sequence[Expr], place: int | None) -> Signature | None:
    if len(args) != 1 or args[0].type.name != "MAP":
        return None
    entry = nested.element_type(args[0].type)
    return Signature(
        (args[0].type,), types.list_of(entry if place is None else entry.fields[place][1])
    )


def _listed(place: int | None, type: SqlType, map: Vector) -> Vector:
    offsets, entries = nested.list_parts(map)
    return nested.lists(
        type, offsets, entries if place is None else nested.struct_parts(entries)[place]
    )


for _name, _place in (("keys", 0), ("values", 1), ("entries", None)):
    _typer = functools.partial(_of_map, place=_place)
    scalar(f"map_{_name}", typer=_typer, doc=f"A map's {_name}, as a list.")(
        functools.partial(_listed, _place)
    )


@macro("map_from_entries")
def from_entries(entries: Expr) -> Expr | None:
    """A map, from a list of structs of a key and a value."""
    entry = entries.type.fields[0][1] if is_list(entries.type) else types.NULL
    if entry.name != "STRUCT" or len(entry.fields) != 2:
        return None
    parts = (
        Call("$column", (entries, Literal(place, BIGINT)), types.list_of(type))
        for place, (_, type) in enumerate(entry.fields)
    )
    return call("map", *parts)


@scalar("$column", typer=lambda args: Signature((args[0].type, BIGINT), types.NULL))
def _column(type: SqlType, entries: Vector, place: Vector) -> Vector:
    return _listed(place.item(0), type, entries)


@macro("cardinality")
def cardinality(map: Expr) -> Expr:
    """The number of a map's entries."""
    return Call("cast", (call("length", call("map_keys", map)),), UBIGINT)


@macro("map_contains", "contains")
def has_key(map: Expr, key: Expr) -> Expr | None:
    """Whether a map has a key."""
    return call("list_contains", call("map_keys", map), key) if map.type.name == "MAP" else None


@macro("map_extract_value")
def value_of(map: Expr, key: Expr) -> Expr:
    """Also `m[key]`: the value for a key, or NULL."""
    place = call("list_position", call("map_keys", map), key)
    return call("list_extract", call("map_values", map), place)


@macro("map_extract", "element_at")
def values_of(map: Expr, key: Expr) -> Expr:
    """The value for a key in a list, which is empty if there is none."""
    place = call("list_position", call("map_keys", map), key)
    place = Call("coalesce", (place, Literal(0, place.type)), place.type)
    return call("list_slice", call("map_values", map), place, place)
