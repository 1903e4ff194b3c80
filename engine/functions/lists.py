"""Lists. Positions count from 1, and negative ones from the end."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from engine import types
from engine.columns import nested
from engine.columns.combine import concat
from engine.columns.grouping import group_rows
from engine.columns.keys import KeyIndex
from engine.columns.ordering import Direction, sort_rows
from engine.columns.rows import true_rows
from engine.columns.vector import Constant, Numbers, Vector, constant
from engine.errors import DataError, UnsupportedError
from engine.functions.calendar import longs
from engine.functions.coerce import common_type
from engine.functions.comparison import not_distinct, null_mask
from engine.functions.registry import Lenient, Signature, Typer, call, macro, per_value, scalar
from engine.functions.strings import join_lists
from engine.functions.text import characters, counts_of, from_either_end
from engine.kernels.jit import Array
from engine.plan.expr import Call, Column, Expr, Literal
from engine.types import BIGINT, BOOLEAN, INTEGER, NULL, VARCHAR, SqlType

_TEXTS = types.list_of(VARCHAR)


def is_list(type: SqlType) -> bool:
    return type.name == "LIST"


def list_type(expr: Expr) -> SqlType | None:
    return types.list_of(NULL) if expr.type is NULL else expr.type if is_list(expr.type) else None


def _of_list(
    *others: SqlType, returns: Callable[[SqlType], SqlType] = lambda type: type, optional: int = 0
) -> Typer:
    """For a list and then `others`, of which the last `optional` may be left out."""

    def typer(args: Sequence[Expr]) -> Signature | None:
        if not 0 <= len(others) + 1 - len(args) <= optional or (type := list_type(args[0])) is None:
            return None
        return Signature((type, *others)[: len(args)], returns(type))

    return typer


def _of_lists(args: Sequence[Expr], returns: SqlType | None = None) -> Signature | None:
    common = common_type(args) if args and (returns is None or len(args) == 2) else None
    type = list_type(Literal(None, common)) if common else None
    return Lenient((type,) * len(args), returns or type) if type else None


def _with_element(args: Sequence[Expr], returns: SqlType) -> Signature | None:
    if len(args) != 2 or (type := list_type(args[0])) is None:
        return None
    common = common_type([Column("element", nested.element_type(type)), args[1]])
    return Lenient((types.list_of(common), common), returns) if common else None


def _names(name: str, *others: str) -> tuple[str, ...]:
    return (f"list_{name}", f"array_{name}", *others)


def _elements(args: Sequence[Expr]) -> Signature | None:
    common = common_type(args)
    return Lenient((common,) * len(args), types.list_of(common)) if common else None


@scalar("list_value", "list_pack", typer=_elements, strict=False)
def make_list(type: SqlType, *elements: Vector) -> Vector:
    """Also `[a, b]`: a list of the arguments."""
    return nested.zipped(type, elements, len(elements[0]))


@macro("list_value", "list_pack")
def empty_list() -> Expr:
    type = types.list_of(NULL)
    return Literal(nested.zipped(type, [], 1).item(0), type)


@scalar("length", "len", "array_length", typer=_of_list(returns=lambda _: BIGINT))
def length(_type: SqlType, lists: Vector) -> Array:
    """The number of elements."""
    starts, ends, _ = nested.list_ranges(lists)
    return np.asarray(ends - starts)


@scalar(*_names("extract", "list_element"), typer=_of_list(BIGINT, returns=nested.element_type))
def element(_type: SqlType, lists: Vector, position: Vector) -> Vector:
    """Also `x[n]`: the nth element, or NULL; of a string, the nth character."""
    (starts, ends, elements), wanted = nested.list_ranges(lists), counts_of(position)
    if not len(elements):
        return constant(elements.type, None, len(lists))
    places = np.where(wanted < 0, ends, starts - 1) + wanted
    exists = (places >= starts) & (places < ends)
    return elements.take((places * exists).astype(np.int32)).masked(
        None if exists.all() else exists
    )


@scalar(*_names("extract", "list_element"), args=(VARCHAR, BIGINT), returns=VARCHAR)
def character(text: Vector, position: Vector) -> Vector:
    place = from_either_end(text, counts_of(position), origin=1)
    return characters(text, place, place + 1)


@scalar(*_names("slice"), typer=_of_list(BIGINT, BIGINT, BIGINT, optional=1))
def sliced(
    type: SqlType, lists: Vector, first: Vector, last: Vector, step: Vector | None = None
) -> Vector:
    """Also `x[a:b]` and `x[a:b:step]`: the elements or characters from one position to another."""
    starts, ends, elements = nested.list_ranges(lists)
    sizes, a, b = ends - starts, counts_of(first), counts_of(last)
    steps = np.broadcast_to(1 if step is None else counts_of(step), len(lists))
    if not steps.all():
        raise DataError("the step of a slice cannot be 0")
    a, b = np.where(steps < 0, b, a), np.where(steps < 0, a, b)
    start = np.where(a < 0, sizes + a, a - 1).clip(0, sizes)
    stop = np.where(b < 0, sizes + b + 1, b).clip(start, sizes)
    counts = -((start - stop) // np.abs(steps))
    rows = nested.spans(starts + np.where(steps < 0, stop - 1, start), counts, steps)
    return nested.lists(type, nested.offsets_of(counts), elements.take(rows))


@scalar(*_names("slice"), args=(VARCHAR, BIGINT, BIGINT), returns=VARCHAR)
def sliced_text(text: Vector, first: Vector, last: Vector) -> Vector:
    a, b = (from_either_end(text, counts_of(each), origin=1) for each in (first, last))
    return characters(text, a, b + 1)


def _slice_macro(names: Sequence[str], doc: str, *bounds: int) -> None:
    def expand(lists: Expr) -> Expr:
        return call("list_slice", lists, *(Literal(bound, BIGINT) for bound in bounds))

    expand.__doc__ = doc
    macro(*names)(expand)


_slice_macro(_names("reverse"), "The elements back to front.", -1, 1, -1)
_slice_macro(["array_pop_front"], "All but the first element.", 2, -1)
_slice_macro(["array_pop_back"], "All but the last element.", 1, -2)


@scalar(*_names("concat", *_names("cat")), typer=_of_lists, strict=False)
def concatenate(type: SqlType, *lists: Vector) -> Vector:
    """The lists end to end. A NULL counts as empty, unlike with `||`."""
    offsets, elements = nested.list_parts(nested.zipped(types.list_of(type), lists, len(lists[0])))
    inner, flat = nested.list_parts(elements)
    return nested.lists(type, inner[offsets], flat)


@scalar("$append", typer=_of_lists)
def _concatenate_strictly(type: SqlType, *lists: Vector) -> Vector:
    return concatenate(type, *lists)


@macro("concat")
def _concat(*args: Expr) -> Expr | None:
    return call("list_concat", *args) if any(is_list(arg.type) for arg in args) else None


@macro("||")
def _bars(left: Expr, right: Expr) -> Expr | None:
    if NULL in (left.type, right.type):
        return Literal(None, NULL)
    return call("$append", left, right) if is_list(left.type) or is_list(right.type) else None


@macro(*_names("append", "array_push_back"))
def append(lists: Expr, element: Expr) -> Expr:
    """With one more element at the end."""
    return call("list_concat", lists, call("list_value", element))


@macro(*_names("prepend"))
def prepend(element: Expr, lists: Expr) -> Expr:
    """With one more element, the first argument, at the start."""
    return call("list_concat", call("list_value", element), lists)


def _of_nested_list(args: Sequence[Expr]) -> Signature | None:
    signature = _of_list(returns=nested.element_type)(args)
    return signature if signature and is_list(signature.returns) else None


@scalar("flatten", typer=_of_nested_list)
def flatten(type: SqlType, lists: Vector) -> Vector:
    """A list of lists as one list."""
    offsets, elements = nested.list_parts(lists)
    inner, flat = nested.list_parts(elements)
    return nested.lists(type, inner[offsets], flat)


@scalar(
    *_names("position", *_names("indexof")),
    typer=functools.partial(_with_element, returns=INTEGER),
    strict=False,
)
def position(_type: SqlType, lists: Vector, sought: Vector) -> Vector:
    """Where an element first occurs, or NULL."""
    offsets, elements = nested.list_parts(lists.one if isinstance(lists, Constant) else lists)
    owners, places = nested.owners(offsets), np.zeros(len(lists), np.int64)
    if len(elements) and isinstance(lists, Constant):
        index = KeyIndex([elements])
        rows, keys = index.find([sought])
        places[rows] = index.words.firsts[keys] + 1
    elif len(elements):
        hits = true_rows(not_distinct(BOOLEAN, elements, sought.take(owners)))[::-1]
        places[owners[hits]] = hits - offsets[owners[hits]] + 1
    return Numbers(INTEGER, places, places > 0)


@scalar(
    *_names("contains", *_names("has"), "contains"),
    typer=functools.partial(_with_element, returns=BOOLEAN),
    strict=False,
)
def contains(_type: SqlType, lists: Vector, sought: Vector) -> Vector:
    """Whether a list has an element."""
    known = ~null_mask(sought) | (length(BIGINT, lists) == 0)
    return Numbers(BOOLEAN, position(INTEGER, lists, sought).values > 0, known).masked(lists.valid)


def _shared(lists: Vector, others: Vector) -> tuple[Array, Vector, Array]:
    """The parts of `lists`, and a mask of the elements that the other list has too."""
    (offsets, elements), (bounds, more) = nested.list_parts(lists), nested.list_parts(others)
    owners = Numbers(BIGINT, np.concatenate([nested.owners(offsets), nested.owners(bounds)]))
    pairs = group_rows([owners, concat(elements.type, [elements, more])], len(owners))
    in_others = np.zeros(pairs.count, np.bool_)
    in_others[pairs.ids[len(elements) :]] = True
    return offsets, elements, in_others[pairs.ids[: len(elements)]] & ~null_mask(elements)


def _count_within(offsets: Array, mask: Array) -> Array:
    return np.diff(nested.offsets_of(mask)[offsets])


@scalar(*_names("has_any", "&&"), typer=functools.partial(_of_lists, returns=BOOLEAN))
def has_any(_type: SqlType, lists: Vector, others: Vector) -> Array:
    """Also `&&`: whether two lists share an element."""
    offsets, _, shared = _shared(lists, others)
    return _count_within(offsets, shared) > 0


@scalar(*_names("has_all", "@>"), typer=functools.partial(_of_lists, returns=BOOLEAN))
def has_all(_type: SqlType, lists: Vector, others: Vector) -> Array:
    """Also `@>`: whether the first list has every element of the second."""
    offsets, elements, shared = _shared(others, lists)
    return np.asarray(_count_within(offsets, ~shared & ~null_mask(elements)) == 0)


def filtered(type: SqlType, offsets: Array, elements: Vector, kept: Array) -> Vector:
    return nested.lists(type, nested.offsets_of(kept)[offsets], elements.take(true_rows(kept)))


@scalar(
    *_names("intersect"),
    typer=lambda args: _of_lists(args) if len(args) == 2 else None,
    strict=False,
)
def intersect(type: SqlType, lists: Vector, others: Vector) -> Vector:
    """The distinct elements that two lists share."""
    return distinct(type, filtered(type, *_shared(lists, others))).masked(lists.valid)


@scalar(*_names("distinct"), typer=_of_list())
def distinct(type: SqlType, lists: Vector) -> Vector:
    """Without repeats and NULLs."""
    offsets, elements = nested.list_parts(lists)
    pairs = group_rows([Numbers(BIGINT, nested.owners(offsets)), elements], len(elements))
    kept = np.zeros(len(elements), np.bool_)
    kept[pairs.firsts] = True
    return filtered(type, offsets, elements, kept & ~null_mask(elements))


@macro(*_names("unique"))
def count_distinct(lists: Expr) -> Expr:
    """The number of distinct elements."""
    return Call("cast", (call("length", call("list_distinct", lists)),), types.UBIGINT)


@scalar(*_names("sort"), typer=_of_list(VARCHAR, VARCHAR, optional=2))
@per_value(2, 3)
def sort(type: SqlType, lists: Vector, order: str = "ASC", nulls: str = "NULLS LAST") -> Vector:
    """In order: 'ASC' or 'DESC', and 'NULLS FIRST' or 'NULLS LAST'."""
    if order.upper() not in ("ASC", "DESC") or nulls.upper() not in ("NULLS FIRST", "NULLS LAST"):
        raise DataError("a list is sorted 'ASC' or 'DESC', and 'NULLS FIRST' or 'NULLS LAST'")
    offsets, elements = nested.list_parts(lists)
    direction = Direction(order.upper() == "DESC", nulls.upper() == "NULLS FIRST")
    keys = [Numbers(BIGINT, nested.owners(offsets)), elements]
    rows = sort_rows(keys, [Direction(), direction], len(elements))
    return nested.lists(type, offsets, elements.take(rows))


@macro(*_names("reverse_sort"))
def sort_backwards(lists: Expr, nulls: Expr | None = None) -> Expr:
    """In descending order."""
    return call("list_sort", lists, Literal("DESC", VARCHAR), *([nulls] if nulls else []))


@scalar(
    "array_to_string",
    typer=lambda args: Lenient((_TEXTS, VARCHAR), VARCHAR) if len(args) == 2 else None,
)
def to_text(_type: SqlType, lists: Vector, separator: Vector) -> Vector:
    """The elements that are not NULL as text, with a separator between them."""
    offsets, elements = nested.list_parts(lists)
    present = ~null_mask(elements)
    kept = nested.offsets_of(present)[offsets]
    text = join_lists(kept, elements.take(true_rows(present)), separator)
    return text.masked((np.diff(kept) > 0) | (np.diff(offsets) == 0))


def _series(inclusive: bool, *bounds: Vector) -> Vector:
    given = [longs(bound) for bound in bounds]
    zeros = np.zeros_like(given[0])
    start, stop, step = (zeros, given[0], zeros + 1) if len(given) == 1 else (*given, zeros + 1)[:3]
    nested.check_element_count(
        (np.sign(step) * (stop * 1.0 - start) / np.abs(step).clip(1)).clip(0).sum()
    )
    ahead = np.where(step > 0, stop >= start, stop <= start) & (step != 0)
    counts = (np.abs(stop - start) - (not inclusive)) // np.abs(step).clip(1) + 1
    counts *= ahead
    numbers = np.repeat(start, counts) + nested.spans(zeros, counts) * np.repeat(step, counts)
    return nested.lists(types.list_of(BIGINT), nested.offsets_of(counts), Numbers(BIGINT, numbers))


@macro("range", "generate_series")
def _series_of_moments(start: Expr, _stop: Expr, _step: Expr) -> None:
    if start.type.is_temporal:
        raise UnsupportedError("a list of dates is not supported", hint="call it in FROM")


for _name, _end in (("range", "up to"), ("generate_series", "through")):
    for _count in (1, 2, 3):
        _doc = f"The integers from a start, or 0, {_end} a stop, by a step or 1."
        scalar(_name, args=(BIGINT,) * _count, returns=types.list_of(BIGINT), doc=_doc)(
            functools.partial(_series, _end == "through")
        )
