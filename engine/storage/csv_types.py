"""Give a column of CSV text the type that holds every one of its values unchanged."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from engine import types
from engine.columns.batch import Batch
from engine.columns.convert import from_arrow
from engine.errors import DataError
from engine.functions.evaluate import Evaluator
from engine.plan.expr import Call, Column, Literal
from engine.storage.drift import conform
from engine.storage.options import ReadOptions
from engine.types import MAX_PRECISION, SqlType

# A leading zero or plus sign marks a code, such as a postcode or a telephone number.
_WHOLE = r"-?(0|[1-9]\d*)"
_NUMBER = rf"({_WHOLE}(\.\d*)?|-?\.\d+)([eE][+-]?\d+)?"
_NOT_FINITE = r"(?i:-?(nan|inf|infinity))"
_DAY = r"\d{4}[-/]\d\d[-/]\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d{1,%d})?)?"
_PATTERNS = {
    types.BOOLEAN: "(?i:true|false)",
    types.DATE: _DAY,
    types.TIMESTAMP: rf"{_DAY}([ T]{_CLOCK % 6})?",
    types.TIMESTAMP_NS: rf"{_DAY}([ T]{_CLOCK % 9})?",
    types.TIMESTAMPTZ: rf"{_DAY}[ T]{_CLOCK % 6}(Z|[+-]\d\d(:?\d\d)?)",
    types.TIME: r"\d\d:\d\d:\d\d(\.\d{1,6})?",
}
_GROUPED = r"-?[1-9]\d{0,2}([., ]\d{3})+"
_DOUBTFUL = {
    r" *\d\d?[/.-]\d\d?[/.-]\d{4}( [\d:.]+)? *": "give dateformat or timestampformat",
    rf" *({_GROUPED}|{_WHOLE})([.,]\d+)? *": "give decimal_separator and thousands",
}
_SAFE_DIGITS = 15
_GLANCE_ROWS = 64


class Cells(NamedTuple):
    """One file's part of a column."""

    text: pa.Array
    delimiter: str


def infer(parts: Sequence[Cells], options: ReadOptions) -> list[pa.Array]:
    """The parts, all as one type. Every value has its say, in whichever file it is."""
    texts = [part.text for part in parts]
    if all(text.null_count == len(text) for text in texts):
        return texts
    try:
        whole = pa.concat_arrays([_plain_numbers(part, options) for part in parts])
    except DataError:
        return texts
    # Most types are ruled out by a glance, which spares a pass over all the rows for each.
    glance = whole.drop_null()[:_GLANCE_ROWS]
    for convert in _converters(options):
        with contextlib.suppress(pa.ArrowInvalid, DataError):
            if convert(glance, False) is not None and (typed := convert(whole, True)) is not None:
                if pa.types.is_floating(typed.type) and _is_ambiguous(parts, options):
                    break
                edges = itertools.pairwise([0, *itertools.accumulate(map(len, texts))])
                return [typed[start:stop] for start, stop in edges]
    return texts


def why_text(text: pa.Array) -> str | None:
    """For a column that stayed text though it looks like numbers or dates: why, and the remedy."""
    text = text.drop_null()
    if not len(text) or not _matches(text[:_GLANCE_ROWS], r".*\d.*").true_count:
        return None
    for pattern, advice in _DOUBTFUL.items():
        if _all_match(text[:_GLANCE_ROWS], pattern) and _all_match(text, pattern):
            if len(marked := text.filter(pc.invert(_matches(text, r" *-?\d+ *")))):
                return f"since {marked[0].as_py()!r} can be read in several ways; {advice}"
    others = text.filter(pc.invert(_matches(text, r" *[+-]?[\d.]+([eE][+-]?\d+)? *")))
    if 0 < 2 * len(others) < len(text):
        return f"because of {others[0].as_py()[:40]!r}; if that means NULL, give it as nullstr"
    return None


def declared(part: Cells, type: SqlType, options: ReadOptions) -> pa.Array:
    """The text as a type that the user chose."""
    text = _plain_numbers(part, options) if type.is_numeric else part.text
    format = options.dateformat if type is types.DATE else options.timestampformat
    if type.is_temporal and format:
        return _formatted(text, format, type)
    return conform(from_arrow(text, types.VARCHAR), type).array


def _plain_numbers(part: Cells, options: ReadOptions) -> pa.Array:
    """Without surrounding spaces and, if it is all numbers, with a decimal point."""
    text = pc.utf8_trim(part.text, " ")
    mark = options.decimal_separator or ("," if options.thousands == "." else None)
    if options.thousands:
        grouped = rf"-?\d{{1,3}}(\Q{options.thousands}\E\d{{3}})+(\Q{mark or '.'}\E\d*)?"
        ungrouped = pc.replace_substring(text, options.thousands, "")
        text = pc.if_else(_matches(text, grouped), ungrouped, text)
    if mark not in (None, ".") and _matches(text, r"-?\d*\.\d+").true_count:
        raise DataError(f"a number has a point, and the decimal separator is {mark!r}")
    if mark is None and part.delimiter != "," and not options.thousands:
        mark = ","
    if mark and mark != ".":
        local = _NUMBER.replace(r"\.", rf"\Q{mark}\E") + f"|{_NOT_FINITE}"
        if _all_match(text[:_GLANCE_ROWS], local) and _all_match(text, local):
            return pc.replace_substring(text, mark, ".")
    return text


def _is_ambiguous(parts: Sequence[Cells], options: ReadOptions) -> bool:
    """Whether, in the files of some delimiter, every mark could as well separate thousands."""
    if options.decimal_separator or options.thousands:
        return False
    for delimiter in {part.delimiter for part in parts}:
        text = pa.concat_arrays([part.text for part in parts if part.delimiter == delimiter])
        mark = "[.,]" if delimiter == ";" else ","
        if _all_match(text, rf" *-?(\d+|[1-9]\d{{0,2}}{mark}\d{{3}}) *"):
            if not _all_match(text, r" *-?\d+ *"):
                return True
    return False


# Takes text, and whether it is the whole column; gives None if the text is not of its type.
_Converter = Callable[[pa.Array, bool], pa.Array | None]


def _converters(options: ReadOptions) -> Iterator[_Converter]:
    def by_format(format: str, type: SqlType) -> _Converter:
        return lambda text, _: _formatted(text, format, type)

    def by_pattern(pattern: str, type: SqlType) -> _Converter:
        return lambda text, _: _parsed(text, type) if _all_match(text, pattern) else None

    if options.dateformat:
        yield by_format(options.dateformat, types.DATE)
    if options.timestampformat:
        yield by_format(options.timestampformat, types.TIMESTAMP)
    yield by_pattern(_WHOLE, types.BIGINT)
    yield _fractions
    for type, pattern in _PATTERNS.items():
        yield by_pattern(pattern, type)


def _parsed(text: pa.Array, type: SqlType) -> pa.Array:
    if type is types.TIME:
        return conform(from_arrow(text, types.VARCHAR), type).array
    return (pc.replace_substring(text, "/", "-") if type.is_temporal else text).cast(type.arrow)


def _fractions(text: pa.Array, is_whole_column: bool) -> pa.Array | None:
    """DOUBLE; or DECIMAL, if a DOUBLE would lose a digit."""
    if not _all_match(text, f"{_NUMBER}|{_NOT_FINITE}"):
        return None
    if not is_whole_column:
        return text
    # Ids that are too long for BIGINT are not measurements, and nor is a column of only "NaN".
    if _all_match(text, _WHOLE) or _all_match(text, _NOT_FINITE):
        return None
    doubles = text.cast(pa.float64())
    if pc.any(pc.and_not(pc.is_inf(doubles), _matches(text, _NOT_FINITE))).as_py():
        return None
    long = _matches(text, f"[^eE]{{{_SAFE_DIGITS + 1},}}")
    printed = doubles.filter(long).cast(text.type)
    if _digits(text.filter(long)).equals(_digits(printed)):
        return doubles
    whole, scale = (
        pc.max(pc.binary_length(pc.replace_substring_regex(text, other, ""))).as_py()
        for other in (r"^-|\..*", r"^[^.]*\.?")
    )
    fits = whole + scale <= MAX_PRECISION and not pc.any(_matches(text, ".*[eE].*")).as_py()
    return text.cast(pa.decimal128(whole + scale, scale)) if fits else None


def _digits(numbers: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.replace_substring_regex(numbers, r"[-.]|e.*", ""), "0")


def _formatted(text: pa.Array, format: str, type: SqlType) -> pa.Array:
    column = Column("text", types.VARCHAR)
    call = Call("strptime", (column, Literal(format, types.VARCHAR)), types.TIMESTAMP)
    moments = Evaluator(Batch(len(text), {column: from_arrow(text, types.VARCHAR)}))(call)
    return conform(moments, type).array


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def _all_match(text: pa.Array, pattern: str) -> bool:
    return not _matches(text, pattern).false_count
