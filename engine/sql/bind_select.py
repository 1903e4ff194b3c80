"""Bind one SELECT, clause by clause, in the order in which they take effect."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.functions.evaluate import fold
from engine.functions.registry import call, is_volatile
from engine.plan.expr import Column, Expr, Literal, columns_of, substitute, walk
from engine.plan.logical import (
    Aggregate,
    Project,
    as_columns,
    conjuncts_of,
    extend,
    filtered,
    one_row,
)
from engine.plan.rel import Rel
from engine.sql.bind_aggregate import GroupBinder
from engine.sql.bind_expr import ExprBinder, explicit_cast, field_of
from engine.sql.bind_from import bind_from
from engine.sql.bind_window import Windows, numbered
from engine.sql.grouping_sets import KeySet, grouping_sets
from engine.sql.hints import with_hints
from engine.sql.invocation import Ordering, direction_of, sort_keys
from engine.sql.scope import Named, Relation, Scope
from engine.sql.select_list import Item, position_in, select_items
from engine.sql.syntax import consume, name_of, span_of, unsupported, without_parentheses
from engine.sql.table_functions import element_type, unnested

_CLAUSES = ("with_", "from_", "joins", "where", "group", "having", "windows", "qualify")


class _SelectBinder(GroupBinder):
    """Windows and UNNEST, too, are columns until their turn comes."""

    def __init__(
        self, scope: Scope, aliases: dict[str, exp.Expr], arrival: Ordering, windows: Windows
    ) -> None:
        super().__init__(scope, aliases, arrival)
        self.windows = windows
        self.elements: dict[Expr, Column] = {}
        """For each list that is unnested, the column of its elements."""
        self.volatile: dict[Column, Expr] = {}
        """Entries such as `random()`, of which no two are the same value."""

    def window(self, node: exp.Window) -> Expr:
        return super().window(node) if self.clause == "HAVING" else self.windows.bind(self, node)

    def unnest(self, node: exp.Anonymous) -> Expr:
        if self.clause != "SELECT":
            return super().unnest(node)
        values, _ = self._unnested(node)
        if values.type.name == "STRUCT" and values not in self.elements.values():
            raise BindError("UNNEST of a struct must be a whole entry of the select list")
        return values

    def entries(self, item: Item) -> Iterator[tuple[str, Expr]]:
        """The item's name and value. UNNEST of a struct has one for each field."""
        node = item.source.unalias() if isinstance(item.source, exp.Expr) else None
        if isinstance(node, exp.Anonymous) and name_of(node).lower() == "unnest":
            with self.hiding(item.name.lower()):
                yield from _fields(item.name, *self._unnested(node))
        else:
            value = item.bound(self)
            if is_volatile(value):
                self.volatile[column := Column(item.name, value.type)] = value
                value = column
            yield item.name, value

    def _unnested(self, node: exp.Anonymous) -> tuple[Expr, float]:
        """The value with its lists unnested, and how many levels are left for its structs."""
        if not node.expressions:
            raise BindError("UNNEST needs a list or a struct")
        value, depth = self(node.expressions[0]), _unnest_depth(node.expressions[1:], self)
        if value.type.name == "STRUCT":
            return value, depth
        while True:
            value = self.elements.setdefault(value, Column("unnest", element_type(value)))
            depth -= 1
            if not depth or value.type.name != "LIST":
                return value, depth

    def test(self, clause: exp.Expr | None) -> list[Expr]:
        if clause is None:
            return []
        self.clause = clause.key.upper()
        condition = self.condition(clause.this)
        self.clause = "SELECT"
        return [condition]

    def computed(self, rel: Rel, exprs: Sequence[Expr]) -> tuple[Rel, list[Expr]]:
        """`rel` with the subqueries of `exprs`, and those expressions over it."""
        rel = self.subqueries.join_to(rel, exprs, self.over_groups)
        return rel, [self.over_groups(expr) for expr in exprs]

    def as_columns(self, rel: Rel, exprs: list[Expr]) -> tuple[Rel, dict[Expr, Column]]:
        rel, columns = as_columns(*self.computed(rel, exprs))
        return rel, dict(zip(exprs, columns, strict=True))

    def unnested(self, rel: Rel) -> Rel:
        """Lists are unnested side by side, and a list that needs an element after them."""
        depths: dict[Column, int] = {}
        levels: dict[int, list[Expr]] = defaultdict(list)
        for lists, element in self.elements.items():
            read = self.subqueries.reads([lists])
            depths[element] = max((depths[c] + 1 for c in read if c in depths), default=0)
            levels[depths[element]].append(lists)
        for _, level in sorted(levels.items()):
            rel = unnested(*self.computed(rel, level), [self.elements[each] for each in level])
        return rel


def bind_select(node: exp.Select, outer: Scope) -> Relation:
    consume(node, *_CLAUSES, "expressions", "distinct", "order", "limit", "offset")
    source = Relation(one_row(), ())
    if clause := node.args.get("from_"):
        source = bind_from(clause.this, node.args.get("joins") or (), outer)
    scope = outer.nested(source.names)
    items = select_items(node.expressions, scope)
    aliases = {e.alias.lower(): e.this for e in node.expressions if isinstance(e, exp.Alias)}
    rel = source.rel
    if clause := node.args.get("where"):
        rel = _where(rel, clause.this, ExprBinder(scope, "WHERE", aliases))

    arrival = tuple((key.column, key.direction) for key in source.order)
    bind = _SelectBinder(scope, aliases, arrival, Windows(node.args.get("windows") or (), arrival))
    group, distinct = node.args.get("group"), node.args.get("distinct")
    by_all = bool(group and (group.args.get("all") or any(map(is_all, group.expressions))))
    sets = None
    if group and not by_all:
        sets = _key_sets(group, items, bind)
    entries = [entry for item in items for entry in bind.entries(item)]
    if by_all:
        sets = [_ungrouped([value for _, value in entries], bind)]
    having, qualify = bind.test(node.args.get("having")), bind.test(node.args.get("qualify"))
    if sets and by_all:
        loose = (each for test in having for each in walk(test) if each in source.rel.column_set)
        sets = [(*sets[0], *(each for each in loose if each not in columns_of(sets[0])))]
    order = _ordering(order_items(node), entries, bind)
    distinct_on = [_selected(each, entries, bind) for each in _distinct_on(distinct)]
    if qualify and not bind.windows.columns:
        raise BindError("QUALIFY needs a window function", span=span_of(node.args["qualify"]))

    grouped = sets is not None or bool(having or bind.aggregates)
    if grouped:
        rel = filtered(*bind.computed(bind.group(rel, sets or [()]), having))
    elif not order and not distinct:
        order = arrival
    rel = filtered(*bind.computed(bind.windows.apply(rel, bind.as_columns, grouped), qualify))
    extras = list(dict.fromkeys([*(value for value, _ in order), *distinct_on]))
    rel, outputs, column_for = _projected(bind.unnested(rel), entries, extras, bind)
    collation = sort_keys(order, column_for)
    if distinct_on or (distinct and not set(rel.columns) <= set(outputs)):
        rel, number = numbered(rel, [column_for[e] for e in distinct_on] or outputs, collation)
        rel = filtered(rel, [call("=", number, Literal(1, types.BIGINT))])
    elif distinct:
        rel = Aggregate(rel, rel.columns)
    names = (Named(None, name, c) for (name, _), c in zip(entries, outputs, strict=True))
    return Relation(with_hints(node, source, rel), tuple(names), collation)


def order_items(query: exp.Expr) -> list[exp.Ordered]:
    clause = query.args.get("order")
    if clause is None:
        return []
    consume(clause, "expressions")
    return list(clause.expressions)


def is_all(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Var) and node.name.upper() == "ALL")


def _unnest_depth(options: list[exp.Expr], bind: ExprBinder) -> float:
    depth = 1.0
    for option in options:
        name = option.name.lower() if isinstance(option, exp.PropertyEQ | exp.Kwarg) else ""
        if name not in ("recursive", "max_depth") or (value := bind(option.expression)).columns:
            raise unsupported("this argument of UNNEST", option)
        number = fold(explicit_cast(value, types.BIGINT)).value or 0
        depth = max(number, 1) if name == "max_depth" else math.inf if number else depth
    return depth


def _fields(name: str, value: Expr, depth: float) -> Iterator[tuple[str, Expr]]:
    if not depth or value.type.name != "STRUCT":
        yield name, value
        return
    for field, _ in value.type.fields:
        yield from _fields(field, field_of(value, field), depth - 1)


def _where(rel: Rel, condition: exp.Expr, bind: ExprBinder) -> Rel:
    """Conjuncts without subqueries come first, so that the subqueries see fewer rows."""
    conjuncts = conjuncts_of([bind.condition(condition)])
    late = [each for each in conjuncts if bind.subqueries.are_in(each)]
    rel = filtered(rel, (each for each in conjuncts if not bind.subqueries.are_in(each)))
    return filtered(bind.subqueries.join_to(rel, late), late)


def _key_sets(clause: exp.Group, items: list[Item], bind: GroupBinder) -> list[KeySet]:
    """Two entries are two keys, even if they are equal. Then all but the last one that `clause`
    names are replaced in `items`, by a key of their own."""
    sets = grouping_sets(clause, lambda key: _group_key(key, items, bind))
    named = dict.fromkeys((place, key) for each in sets for place, key in each if place is not None)
    last = {key: place for place, key in named}
    twins: dict[int | None, Expr] = {}
    for place, key in named:
        if place != last[key]:
            twins[place] = bind.twin(items[place].source, key)
            items[place] = Item(items[place].name, twins[place])
    return [tuple(twins.get(place, key) for place, key in each) for each in sets]


def _group_key(node: exp.Expr, items: list[Item], bind: GroupBinder) -> tuple[int | None, Expr]:
    """A number is a place in the select list, and so is an alias that is no column's name."""
    node = without_parentheses(node)
    is_alias = isinstance(node, exp.Column) and not node.table
    is_alias = is_alias and not bind.scope.own_column(None, name_of(node))
    position = position_in(node, [item.name for item in items]) if node.is_int or is_alias else None
    if position is None:
        return None, bind.key(node)
    with bind.hiding(items[position].name.lower()):
        return position, bind.key(items[position].source)


def _ungrouped(selected: list[Expr], bind: _SelectBinder) -> KeySet:
    """The keys of GROUP BY ALL."""
    later = bind.aggregates | bind.windows.columns | frozenset(bind.elements.values())
    selected = [substitute(each, bind.volatile) for each in selected]
    keys = [e for e in selected if e.columns and later.isdisjoint(bind.subqueries.reads([e]))]
    return tuple(map(bind.key, keys or ([] if bind.aggregates else selected)))


def _ordering(
    items: list[exp.Ordered], entries: list[tuple[str, Expr]], bind: ExprBinder
) -> Ordering:
    if len(items) == 1 and is_all(items[0].this):
        return tuple((value, direction_of(items[0])) for _, value in entries)
    return tuple((_selected(item.this, entries, bind), direction_of(item)) for item in items)


def _selected(node: exp.Expr, entries: list[tuple[str, Expr]], bind: ExprBinder) -> Expr:
    """A value in ORDER BY or DISTINCT ON, where the select list's names come first."""
    position = position_in(node, [name for name, _ in entries])
    if position is None and isinstance(node, exp.Literal):
        raise BindError("ordering by a constant has no effect", span=span_of(node))
    if position is None:
        return bind(node)
    name = entries[position][0].lower()
    if isinstance(node, exp.Column) and name in bind.aliases:
        # Of several entries with one name, the last alias counts.
        position = max(p for p, (each, _) in enumerate(entries) if each.lower() == name)
    return entries[position][1]


def _distinct_on(clause: exp.Distinct | None) -> list[exp.Expr]:
    if clause is None or not (on := clause.args.get("on")):
        return []
    consume(clause, "on")
    return list(on.expressions) if isinstance(on, exp.Tuple) else [on]


def _projected(
    rel: Rel, entries: list[tuple[str, Expr]], extras: list[Expr], bind: _SelectBinder
) -> tuple[Rel, list[Column], dict[Expr, Column]]:
    """A projection, its column for each entry, and that for each entry's or extra's value."""
    wanted = entries + [("$sort", extra) for extra in extras]
    rel, drawn = bind.computed(rel, list(bind.volatile.values()))
    rel = extend(rel, zip(bind.volatile, drawn, strict=True))
    rel, values = bind.computed(rel, [expr for _, expr in wanted])
    column_for: dict[Expr, Column] = {}
    projected: dict[Column, Expr] = {}
    for place, ((name, expr), value) in enumerate(zip(wanted, values, strict=True)):
        # Equal entries get a column each, since a grouping set above may blank only one of them.
        if place < len(entries) or expr not in column_for:
            passes = value in rel.column_set and isinstance(value, Column) and value.name != "$f"
            column = value if passes and value not in projected else Column(name, expr.type)
            assert isinstance(column, Column)
            projected[column] = value
            column_for.setdefault(expr, column)
    return Project(rel, tuple(projected.items())), list(projected)[: len(entries)], column_for
