"""`tephra demo`: three queries whose plans differ in how they move rows."""

from __future__ import annotations

import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import platformdirs
from rich.console import Console

import engine
from engine.cli import tpch
from engine.cli.render import print_table

_SCALE = 0.2


class Scene(NamedTuple):
    title: str
    sql: str


SCENES = (
    Scene(
        "Two-phase aggregation: each worker sends one row a group, not its rows",
        """
        SELECT l_shipmode, count(*) AS items, avg(l_quantity) AS mean_quantity
        FROM lineitem GROUP BY l_shipmode ORDER BY l_shipmode
        """,
    ),
    Scene(
        "Broadcast join: the small side is copied, so the large side never moves",
        """
        SELECT p_mfgr, sum(l_extendedprice) AS sales
        FROM lineitem JOIN part ON p_partkey = l_partkey
        WHERE p_size = 7 GROUP BY p_mfgr ORDER BY sales DESC
        """,
    ),
    Scene(
        "Hash-distributed join: a full join cannot copy a side, so both are hashed on the key",
        """
        SELECT o_orderstatus, count(*) AS pairs, count(l_orderkey) AS by_air
        FROM orders FULL JOIN (SELECT * FROM lineitem WHERE l_shipmode = 'AIR')
          ON l_orderkey = o_orderkey
        GROUP BY o_orderstatus ORDER BY o_orderstatus
        """,
    ),
)


def run(data: Path | None, workers: int) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    data = data or platformdirs.user_cache_path("tephra") / "demo"
    with console.status("generating TPC-H data"):
        tpch.generate(data, _SCALE, parts=4)
    with engine.connect(workers=workers) as con:
        con.register_dir(data)
        with console.status(f"starting {workers} workers"):
            con.sql("SELECT max(l_tax) FROM lineitem").to_arrow()
        for title, sql in SCENES:
            console.print(f"\n{title}", style="bold")
            console.print(textwrap.dedent(sql), style="cyan")
            console.print(con.explain(sql))
            started = time.perf_counter()
            rows = con.sql(sql).to_arrow()
            seconds = time.perf_counter() - started
            print_table(rows)
            console.print(f"{rows.num_rows} rows in {seconds:.3f} s")
