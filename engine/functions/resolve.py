"""Turn the name that a query calls into an expression."""

import functools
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
        |to|from|make|bitstring|get|format|histogram|arg|url|md5|jaro|decimal|approx|__\w+?)_\w+
    |\w+_(grapheme|json|description|escape|comparable|aggr|type|state)
    |add|alias|assert_true|bar|base64|binom|bit_position|bitstring|can_cast_implicitly|combine
    |constant_or_null|create_sort_key|currval|damerau_levenshtein|divide|equi_width_bins|favg
    |finalize|formatreadable\w+|gen_random_uuid|generate_subscripts|getvariable|grade_up|hash
    |hive_partition_component|in_search_path|index_key|invoke|is_histogram_other_bin|jaccard|json
    |lttb|multiply|nextval|normalized_interval|path_join|reduce|regexp_split_to_table|remap_struct
    |session_user|set_bit|setseed|setval|sha1|sha256|sleep_ms|stats|subtract|sum_no_overflow|switch
    |try|txid_current|unbin|unpivot_list|user|uuid|uuidv[47]|version|vertex_extract|write_log
    """,
    re.VERBOSE,
)
_signature = functools.cache(inspect.signature)


def resolve(name: str, args: Sequence[Expr]) -> Expr:
    for expand in MACROS.get(name, ()):
        try:
            _signature(expand).bind(*args)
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
    return sorted(
        name for name in {*SCALARS, *MACROS, *AGGREGATES} if name.isidentifier() and name != "not"
    )
