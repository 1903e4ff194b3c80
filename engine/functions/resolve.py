"""Turn the name that a query calls into an expression."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Sequence

from engine.errors import BindError, UnsupportedError, did_you_mean
from engine.functions.aggregate_registry import AGGREGATES
from engine.functions.registry import MACROS, SCALARS, call, refusal
from engine.plan.expr import Expr

# Functions of DuckDB, by name or by family. They count only where Tephra has no such function.
_LACKING = re.compile(
    r"""
    (array|list|map|struct|json|variant|enum|union|uuid|parse|current|collate|icu|pg|st|has|inet
        |to|from|make|bitstring|get|format|histogram|arg|url|md5|sha|jaro|decimal|approx)_\w+
    |\w+_(grapheme|json|description|escape|comparable|similarity|error)
    |aggregate|ago|alias|apply|assert_true|bar|binom|bit_position|bitstring|can_cast_implicitly
    |cast_to_type|combine|constant_or_null|create_sort_key|currval|damerau_levenshtein|decode
    |equi_width_bins|finalize|formatreadable\w+|generate_subscripts|getvariable|grade_up|hash
    |histogram|invoke|jaccard|json|lttb|nextval|normalized_interval|path_join|printf|format|reduce
    |regexp_split_to_table|remap_struct|replace_type|set_bit|setseed|sha1|sha256|sleep_ms|stats
    |switch|txid_current|unbin|unhex|uuid|uuidv[47]|vector_type|version|session_user|user|try
    |reservoir_quantile|gen_random_uuid|base64|unnest
    """,
    re.VERBOSE,
)


def resolve(name: str, args: Sequence[Expr]) -> Expr:
    for expand in MACROS.get(name, ()):
        try:
            inspect.signature(expand).bind(*args)
        except TypeError:
            continue
        if (expansion := expand(*args)) is not None:
            return expansion
    if name not in SCALARS:
        raise refusal(name, args)
    return call(name, *args)


def check_exists(name: str, user_functions: Iterable[str]) -> None:
    if (name in SCALARS or name in MACROS) and not name.startswith("$"):
        return
    hint = did_you_mean(name, [*function_names(), *user_functions])
    if _LACKING.fullmatch(name):
        raise UnsupportedError(f'the function "{name}" is not supported', hint=hint)
    raise BindError(f'function "{name}" does not exist', hint=hint)


def function_names() -> list[str]:
    """The names by which a query can call scalar and aggregate functions."""
    return sorted(name for name in {*SCALARS, *MACROS, *AGGREGATES} if name.isidentifier())
