"""Regular expressions, in RE2's syntax, which both Arrow and DuckDB use."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from engine import types
from engine.columns import nested
from engine.columns.combine import interleave
from engine.columns.grouping import group_rows, repeats_often
from engine.columns.pasting import Ranges, pasted
from engine.columns.vector import Boxed, Vector, booleans, buffer_values, constant, validity
from engine.errors import BindError, DataError, UnsupportedError
from engine.functions import search
from engine.functions.coerce import cast
from engine.functions.evaluate import constant_value
from engine.functions.parsing import matches
from engine.functions.registry import call, macro, per_value, scalar
from engine.functions.strings import MARK, split_at_marks
from engine.functions.structs import pack
from engine.functions.text import size
from engine.plan.expr import Call, Expr, Literal
from engine.types import BOOLEAN, INTEGER, VARCHAR, SqlType

_TEXTS = types.list_of(VARCHAR)
_SPLITS = ("regexp_split_to_array", "string_split_regex", "str_split_regex")
_WANTED = "(?P<wanted>"
# What may hide a parenthesis, the opening of a capturing group, or another parenthesis.
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]])*\]|(?P<group>\((?:\?P?<\w+>|(?!\?)))"
    r"|[()]",
    re.DOTALL,
)
_GLOB = re.compile(r"\\(?P<escaped>.)|\[(?P<negated>!?)(?P<set>.[^]]*)\]|.", re.DOTALL)


def _regex_function(
    *names: str, optional: Sequence[SqlType], returns: SqlType, required: int = 2
) -> Callable[[Callable[..., Vector]], None]:
    """Declare a function of a string, a pattern and more, for each number of arguments."""

    def declare(function: Callable[..., Vector]) -> None:
        for count in range(len(optional) + 1):
            args = (VARCHAR,) * required + tuple(optional[:count])
            run = per_value(1, 2, 3)(_once_for_repeats(function))
            scalar(*names, args=args, returns=returns)(run)

    return declare


def _once_for_repeats(function: Callable[..., Vector]) -> Callable[..., Vector]:
    """A match takes several times as long as to find that a string has come before."""

    @functools.wraps(function)
    def run(value: Vector, *rest: Any) -> Vector:
        if not repeats_often(value):
            return function(value, *rest)
        groups = group_rows([value], len(value))
        return function(value.take(groups.firsts), *rest).take(groups.ids)

    return run


def _with_options(pattern: str, options: str) -> str:
    flags = {"i": "", "s": ""}
    for option in options.replace(" ", ""):
        if option in "ci":
            flags["i"] = option.strip("c")
        elif option in "smnp":
            flags["s"] = "s" * (option == "s")
        elif option != "l":
            raise DataError(f'"{option}" is not an option of this regular expression function')
    if "l" in options:
        pattern = "".join(f"\\x{{{ord(character):x}}}" for character in pattern)
    # Unbalanced parentheses would pass once the pattern is inside others.
    _matches_nothing(pattern)
    return f"(?{''.join(flags.values())}:{pattern})"


def _only_group(pattern: str, wanted: int) -> str | None:
    """The pattern with just one capturing group, which has a name as Arrow requires."""
    numbers = itertools.count()

    def rewrite(token: re.Match[str]) -> str:
        if not token["group"]:
            return token[0]
        return _WANTED if next(numbers) == wanted else "(?:"

    rewritten = _TOKEN.sub(rewrite, f"({pattern})")
    return rewritten if 0 <= wanted < next(numbers) else None


@_regex_function("regexp_matches", optional=[VARCHAR], returns=BOOLEAN)
def has_match(value: Vector, pattern: str, options: str = "") -> Vector:
    """Whether some part of the string matches. Options: `i` any case, `s` a dot matches a line
    break, `l` the pattern is plain text."""
    return booleans(matches(value, _with_options(pattern, options)))


@_regex_function("regexp_full_match", optional=[VARCHAR], returns=BOOLEAN)
def is_match(value: Vector, pattern: str, options: str = "") -> Vector:
    """Also `SIMILAR TO`: whether the whole string matches."""
    return booleans(matches(value, f"^{_with_options(pattern, options)}$"))


@_regex_function("glob", optional=[], returns=BOOLEAN)
def glob(value: Vector, pattern: str) -> Vector:
    """`GLOB`: whether the string fits a pattern with `*`, `?` and `[a-z]`."""

    def translate(token: re.Match[str]) -> str:
        if token["set"]:
            members = re.sub(r"[][^]", r"\\\g<0>", token["set"])
            return f"[{'^' * len(token['negated'])}{members}]"
        wild = {"*": ".*", "?": ".", "[": "$.", "\\": "$."}
        return wild.get(token[0]) or f"\\x{{{ord(token[0][-1]):x}}}"

    return booleans(matches(value, f"(?s)^{_GLOB.sub(translate, pattern)}$"))


@_regex_function("regexp_extract", optional=[INTEGER, VARCHAR], returns=VARCHAR)
def extract(value: Vector, pattern: str, group: int = 0, options: str = "") -> Vector:
    """The first match, or one of its groups; empty if there is none. Given a list of names in place
    of the group, a struct of the groups."""
    if not 0 <= group <= 9:
        raise DataError("the group of regexp_extract must be from 0 to 9")
    named, nothing = _only_group(_with_options(pattern, options), group), constant(VARCHAR, "")
    if named is None:
        return constant(VARCHAR, "", len(value))
    [found] = pc.extract_regex(value.array, named).flatten()
    return Boxed(VARCHAR, pc.coalesce(found, nothing.array[0]))


@macro("regexp_extract")
def _extract_named(value: Expr, pattern: Expr, names: Expr, *options: Expr) -> Expr | None:
    if names.type is VARCHAR and not options:
        return call("regexp_extract", value, pattern, Literal(0, INTEGER), names)
    if not names.type.is_nested:
        return None
    listed = constant_value(names, _TEXTS, "the list of names")
    fields = listed.as_py() if listed is not None else []
    if not (fields and all(fields) and len(set(map(str.lower, fields))) == len(fields)):
        raise BindError("regexp_extract needs one or more different names")
    groups = (Literal(number + 1, INTEGER) for number in range(len(fields)))
    parts = (call("regexp_extract", value, pattern, group, *options) for group in groups)
    struct = pack(**dict(zip(fields, parts, strict=True)))
    return Call("case", (call("is null", value), Literal(None, struct.type), struct), struct.type)


@_regex_function("regexp_extract_all", optional=[INTEGER, VARCHAR], returns=_TEXTS)
def extract_all(value: Vector, pattern: str, group: int = 0, options: str = "") -> Vector:
    """Every match, or one group of each, as a list."""
    named = _only_group(_with_options(pattern, options), group)
    if named is None:
        raise DataError(f"the regular expression has no group {group}")
    marked = pc.replace_substring_regex(value.array, named, MARK.join([b"", b"\\0", b"\\1", b""]))
    offsets, pieces = split_at_marks(marked)
    places = nested.spans(offsets[:-1] + 2, np.diff(offsets) // 3, 3)
    offsets, found = nested.offsets_of(np.diff(offsets) // 3), pieces.take(places)
    if not _matches_nothing(_group_body(named)):
        # Such a group is empty only where it took no part in the match.
        found = found.masked(size(found) > 0)
    if not _matches_nothing(named):
        return nested.lists(_TEXTS, offsets, found)
    # RE2 skips an empty match right after another match, and DuckDB does not.
    sizes, last = size(pieces), np.isin(np.arange(len(places)) + 1, offsets)
    skipped = (sizes[places - 1] > 0) & ((sizes[places + 1] > 0) | last)
    slots = nested.offsets_of(1 + skipped)
    blanks = slots[:-1][skipped] + 1, constant(VARCHAR, "", int(skipped.sum()))
    return nested.lists(
        _TEXTS, slots[offsets], interleave(VARCHAR, slots[-1], [(slots[:-1], found), blanks])
    )


def _group_body(named: str) -> str:
    start, depth = named.index(_WANTED) + len(_WANTED), 1
    for token in _TOKEN.finditer(named, start):
        depth += token[0].startswith("(") - (token[0] == ")")
        if not depth:
            break
    return named[start : token.start()]


def _matches_nothing(pattern: str) -> bool:
    return bool(matches(constant(VARCHAR, ""), pattern)[0])


@_regex_function("regexp_replace", required=3, optional=[VARCHAR], returns=VARCHAR)
def replace(value: Vector, pattern: str, replacement: str, options: str = "") -> Vector:
    r"""The first match replaced, or with the option `g` every one. `\1` stands for a group."""
    pattern = _with_options(pattern, options.replace("g", ""))
    if "g" not in options:
        # Arrow's own limit matches twice, the second time without the context that `\b` needs.
        groups = sum(bool(token["group"]) for token in _TOKEN.finditer(pattern))
        return _replace_first(value, pattern, replacement, groups)
    return Boxed(VARCHAR, pc.replace_substring_regex(value.array, pattern, replacement))


def _replace_span(value: Vector, pattern: str, text: str) -> Vector:
    """RE2 finds where a match lies three times as fast as what its groups hold."""
    [found] = pc.extract_regex_span(value.array, _only_group(pattern, 0)).flatten()
    whole, matched = Ranges.of(value), validity(found)
    spans = buffer_values(found.values, np.dtype(np.int64)).reshape(-1, 2).T
    before = spans[0].copy() if matched is None else np.where(matched, spans[0], whole.sizes)
    passed = before + (spans[1] if matched is None else spans[1] * matched)
    after = Ranges(whole.data, whole.starts + passed, whole.sizes - passed)
    between = Ranges.of(constant(VARCHAR, text, len(value))).only(matched)
    return pasted(VARCHAR, whole._replace(sizes=before), between, after)


def _replace_first(value: Vector, pattern: str, replacement: str, groups: int) -> Vector:
    """A last group swallows the rest of the string, so there is no second match."""
    pc.replace_substring_regex(value.array[:1], pattern, replacement)
    if "\\" not in replacement:
        return _replace_span(value, pattern, replacement)
    if groups > 7:
        return Boxed(
            VARCHAR,
            pc.replace_substring_regex(value.array, pattern, replacement, max_replacements=1),
        )

    def shift(reference: re.Match[str]) -> str:
        return f"\\{int(reference[1]) + 1}" if reference[1].isdigit() else reference[0]

    shifted = re.sub(r"\\(.)", shift, replacement) + f"\\{groups + 2}"
    return Boxed(VARCHAR, pc.replace_substring_regex(value.array, f"({pattern})((?s:.*))", shifted))


@_regex_function(*_SPLITS, optional=[VARCHAR], returns=_TEXTS)
def split(value: Vector, pattern: str, options: str = "") -> Vector:
    """The pieces between the matches, as a list."""
    if not pattern:
        return search.split(value, constant(VARCHAR, "", len(value)))
    if _matches_nothing(pattern := _with_options(pattern, options)):
        raise UnsupportedError("splitting at a pattern that can match no text is not supported")
    offsets, pieces = split_at_marks(pc.replace_substring_regex(value.array, pattern, MARK))
    return nested.lists(_TEXTS, offsets, pieces)


@macro(*_SPLITS)
def _split_unless_null(value: Expr, pattern: Expr, *options: Expr) -> Expr:
    never = Literal(r"[^\s\S]", VARCHAR)
    if pattern.type in (VARCHAR, types.NULL):
        pattern = Call("coalesce", (cast(pattern, VARCHAR), never), VARCHAR)
    return call(_SPLITS[0], value, pattern, *options)


@scalar("regexp_escape", args=(VARCHAR,), returns=VARCHAR)
def escape(value: Vector) -> Vector:
    """A pattern that matches just this text."""
    return Boxed(
        VARCHAR, pc.replace_substring_regex(value.array, r"[^\w\x{80}-\x{10FFFF}]", r"\\\0")
    )
