"""Bind the clauses that see groups: the select list, HAVING, QUALIFY and ORDER BY."""

from sqlglot import exp

from engine import types
from engine.errors import BindError
from engine.plan.expr import Call, Column, Expr, Literal
from engine.plan.logical import Aggregate, as_columns, extend
from engine.plan.rel import Rel
from engine.sql.bind_expr import ExprBinder
from engine.sql.grouping_sets import KeySet, aggregate_by_sets
from engine.sql.invocation import Ordering, Request
from engine.sql.scope import Scope
from engine.sql.syntax import name_of, span_of

_MAX_GROUPING_ARGUMENTS = 63


class GroupBinder(ExprBinder):
    """Binds expressions as if over the rows, with a column in place of each aggregate. Once all
    are bound, `group` makes the Aggregate, and `over_groups` moves an expression above it."""

    def __init__(self, scope: Scope, aliases: dict[str, exp.Expr], arrival: Ordering) -> None:
        """`arrival` is the order that the rows of FROM have, if they have one."""
        super().__init__(scope, "SELECT", aliases)
        self._arrival = arrival
        self._over_rows = ExprBinder(scope, "GROUP BY", aliases, self.subqueries)
        self._requests: dict[Request, Column] = {}
        self._groupings: dict[Column, list[Expr]] = {}
        self._keys: dict[Expr, Column] = {}
        self._written_keys: dict[Expr, None] = {}
        self._keys_with_subqueries: dict[exp.Expr, Expr] = {}
        self._twins: dict[Column, Expr] = {}
        self._twin_by_node: dict[int, Column] = {}
        """By identity, since the nodes of equal entries are equal."""
        self._lost: frozenset[Column] = frozenset()
        self._mentions: dict[Expr, exp.Expr] = {}

    def __call__(self, node: exp.Expr) -> Expr:
        if id(node) in self._twin_by_node:
            return self._twin_by_node[id(node)]
        # Bound again, a subquery would be another column than the one that is grouped by.
        if self._keys_with_subqueries and node in self._keys_with_subqueries:
            return self._keys_with_subqueries[node]
        return super().__call__(node)

    @property
    def aggregates(self) -> frozenset[Column]:
        return frozenset((*self._requests.values(), *self._groupings))

    def key(self, source: exp.Expr | Expr) -> Expr:
        """Bind something to group by."""
        key = source if isinstance(source, Expr) else self._over_rows(source)
        if isinstance(source, exp.Expr) and self.subqueries.are_in(key):
            key = self._keys_with_subqueries.setdefault(source.unalias(), key)
        self._written_keys[key] = None
        return key

    def twin(self, entry: exp.Expr | Expr, key: Expr) -> Expr:
        """A second key with the values of `key`, which the entry and its alias now stand for."""
        self._twins[twin := Column("$f", key.type)] = key
        if isinstance(entry, exp.Expr):
            self._twin_by_node[id(entry.unalias())] = twin
        return self.key(twin)

    def column(self, node: exp.Column) -> Expr:
        """In HAVING, an alias comes before a column that is not grouped by."""
        if self.clause == "HAVING" and not node.table and node.name.lower() in self.aliases:
            named = self.scope.own_column(None, node.name)
            if not (named and named.column in self._written_keys):
                return self.alias(node.name) or super().column(node)
        value = super().column(node)
        self._mentions[value] = node
        return value

    def own_aggregate(self, request: Request) -> Expr:
        if not request.distinct:
            request = request._replace(order=request.order or self._arrival)
        return request.expanded(
            lambda each, type: self._requests.setdefault(each, Column(each.name, type))
        )

    def grouping(self, node: exp.Anonymous) -> Expr:
        arguments = [self(each) for each in node.expressions] or list(self._written_keys)
        if not 1 <= len(arguments) <= _MAX_GROUPING_ARGUMENTS:
            raise BindError(f"GROUPING takes 1 to {_MAX_GROUPING_ARGUMENTS} keys of GROUP BY")
        if not all(each in self._written_keys for each in arguments):
            raise BindError("the arguments of GROUPING must be in GROUP BY")
        found = (column for column, each in self._groupings.items() if each == arguments)
        column = next(found, None) or Column("grouping", types.BIGINT)
        self._groupings[column] = arguments
        return column

    def group(self, rel: Rel, sets: list[KeySet]) -> Rel:
        keys = list(dict.fromkeys(key for each in sets for key in each))
        read = keys + [each for request in self._requests for each in request.reads]
        rel = extend(self.subqueries.join_to(rel, read), self._twins.items())
        self._lost = rel.column_set
        rel, columns = as_columns(rel, read)
        column_for = dict(zip(read, columns, strict=True))
        calls = [request.call(output, column_for) for request, output in self._requests.items()]
        if len(sets) == 1:
            self._keys = {key: column_for[key] for key in keys}
            aggregate = Aggregate(rel, tuple(self._keys.values()), tuple(calls))
            return extend(aggregate, ((each, Literal(0, each.type)) for each in self._groupings))
        self._keys = {key: column_for[key].fresh() for key in keys}
        return aggregate_by_sets(
            rel,
            [[column_for[key] for key in each] for each in sets],
            {column_for[key]: output for key, output in self._keys.items()},
            {c: [column_for[key] for key in each] for c, each in self._groupings.items()},
            calls,
        )

    def over_groups(self, expr: Expr) -> Expr:
        if expr in self._keys:
            return self._keys[expr]
        if isinstance(expr, Call) and self._lost:
            # A function may need a constant to stay one, though the query groups by the same.
            args = [arg if isinstance(arg, Literal) else self.over_groups(arg) for arg in expr.args]
            return Call(expr.name, tuple(args), expr.type)
        if expr in self._lost:
            mention = self._mentions.get(expr)
            name = name_of(mention) if mention else expr
            raise BindError(
                f'column "{name}" must be in GROUP BY or inside an aggregate',
                span=span_of(mention) if mention else None,
                hint="add it to GROUP BY, or take its min or max",
            )
        return expr
