"""SQL with which DuckDB reads a table of files without loss.

Tephra supplies the list of files, the columns' names and types, and a CSV file's layout. DuckDB
decodes every value, from the files and from their paths, and prunes nothing by Tephra's word.
"""

import posixpath
import re
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from engine import types
from engine.plan.table import Field
from engine.storage.content import Content
from engine.storage.csv_file import CsvContent
from engine.storage.file_table import FileTable
from engine.storage.listing import compression_of
from engine.storage.options import ReadOptions
from engine.storage.stores import LOCAL
from engine.types import SqlType

_FILE = '"$file"'


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def lake_query(
    table: FileTable, fields: Sequence[Field], register: Callable[[pa.Table], str]
) -> str:
    """`register` makes a DuckDB table of some data, and gives its name."""
    lake, paths, join = table.lake, _local_paths(table), ""
    if any(field.name.lower() in lake.schema.path_columns for field in fields):
        files = f"(SELECT *, {_KEYS} AS keys FROM {register(_files(table, paths))})"
        join = f"JOIN {files} AS file ON file.path = data.{_FILE}"
    alike: dict[int, list[int]] = {}
    for place, content in enumerate(lake.contents):
        if content.fields:
            alike.setdefault(id(content.fields), []).append(place)
    branches = []
    for places in alike.values():
        content = lake.contents[places[0]]
        patterns = ", ".join(literal(re.sub(r"([*?\[])", r"[\1]", paths[p])) for p in places)
        items = ", ".join(f"{_column(f, content, table)} AS {quoted(f.name)}" for f in fields)
        reader = _reader(content, patterns, lake.options)
        branches.append(f"SELECT {items} FROM {reader} AS data {join}")
    return " UNION ALL ".join(branches)


def _files(table: FileTable, paths: list[str]) -> pa.Table:
    """Each file's folders below the root, and those of its folders that may be keys."""
    schema = table.lake.schema
    parents = [posixpath.dirname(member.file.path) for member in schema.members]
    levels = [[each for each in p.removeprefix(schema.root).split("/") if each] for p in parents]
    keyed = {None: levels, True: [p.split("/") for p in parents], False: [[]] * len(parents)}
    return pa.table(
        {
            "path": paths,
            "name": [member.name for member in schema.members],
            "levels": pa.array(levels, pa.list_(pa.string())),
            "keyed": pa.array(keyed[table.lake.options.hive_partitioning], pa.list_(pa.string())),
        }
    )


_KEYS = """list_transform(
    list_filter(keyed, lambda level: strpos(level, '=') > 1),
    lambda level: {
        'key': lower(url_decode(replace(split_part(level, '=', 1), '+', '%2B'))),
        'written': level[strpos(level, '=') + 1 :]
    })"""


def _reader(content: Content, patterns: str, options: ReadOptions) -> str:
    common = f"[{patterns}], hive_partitioning = false, filename = {literal(_FILE[1:-1])}"
    names = [f"c{place}" for place in range(len(content.fields))]
    if not isinstance(content, CsvContent):
        return f"(FROM read_parquet({common}, can_have_nan = true) AS _({', '.join(names)}))"
    assert content.dialect
    settings = {
        "delim": literal(content.delimiter),
        "quote": literal(options.quote),
        "escape": literal(options.escape or options.quote),
        "header": content.dialect.has_header,
        "skip": content.dialect.skipped_lines,
        "columns": "{" + ", ".join(f"{name}: 'VARCHAR'" for name in names) + "}",
        "nullstr": f"[{', '.join(map(literal, ('', *options.nullstr)))}]",
        "allow_quoted_nulls": False,
        "auto_detect": False,
        "strict_mode": False,
        "null_padding": True,
        "parallel": False,
    }
    filled = "true" if options.keep_blank_rows else f"coalesce({', '.join(names)}) IS NOT NULL"
    listed = ", ".join(f"{name} = {value}" for name, value in settings.items())
    return f"(FROM read_csv({common}, {listed}) WHERE {filled})"


def _column(field: Field, content: Content, table: FileTable) -> str:
    name, type = field.name.lower(), _type_text(field.type)
    own = [each.name.lower() for each in content.fields]
    value = f"data.c{own.index(name)}" if name in own else "NULL"
    if name in own and isinstance(content, CsvContent):
        value = _from_text(value, field.type, table.lake.options)
    if name in table.lake.schema.keys:
        written = f"list_filter(file.keys, lambda each: each.key = {literal(name)})[-1].written"
        decoded = f"coalesce(try(url_decode(replace({written}, '+', '%2B'))), {written})"
        return (
            f"CASE WHEN {written} IS NULL THEN CAST({value} AS {type}) "
            f"WHEN {written} <> '__HIVE_DEFAULT_PARTITION__' THEN CAST({decoded} AS {type}) END"
        )
    if name in table.lake.schema.path_columns:
        return "file.name" if name == "filename" else f"file.levels[{int(name[3:]) + 1}]"
    return value if field.type is types.NULL else f"CAST({value} AS {type})"


def _from_text(text: str, type: SqlType, options: ReadOptions) -> str:
    if type.is_numeric:
        if options.thousands:
            text = f"replace({text}, {literal(options.thousands)}, '')"
        return f"replace({text}, {literal(options.decimal_separator or ',')}, '.')"
    format = options.dateformat if type is types.DATE else options.timestampformat
    if type.is_temporal and format:
        return f"coalesce(try_strptime(trim({text}), {literal(format)})::VARCHAR, {text})"
    return text


def _type_text(type: SqlType) -> str:
    inner = [_type_text(each) for _, each in type.fields]
    match type.name:
        case "LIST":
            return f"{inner[0]}[]"
        case "MAP":
            return f"MAP({', '.join(inner)})"
        case "STRUCT":
            names = (quoted(name) for name, _ in type.fields)
            return f"STRUCT({', '.join(map(' '.join, zip(names, inner, strict=True)))})"
    return '"NULL"' if type is types.NULL else str(type)


_COPIES: weakref.WeakKeyDictionary[FileTable, Any] = weakref.WeakKeyDictionary()


def _local_paths(table: FileTable) -> list[str]:
    """Without extensions, DuckDB reads only local files, and only in UTF-8. It gets copies."""
    lake = table.lake
    paths = [member.file.path for member in lake.schema.members]
    is_csv = isinstance(lake.contents[0], CsvContent)
    if lake.store == LOCAL and not is_csv:
        return paths
    folder = _COPIES.setdefault(table, tempfile.TemporaryDirectory(prefix="tephra-")).name
    copies = [f"{folder}/{number}" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        with lake.store.failing("read", path), lake.store.open(path) as source:
            data = pa.input_stream(source, compression_of(path) if is_csv else None).read()
        with open(copy, "wb") as target:
            target.write(data.decode(lake.options.encoding).encode() if is_csv else data)
    return copies
