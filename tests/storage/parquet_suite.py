"""Check that Tephra reads each Parquet file in a folder as DuckDB or pyarrow does.

python -m tests.storage.parquet_suite FOLDER
"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import engine
from engine.validate.compare import difference
from engine.validate.oracle_files import literal, quoted

# No peer reads this one right. The last row is in the year 290000.
LAST_MOMENTS = {"int96_from_spark.parquet": np.datetime64("290000-12-30T23:00", "us")}


def readings(path):
    """What each peer makes of the file, unless it refuses."""
    readers = {
        "DuckDB": lambda: duckdb.sql(f"FROM {literal(str(path))}").to_arrow_table(),
        "pyarrow": lambda: pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read(),
    }
    for name, read in readers.items():
        try:
            yield name, read()
        except duckdb.Error, pa.ArrowException, OSError:
            continue


def same(ours, theirs):
    """Exactly, in Tephra's types."""
    try:
        theirs = theirs.rename_columns(ours.column_names).cast(ours.schema)
    except pa.ArrowException, ValueError:
        return False
    pairs = zip(ours.columns, theirs.columns, strict=True)
    # Arrow holds NaN unequal to itself.
    return all(a.equals(b) or repr(a.to_pylist()) == repr(b.to_pylist()) for a, b in pairs)


def wrongly_pruned(con, table):
    """A column whose statistics make a filter miss its least or greatest value, or its NULLs."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        count = f"SELECT count(*) FROM t WHERE {quoted(name)} "
        if con.sql(count + "IS NULL").fetchall() != [(column.null_count,)]:
            return name
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            continue
        for extreme in pc.min_max(column).values():
            wanted = pc.equal(column, extreme).combine_chunks().true_count
            if wanted and not pa.types.is_timestamp(column.type):
                if con.sql(count + "= ?", [extreme.as_py()]).fetchall() != [(wanted,)]:
                    return name
    return None


def verdict(con, path):
    peers = dict(readings(path))
    try:
        con.register("t", path)
        ours = con.sql("SELECT * FROM t").to_arrow()
    except engine.Error as error:
        return len(peers) < 2 and path.name in str(error), f"refused: {error.message}"
    if path.name in LAST_MOMENTS:
        last = pa.table([pa.array([LAST_MOMENTS[path.name]])], ours.column_names)
        peers["pyarrow"] = pa.concat_tables([peers["pyarrow"][:-1], last])
    if agreeing := [name for name, theirs in peers.items() if same(ours, theirs)]:
        column = wrongly_pruned(con, ours)
        return not column, f"{column} is pruned wrongly" if column else f"as {', '.join(agreeing)}"
    return False, "; ".join(f"{name}: {difference(peers[name], ours)}" for name in peers)


def main(folder):
    paths, failures = sorted(Path(folder).glob("*.parquet")), 0
    with engine.connect(workers=0) as con:
        for path in paths:
            passed, text = verdict(con, path)
            failures += not passed
            print(f"{'ok  ' if passed else 'FAIL'} {path.name}: {text}")
    print(f"{len(paths) - failures} of {len(paths)} files pass")
    return int(failures > 0 or not paths)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
