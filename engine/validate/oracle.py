"""DuckDB, reading the same data as a connection. It checks answers, and never gives one."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from engine.catalog.tables import Catalog
from engine.errors import Error
from engine.plan.table import Field, Table
from engine.storage.arrow_table import ArrowTable
from engine.storage.file_table import FileTable
from engine.storage.listing import is_path
from engine.storage.options import READERS
from engine.validate.oracle_files import lake_query, literal, quoted

Tree = dict[str, Any]
Parameters = Sequence[Any] | Mapping[str, Any]


class OracleError(Error):
    """DuckDB refuses a query."""


class Oracle:
    """By default it reads files as Tephra's manual says, where DuckDB alone would lose data.

    With `plain`, the tables that exist now are DuckDB's own default reads and the SQL reaches it
    untouched, so that it can be timed.
    """

    def __init__(self, catalog: Catalog, threads: int | None = None, plain: bool = False) -> None:
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.duckdb = duckdb.connect(
            config={**offline, **({"threads": threads} if threads else {})}
        )
        self.duckdb.execute("SET TimeZone = 'UTC'")
        self._catalog, self._plain = catalog, plain
        self._queries: dict[tuple[Table, tuple[Field, ...]], str] = {}
        self._numbers = itertools.count()
        if plain:
            for name in catalog.names:
                self._create_plain_view(name, catalog.table(name))
        else:
            # It would take max(x) from statistics, which leave out NaN.
            self.duckdb.execute("SET disabled_optimizers = 'statistics_propagation'")

    def answer(self, sql: str, parameters: Parameters = ()) -> pa.Table:
        try:
            if not self._plain:
                sql, parameters = self._prepared(sql, parameters)
            return self.duckdb.sql(sql, params=parameters or None).to_arrow_table()
        except duckdb.Error as error:
            raise OracleError(f"DuckDB refuses the query: {error}") from None

    def close(self) -> None:
        self.duckdb.close()

    def _create_plain_view(self, name: str, table: Table) -> None:
        if isinstance(table, FileTable):
            reader = "read_csv" if "delimiter" in table.details else "read_parquet"
            paths = ", ".join(literal(member.file.path) for member in table.lake.schema.members)
            self.duckdb.execute(f"CREATE VIEW {quoted(name)} AS FROM {reader}([{paths}])")
        elif isinstance(table, ArrowTable):
            self.duckdb.register(name, table.data)

    def _prepared(self, sql: str, parameters: Parameters) -> tuple[str, Parameters]:
        """Create the views that a query needs. Its text changes only if it must."""
        tree = json.loads(self._scalar("SELECT json_serialize_sql(?)", sql))
        if tree["error"]:
            return sql, parameters
        nodes, original = list(_nodes(tree)), json.dumps(tree)
        mentioned = {name.lower() for node in nodes for name in node.get("column_names", ())}
        mentioned |= {name.lower() for node in nodes for name in node.get("using_columns", ())}
        ctes = {each["key"].lower() for node in nodes for each in _entries(node.get("cte_map"))}
        hidden: dict[int, list[str]] = {}
        for node in nodes:
            if table := self._table_at(node, ctes, parameters):
                hidden[id(node)] = [
                    f.name for f in table.fields if f.hidden and f.name in mentioned
                ]
                self._point_at(node, table, hidden[id(node)])
        for node in nodes:
            if node.get("type") == "SELECT_NODE":
                _hide_from_stars(node, hidden)
        if json.dumps(tree) == original:
            return sql, parameters
        marks = [node for node in _nodes(tree) if node.get("class") == "PARAMETER"]
        # Those that were a reader's arguments are gone, so the rest are numbered anew.
        values = {mark["identifier"]: _parameter(mark, parameters) for mark in marks}
        numbers = {name: str(number) for number, name in enumerate(values, 1)}
        for mark in marks:
            mark["identifier"] = numbers[mark["identifier"]]
        return self._text(tree), list(values.values())

    def _table_at(self, node: Tree, ctes: set[str], parameters: Parameters) -> Table | None:
        catalog = self._catalog
        if node.get("type") == "TABLE_FUNCTION":
            if format := READERS.get(node["function"].get("function_name", "").lower()):
                paths, options = self._arguments(node["function"]["arguments"], parameters)
                return catalog.files(paths, {**options, "format": format})
        if node.get("type") != "BASE_TABLE":
            return None
        name = ".".join(node["qualified_name"]["path"])
        if view := catalog.views.get(name.lower()):
            columns = f"({', '.join(map(quoted, view.columns))})" if view.columns else ""
            self._create_view(f"{quoted(name)}{columns}", self._prepared(view.sql, ())[0])
            return None
        if name in catalog:
            return catalog.table(name)
        return catalog.files([name], {}) if name.lower() not in ctes and is_path(name) else None

    def _point_at(self, node: Tree, table: Table, hidden: list[str]) -> None:
        """DuckDB's views have no hidden columns, so a view has those that its query mentions."""
        name = node.get("table_name", "")
        if hidden or name not in self._catalog:
            name = f"files {next(self._numbers)}"
            node.pop("function", None)
            node |= {"type": "BASE_TABLE", "table_name": name, "qualified_name": {"path": [name]}}
            node |= {"schema_name": "", "catalog_name": "", "alias": node["alias"] or table.name}
        fields = tuple(f for f in table.fields if not f.hidden or f.name in hidden)
        if (table, fields) not in self._queries:
            self._queries[table, fields] = self._query(table, fields)
        self._create_view(quoted(name), self._queries[table, fields])

    def _query(self, table: Table, fields: Sequence[Field]) -> str:
        if isinstance(table, FileTable):
            return lake_query(table, fields, self._register)
        assert isinstance(table, ArrowTable)
        return f"FROM {self._register(table.data)}"

    def _register(self, data: pa.Table) -> str:
        """As DuckDB's own table: a filter that it hands to Arrow would mistreat NaN."""
        name = f"data_{next(self._numbers)}"
        self.duckdb.register(f"{name}_arrow", data)
        self.duckdb.execute(f"CREATE TABLE {name} AS FROM {name}_arrow")
        return name

    def _create_view(self, name: str, query: str) -> None:
        self.duckdb.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def _arguments(
        self, arguments: list[Tree], parameters: Parameters
    ) -> tuple[list[str], dict[str, Any]]:
        def value(expression: Tree) -> Any:
            if expression["class"] == "PARAMETER":
                return _parameter(expression, parameters)
            if expression["class"] == "COLUMN_REF":
                return expression["column_names"][-1]
            query = json.loads(self._scalar("SELECT json_serialize_sql('SELECT 1')"))
            query["statements"][0]["node"]["select_list"] = [expression]
            return self._scalar(self._text(query))

        options = {}
        for argument in arguments[1:]:
            name, given = argument["name"], argument["expression"]
            if not name:
                name, given = value(given["left"]), given["right"]
            options[name] = value(given)
        paths = value(arguments[0]["expression"])
        return [paths] if isinstance(paths, str) else paths, options

    def _text(self, tree: Tree) -> str:
        return str(self._scalar("SELECT json_deserialize_sql(?)", json.dumps(tree)))

    def _scalar(self, sql: str, *parameters: Any) -> Any:
        return self.duckdb.execute(sql, parameters).fetchall()[0][0]


def _nodes(value: Any) -> Iterator[Tree]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)


def _parameter(mark: Tree, parameters: Parameters) -> Any:
    name = mark["identifier"]
    return parameters[name] if isinstance(parameters, Mapping) else parameters[int(name) - 1]


def _entries(mapping: Tree | None) -> list[Tree]:
    return mapping["map"] if mapping else []


def _hide_from_stars(select: Tree, hidden: dict[int, list[str]]) -> None:
    pending = [select["from_table"]]
    while pending:
        source = pending.pop()
        if source["type"] == "JOIN":
            pending += [source["left"], source["right"]]
        for name in hidden.get(id(source), ()):
            alias = source["alias"] or source["table_name"]
            for star in select["select_list"]:
                if star["class"] == "STAR" and star["relation_name"].lower() in ("", alias.lower()):
                    excluded = {"catalog": "", "schema": "", "table": alias, "column": name}
                    star["qualified_exclude_list"].append(excluded)
