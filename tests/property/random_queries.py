"""Random queries that have one right answer: none depends on row order, and none can overflow."""

import itertools
from typing import NamedTuple

from tests.property.random_data import TYPES

LITERALS = {
    "INTEGER": ["0", "1", "2", "5", "-1"],
    "BIGINT": ["0::BIGINT", "3::BIGINT", "9007199254740993"],
    "DOUBLE": ["0e0", "1e0", "'nan'::DOUBLE", "-1.5e0"],
    "DECIMAL(9,2)": ["1.5::DECIMAL(9,2)", "0::DECIMAL(9,2)"],
    "VARCHAR": ["'a'", "''", "'b'"],
    "DATE": ["DATE '2024-02-29'", "DATE '2024-02-27'"],
    "BOOLEAN": ["true", "false"],
}
EXACT = ("INTEGER", "BIGINT", "DECIMAL(9,2)")
COMPARISONS = ("=", "=", "=", "<>", "<", "<=", ">", ">=")


class Value(NamedTuple):
    sql: str
    type: str


class Query(NamedTuple):
    sql: str
    types: list[str]
    """Those of its columns, which are named c0, c1 and so on."""


class Generator:
    """`columns` are those of the nearest FROM; `outer`, those that a subquery may read too."""

    def __init__(self, rng, tables):
        self.rng, self.tables = rng, dict(tables)
        self._numbers = itertools.count()

    def statement(self):
        ctes = []
        for _ in range(self.rng.choice([0, 0, 0, 1, 2])):
            name = self._name("w")
            query = self._recursion(name) if self._chance(0.2) else self.query(1, [])
            hint = self.rng.choice(["", "", "MATERIALIZED"])
            ctes.append(f"{name} AS {hint} ({query.sql})")
            self.tables[name] = query.types
        body = self.query(self.rng.choice([1, 2, 2]), []).sql
        return f"WITH RECURSIVE {', '.join(ctes)} {body}" if ctes else body

    def query(self, depth, outer, types=None):
        types = types or [self._type() for _ in range(self.rng.randint(1, 3))]
        if depth and self._chance(0.15):
            left, right = (self.query(depth - 1, outer, types).sql for _ in "lr")
            operator = self.rng.choice(["UNION", "INTERSECT", "EXCEPT"])
            sql = f"({left}) {operator} {self.rng.choice(['', 'ALL'])} ({right})"
        else:
            sql = self._select(depth, outer, types)
        if self._chance(0.15):
            keys = ", ".join(f"{n + 1} {self._direction()}" for n in range(len(types)))
            sql += (
                f" ORDER BY {keys} LIMIT {self.rng.randint(0, 5)} OFFSET {self.rng.randint(0, 2)}"
            )
        return Query(sql, types)

    def _select(self, depth, outer, types):
        source, columns = self._from(depth, outer)
        where = f"WHERE {self._test(columns, outer, depth)}" if self._chance(0.6) else ""
        if outer and self._chance(0.6):
            where = f"{where + ' AND' if where else 'WHERE'} {self._link(columns, outer)}"
        shape = self.rng.choice(["rows", "rows", "groups", "groups", "window"])
        tail = ""
        if shape == "groups":
            columns, tail = self._grouped(columns, outer)
            items = [self._value(type, columns, outer, 0) for type in types]
            items[0] = self._as(self.rng.choice(columns[-2:]), types[0], items[0])
        else:
            items = [self._value(type, columns, outer, depth) for type in types]
        if shape == "window":
            window = self._window(types[0], columns)
            items[0] = self._as(window, types[0], items[0])
            if window.type == types[0] and self._chance(0.2):
                tail = f"QUALIFY {window.sql} >= {self._literal(window.type)}"
            elif self._chance(0.3):
                items[0], tail = self._value(types[0], columns, outer, 0), self._leaders(columns)
        listed = ", ".join(
            f"CAST({e} AS {t}) AS c{n}" for n, (e, t) in enumerate(zip(items, types, strict=True))
        )
        distinct = "DISTINCT" if self._chance(0.15) else ""
        return f"SELECT {distinct} {listed} FROM {source} {where} {tail}"

    def _from(self, depth, outer):
        sql, columns = self._item(depth, outer)
        for _ in range(self.rng.choice([0, 0, 1, 1, 2] if depth else [0, 0, 0, 1])):
            kind = self.rng.choice(
                ["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]
            )
            if depth and kind in ("INNER", "LEFT") and self._chance(0.2):
                right, theirs = self._derived(self.query(depth - 1, columns + outer))
                right, test = f"LATERAL {right}", "true"
            else:
                right, theirs = self._item(depth, outer)
                test = self._link(theirs, columns)
                if self._chance(0.3):
                    nested = depth if kind == "INNER" or not outer else 0
                    test += f" AND {self._test(columns + theirs, [], nested)}"
            sql += f" {kind} JOIN {right} ON {test}"
            columns = columns if kind in ("SEMI", "ANTI") else columns + theirs
        return sql, columns

    def _item(self, depth, outer):
        if depth and self._chance(0.3):
            return self._derived(self.query(depth - 1, outer if self._chance(0.3) else []))
        name, alias = self.rng.choice(list(self.tables)), self._name("t")
        return f"{name} {alias}", _columns(alias, self.tables[name])

    def _derived(self, query):
        alias = self._name("d")
        return f"({query.sql}) {alias}", _columns(alias, query.types)

    def _recursion(self, name):
        table = self.rng.choice([each for each in self.tables if each.startswith("table")])
        union = self.rng.choice(["UNION", "UNION ALL"])
        step = self.rng.choice(
            [
                f"SELECT (r.c0 % 5 + 1), r.c1 + 1 FROM {name} r",
                f"SELECT DISTINCT e.c0, r.c1 + 1 FROM {name} r JOIN {table} e ON e.c0 % 3 = r.c0",
            ]
        )
        sql = f"SELECT c0, 0 AS c1 FROM {table} {union} {step} WHERE r.c1 < 3"
        return Query(sql, ["INTEGER", "INTEGER"])

    def _grouped(self, columns, outer):
        """What can be selected from some groups, and the clauses that make them."""
        keys = self.rng.sample(columns, self.rng.randint(0, min(3, len(columns))))
        values = [self._aggregate(columns) for _ in range(2)]
        names = ", ".join(key.sql for key in keys)
        if keys and self._chance(0.3):
            if not outer:
                names = self.rng.choice([f"ROLLUP ({names})", f"CUBE ({names})"])
            elif len(keys) > 1:
                names = f"GROUPING SETS (({names}), ({keys[0].sql}))"
            values.append(Value(f"grouping({self.rng.choice(keys).sql})", "BIGINT"))
        having = self._test(keys + values, [], 0) if self._chance(0.3) else "true"
        return keys + values, f"GROUP BY {names or '()'} HAVING {having}"

    def _aggregate(self, columns, over=""):
        value = self.rng.choice(columns)
        distinct = "DISTINCT " if self._chance(0.25) else ""
        options = [
            ("count(*)", "BIGINT"),
            (f"count({distinct}{value.sql})", "BIGINT"),
            (f"min({value.sql})", value.type),
            (f"max({value.sql})", value.type),
        ]
        if value.type in EXACT:
            options.append((f"sum({distinct}{value.sql})", "wide"))
        if value.type == "INTEGER":
            options.append((f"median({distinct}{value.sql})", "DOUBLE"))
        if value.type in ("INTEGER", "VARCHAR"):
            options.append((f"quantile_disc({value.sql}, 0.25)", value.type))
        if value.type == "VARCHAR":
            options.append((f"string_agg({value.sql}, '' ORDER BY {value.sql} DESC)", "VARCHAR"))
        sql, type = self.rng.choice(options)
        if self._chance(0.2):
            sql += f" FILTER (WHERE {self._test(columns, [], 0)})"
        if type == "wide":
            return Value(f"CAST({sql} {over} % 1000 AS {value.type})", value.type)
        return Value(f"{sql} {over}", type)

    def _window(self, wanted, columns):
        keys = self.rng.sample(columns, self.rng.randint(0, min(2, len(columns))))
        partition = f"PARTITION BY {', '.join(key.sql for key in keys)}" if keys else ""
        # Rows that tie in every column cannot be told apart, so this order is as good as total.
        total = self._order(self.rng.sample(columns, len(columns)))
        key = self.rng.choice(columns)
        value = self.rng.choice([each for each in columns if each.type == wanted] or columns)
        nulls = self.rng.choice(["", " IGNORE NULLS"])
        match self.rng.choice(["rank", "place", "shift", "value", "rows", "peers", "peers"]):
            case "rank":
                name, type = self.rng.choice(
                    [("rank", "BIGINT"), ("dense_rank", "BIGINT"), ("cume_dist", "DOUBLE")]
                )
                return Value(f"{name}() OVER ({partition} {self._order([key])})", type)
            case "place":
                name = self.rng.choice(["row_number()", "ntile(3)"])
                return Value(f"{name} OVER ({partition} {total})", "BIGINT")
            case "shift":
                name, default = self.rng.choice(["lag", "lead"]), self._literal(value.type)
                args = f"{value.sql}, {self.rng.randint(0, 3)}, {default}{nulls}"
                return Value(f"{name}({args}) OVER ({partition} {total})", value.type)
            case "value":
                call = self.rng.choice(
                    ["first_value({}{})", "last_value({}{})", "nth_value({}, 2{})"]
                )
                over = f"OVER ({partition} {total} {self._frame('ROWS', True)})"
                return Value(f"{call.format(value.sql, nulls)} {over}", value.type)
            case "rows":
                return self._aggregate(
                    columns, f"OVER ({partition} {total} {self._frame('ROWS', True)})"
                )
        unit = self.rng.choice(["RANGE", "GROUPS"])
        if unit == "RANGE" and key.type in EXACT:
            key = Value(f"{key.sql} % 100", key.type)
        frame = self._frame(unit, unit == "GROUPS" or key.type in EXACT)
        order = f"{self._order([key])} {frame}" if self._chance(0.8) else ""
        return self._aggregate(columns, f"OVER ({partition} {order})")

    def _leaders(self, columns):
        partition = self.rng.choice(["", f"PARTITION BY {self.rng.choice(columns).sql}"])
        name, keys = self.rng.choice([("rank", 1), ("row_number", len(columns))])
        over = f"{partition} {self._order(self.rng.sample(columns, keys))}"
        return f"QUALIFY {name}() OVER ({over}) {self.rng.choice(['= 1', '< 3', '<= 3'])}"

    def _frame(self, unit, with_offsets):
        edges = ["UNBOUNDED PRECEDING", "CURRENT ROW", "CURRENT ROW", "UNBOUNDED FOLLOWING"]
        if with_offsets:
            edges[1:3] = ["3 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "2 FOLLOWING"]
        start, end = (edges[n] for n in sorted(self.rng.sample(range(len(edges)), 2)))
        excluded = self.rng.choice(["NO OTHERS"] * 4 + ["CURRENT ROW", "GROUP", "TIES"])
        return f"{unit} BETWEEN {start} AND {end} EXCLUDE {excluded}"

    def _value(self, type, columns, outer, depth):
        def inner():
            return self._value(type, columns, outer, 0)

        roll = self.rng.random()
        if depth and roll < 0.12:
            query = self.query(depth - 1, columns + outer, [type]).sql
            return self.rng.choice(
                [
                    f"(SELECT max(c0) FROM ({query}))",
                    f"(SELECT c0 FROM ({query}) ORDER BY 1 LIMIT 1)",
                ]
            )
        if roll < 0.2:
            return f"coalesce({inner()}, {inner()})"
        if roll < 0.26:
            return (
                f"CASE WHEN {self._test(columns, outer, depth)} THEN {inner()} ELSE {inner()} END"
            )
        if roll < 0.34 and type in ("INTEGER", "BIGINT"):
            return f"(({inner()} % 7) {self.rng.choice('+-*')} ({inner()} % 3))"
        if roll < 0.5 and type == "BOOLEAN":
            return self._test(columns, outer, depth)
        pool = columns + outer if self._chance(0.3) else columns
        fitting = [each.sql for each in pool if each.type == type]
        return self.rng.choice(fitting) if fitting and self._chance(0.95) else self._literal(type)

    def _test(self, columns, outer, depth):
        left = self.rng.choice(columns)
        comparison, roll = self.rng.choice(COMPARISONS), self.rng.random()
        if depth and roll < 0.35:
            visible = columns + outer if self._chance(0.7) else []
            query = self.query(depth - 1, visible, [left.type]).sql
            forms = ["EXISTS", "NOT EXISTS", f"{left.sql} IN", f"{left.sql} NOT IN"]
            forms += [f"{left.sql} {comparison} {word}" for word in ("ANY", "ALL")]
            return f"({self.rng.choice(forms)} ({query}))"
        if self._chance(0.25):
            first, second = self._test(columns, outer, depth), self._test(columns, outer, 0)
            negation, connective = self.rng.choice(["", "NOT"]), self.rng.choice(["AND", "OR"])
            return f"({negation} {first} {connective} {second})"
        if roll > 0.9:
            return f"({left.sql} IS {self.rng.choice(['', 'NOT'])} NULL)"
        if roll > 0.8:
            items = ", ".join(self._literal(left.type) for _ in range(self.rng.choice([2, 6])))
            return f"({left.sql} {self.rng.choice(['', 'NOT'])} IN ({items}))"
        other = (
            self._literal(left.type)
            if self._chance(0.5)
            else self._value(left.type, columns, outer, 0)
        )
        return f"({left.sql} {self.rng.choice([*COMPARISONS, 'IS DISTINCT FROM'])} {other})"

    def _link(self, ours, theirs):
        """A comparison of a column of each side; exact numbers of different types meet too."""
        pairs = [
            (a.sql, b.sql)
            for a, b in itertools.product(ours, theirs)
            if a.type == b.type or (a.type in EXACT and b.type in EXACT)
        ]
        if not pairs:
            return "true"
        left, right = self.rng.choice(pairs)
        if self._chance(0.1):
            end, low = self.rng.choice(pairs)
            return f"({left} <= {right} AND {end} {self.rng.choice(['>', '>='])} {low})"
        return (
            f"({left} {self.rng.choice(['='] * 6 + ['IS NOT DISTINCT FROM', '<', '<>'])} {right})"
        )

    def _as(self, value, type, otherwise):
        if value.type == type:
            return value.sql
        if value.type == "BIGINT" and type in (*EXACT, "DOUBLE", "VARCHAR"):
            return f"{value.sql} % 1000"
        return f"CASE WHEN {value.sql} >= {self._literal(value.type)} THEN {otherwise} END"

    def _order(self, keys):
        return "ORDER BY " + ", ".join(f"{key.sql} {self._direction()}" for key in keys)

    def _direction(self):
        return self.rng.choice(["", "", "DESC", "NULLS FIRST", "DESC NULLS FIRST"])

    def _literal(self, type):
        return f"NULL::{type}" if self._chance(0.08) else self.rng.choice(LITERALS[type])

    def _type(self):
        return self.rng.choice(["INTEGER", "INTEGER", "BIGINT", *TYPES])

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _chance(self, share):
        return self.rng.random() < share


def _columns(alias, types):
    return [Value(f"{alias}.c{number}", type) for number, type in enumerate(types)]
