"""Bind literals, casts, operators and function calls."""

import time
from collections.abc import Sequence

from sqlglot import exp

from engine import types
from engine.errors import BindError, did_you_mean
from engine.functions import lambdas
from engine.functions.casts import caster_for
from engine.functions.coerce import cast
from engine.functions.parsing import UNIT_NAMES
from engine.functions.registry import call
from engine.functions.resolve import check_exists, resolve
from engine.functions.structs import pack
from engine.functions.temporal import FRACTIONAL_UNITS, INTERVAL_MAKERS
from engine.plan.expr import NOT_DISTINCT, Call, Expr, Literal, predicate
from engine.sql import literals
from engine.sql.bind_expr import ExprBinder, binds
from engine.sql.syntax import consume, name_of, unsupported, without_parentheses

# Syntax that is a call of a function, and the node's parts that are its arguments.
_BINARY = ("this", "expression")
CALLS: dict[type[exp.Expr], tuple[str, tuple[str, ...]]] = {
    exp.Add: ("+", _BINARY),
    exp.Sub: ("-", _BINARY),
    exp.Mul: ("*", _BINARY),
    exp.Div: ("/", _BINARY),
    exp.IntDiv: ("//", _BINARY),
    exp.Mod: ("%", _BINARY),
    exp.Pow: ("**", _BINARY),
    exp.DPipe: ("||", _BINARY),
    exp.BitwiseAnd: ("&", _BINARY),
    exp.BitwiseOr: ("|", _BINARY),
    exp.BitwiseLeftShift: ("<<", _BINARY),
    exp.BitwiseRightShift: (">>", _BINARY),
    exp.BitwiseNot: ("~", ("this",)),
    exp.Abs: ("abs", ("this",)),
    exp.NullSafeEQ: (NOT_DISTINCT, _BINARY),
    exp.StartsWith: ("^@", _BINARY),
    exp.ArrayOverlaps: ("&&", _BINARY),
    exp.ArrayContainsAll: ("@>", _BINARY),
    exp.ArrayContainedBy: ("@>", ("expression", "this")),
    exp.Glob: ("glob", _BINARY),
    exp.RegexpLike: ("regexp_matches", _BINARY),
    exp.RegexpFullMatch: ("regexp_full_match", _BINARY),
    exp.Left: ("left", _BINARY),
    exp.Right: ("right", _BINARY),
    exp.StrPosition: ("position", ("this", "substr")),
    exp.Substring: ("substring", ("this", "start", "length")),
    exp.Overlay: ("overlay", (*_BINARY, "from_", "for_")),
    exp.AtTimeZone: ("timezone", ("zone", "this")),
}
TRIMS = {"LEADING": "ltrim", "TRAILING": "rtrim"}
# The moment at which the statement began, in one type or another.
CLOCKS = {
    **dict.fromkeys(("current_date", "today"), types.DATE),
    **dict.fromkeys(("localtimestamp", "current_localtimestamp"), types.TIMESTAMP),
    **dict.fromkeys(("localtime", "current_localtime"), types.TIME),
    **dict.fromkeys(
        ("now", "current_timestamp", "get_current_timestamp", "transaction_timestamp"),
        types.TIMESTAMPTZ,
    ),
}
CLOCK_KEYWORDS: dict[type[exp.Expr], str] = {
    exp.CurrentDate: "current_date",
    exp.CurrentTimestamp: "current_timestamp",
    exp.Localtimestamp: "localtimestamp",
    exp.Localtime: "localtime",
}


@binds(exp.Literal)
def _literal(_: ExprBinder, node: exp.Literal) -> Expr:
    return Literal(node.this, types.VARCHAR) if node.is_string else literals.number(node.this)


@binds(exp.RawString, exp.ByteString, exp.National)
def _other_string(_: ExprBinder, node: exp.Expr) -> Expr:
    return Literal(node.this, types.VARCHAR)


@binds(exp.Null, exp.Boolean)
def _keyword(_: ExprBinder, node: exp.Expr) -> Expr:
    return (
        Literal(None, types.NULL)
        if isinstance(node, exp.Null)
        else Literal(node.this, types.BOOLEAN)
    )


@binds(exp.Interval)
def _interval(bind: ExprBinder, node: exp.Interval) -> Expr:
    if isinstance(node.unit, exp.IntervalSpan):
        raise unsupported("an INTERVAL from one unit TO another", node)
    amount, written = bind(node.this), node.text("unit").lower()
    if not written:
        return _typed(amount, types.INTERVAL)
    if node.args.get("fraction_in_string"):
        return _typed(Literal(f"{node.name} {written}", types.VARCHAR), types.INTERVAL)
    if written not in UNIT_NAMES:
        raise BindError(
            f'"{written}" is not a unit of time', hint=did_you_mean(written, UNIT_NAMES)
        )
    unit, amount = UNIT_NAMES[written], cast(amount, types.DOUBLE)
    if unit not in FRACTIONAL_UNITS:
        amount = cast(call("trunc", amount), types.BIGINT)
    return call(INTERVAL_MAKERS[unit], amount)


@binds(exp.Cast, exp.TryCast)
def _cast(bind: ExprBinder, node: exp.Cast) -> Expr:
    consume(node, "this", "to", "safe")
    name = "try_cast" if isinstance(node, exp.TryCast) else "cast"
    return _typed(bind(node.this), literals.bind_type(node.to), name)


def _typed(value: Expr, type: types.SqlType, name: str = "cast") -> Expr:
    """A literal stays inside its cast, where it no longer adapts to the types around it."""
    if value.type is not type:
        caster_for(value.type, type)
    elif not isinstance(value, Literal):
        return value
    return Call(name, (value,), type)


@binds(exp.Neg)
def _negation(bind: ExprBinder, node: exp.Neg) -> Expr:
    operand = without_parentheses(node.this)
    if isinstance(operand, exp.Literal) and operand.is_number:
        return literals.number("-" + operand.this)
    return call("-", bind(operand))


@binds(*CALLS)
def _operator(bind: ExprBinder, node: exp.Expr) -> Expr:
    name, parts = CALLS[type(node)]
    consume(node, *parts, "safe", "typed")
    if isinstance(node.this, exp.BitwiseNot) and name in ("+", "-", "*", "/", "//", "%", "**"):
        # DuckDB applies the arithmetic first, and sqlglot the `~`.
        raise unsupported("`~` before arithmetic without parentheses", node)
    return resolve(name, [bind(node.args[part]) for part in parts if node.args.get(part)])


@binds(exp.Like, exp.ILike)
def _like(bind: ExprBinder, node: exp.Binary, escape: exp.Expr | None = None) -> Expr:
    consume(node, "this", "expression", "negate")
    value, pattern = bind(node.this), bind(node.expression)
    if escape is None:
        matches = call(node.key, value, pattern)
    else:
        matches = call(f"{node.key}_escape", value, pattern, bind(escape))
    return predicate("not", matches) if node.args.get("negate") else matches


@binds(exp.RegexpILike)
def _matches_in_any_case(bind: ExprBinder, node: exp.RegexpILike) -> Expr:
    consume(node, *_BINARY)
    return call(
        "regexp_matches", bind(node.this), bind(node.expression), Literal("i", types.VARCHAR)
    )


@binds(exp.Escape)
def _escape(bind: ExprBinder, node: exp.Escape) -> Expr:
    if not isinstance(node.this, exp.Like | exp.ILike):
        raise unsupported("ESCAPE outside LIKE", node)
    return _like(bind, node.this, node.expression)


@binds(exp.Trim)
def _trim(bind: ExprBinder, node: exp.Trim) -> Expr:
    consume(node, "this", "expression", "position")
    given = (bind(each) for each in (node.this, node.expression) if each is not None)
    return call(TRIMS.get(node.args.get("position") or "", "trim"), *given)


@binds(*CLOCK_KEYWORDS)
def _clock_keyword(_: ExprBinder, node: exp.Expr) -> Expr:
    consume(node)
    return _now(node, CLOCKS[CLOCK_KEYWORDS[type(node)]])


def _now(node: exp.Expr, type: types.SqlType) -> Expr:
    micros = node.root().meta.setdefault("now", time.time_ns() // 1000)
    return cast(Literal(micros, types.TIMESTAMP), type)


@binds(exp.Array)
def _list(bind: ExprBinder, node: exp.Array) -> Expr:
    match node.expressions:
        case [exp.Comprehension() as each]:
            consume(each, "this", "expression", "iterator", "condition")
            lists, names = bind(each.args["iterator"]), [each.expression]
            if condition := each.args.get("condition"):
                lists = _lambda(bind, "list_filter", lists, names, condition)
            return _lambda(bind, "list_transform", lists, names, each.this)
    return resolve("list_value", [bind(each) for each in node.expressions])


@binds(exp.Tuple)
def _row(bind: ExprBinder, node: exp.Tuple) -> Expr:
    return call("row", *map(bind, node.expressions))


@binds(exp.Struct)
def _struct(bind: ExprBinder, node: exp.Expr) -> Expr:
    fields = {}
    for field in node.expressions:
        if not isinstance(field, exp.PropertyEQ | exp.Column):
            raise BindError("each field of a struct needs a name", hint="write name := value")
        value = field if isinstance(field, exp.Column) else field.expression
        fields[name_of(field.this)] = bind(value)
    if not fields:
        raise unsupported("a struct without fields", node)
    if len({name.lower() for name in fields}) < len(node.expressions):
        raise BindError("the fields of a struct need different names")
    return pack(**fields)


@binds(exp.ToMap)
def _map(bind: ExprBinder, node: exp.ToMap) -> Expr:
    entries = node.this.expressions
    keys = (
        exp.Column(this=e.this) if isinstance(e.this, exp.Identifier) else e.this for e in entries
    )
    sides = keys, (entry.expression for entry in entries)
    return call("map", *(resolve("list_value", list(map(bind, side))) for side in sides))


@binds(exp.Bracket)
def _subscript(bind: ExprBinder, node: exp.Bracket) -> Expr:
    if len(node.expressions) != 1:
        raise BindError("a subscript takes one index, key or slice")
    value, [index] = bind(node.this), node.expressions
    if not isinstance(index, exp.Slice):
        name = {"STRUCT": "struct_extract", "MAP": "map_extract_value"}.get(value.type.name)
        return resolve(name or "list_extract", [value, bind(index)])
    step = index.args.get("step")
    ends = (-1, 1) if isinstance(step, exp.Neg) else (1, -1)
    given = zip((index.this, index.expression), ends, strict=True)
    bounds = [bind(bound) if bound else Literal(end, types.BIGINT) for bound, end in given]
    return call("list_slice", value, *bounds, *([bind(step)] if step else []))


@binds(exp.Dot)
def _dot(bind: ExprBinder, node: exp.Dot) -> Expr:
    """A field of a struct, or a call with its first argument in front."""
    subject, after = _as_value(node.this), node.expression
    if isinstance(after, exp.Anonymous):
        return bind(exp.Anonymous(this=after.this, expressions=[subject, *after.expressions]))
    if not isinstance(after, exp.Identifier):
        raise unsupported(f"{after.key.upper()} after a dot", node)
    return call("struct_extract", bind(subject), Literal(name_of(after), types.VARCHAR))


def _as_value(node: exp.Expr) -> exp.Expr:
    """sqlglot leaves bare identifiers before a call's dot, and for a lambda's parameters."""
    if isinstance(node, exp.Dot) and isinstance(node.this, exp.Identifier):
        if isinstance(node.expression, exp.Identifier):
            return exp.Column(this=node.expression.copy(), table=node.this.copy())
    return exp.Column(this=node.copy()) if isinstance(node, exp.Identifier) else node


@binds(exp.Identifier)
def _identifier(bind: ExprBinder, node: exp.Identifier) -> Expr:
    return bind(_as_value(node))


def _lambda(
    bind: ExprBinder, function: str, lists: Expr, parameters: Sequence[exp.Expr], body: exp.Expr
) -> Expr:
    names = [parameter.name.lower() for parameter in parameters]
    if len(names) > 2:
        raise BindError("a lambda takes an element and, if wanted, its position")
    level, around = 0, body.parent
    while around is not None:
        level, around = level + isinstance(around, exp.Lambda | exp.Comprehension), around.parent
    meanings = lambdas.variables(f"{names[0]}#{level}", lists)
    inner = bind.with_variables(dict(zip(names, meanings, strict=False)))
    return lambdas.with_lambda(function, lists, meanings[0], inner(body))


@binds(exp.Anonymous)
def _function(bind: ExprBinder, node: exp.Anonymous) -> Expr:
    name = name_of(node).lower()
    match node.expressions:
        case _ if name in CLOCKS:
            if node.expressions:
                raise BindError(f'"{name}" takes no arguments')
            return _now(node, CLOCKS[name])
        case [value] if name == "age":
            return call(name, cast(_now(node, types.DATE), types.TIMESTAMP), bind(value))
        case [value] if name == "ago":
            return call("-", _now(node, types.TIMESTAMPTZ), bind(value))
        case [value] if name == "date":
            return _typed(bind(value), types.DATE)
        case [lists, exp.Lambda() as each] if name in lambdas.TRANSFORMS + lambdas.FILTERS:
            return _lambda(bind, name, bind(lists), each.expressions, each.this)
        case [] if name == "map":
            return call(name, resolve("list_value", []), resolve("list_value", []))
        case _ if name == "struct_pack":
            return _struct(bind, node)
    if function := bind.scope.catalog.functions.get(name):
        bound: Expr = function.call([bind(arg) for arg in node.expressions])
        return bound
    check_exists(name, bind.scope.catalog.functions)
    return resolve(name, [bind(arg) for arg in node.expressions])
