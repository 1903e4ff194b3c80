"""What `tephra demo` runs."""

from typing import NamedTuple


class Take(NamedTuple):
    """One run of a scene's query."""

    caption: str
    settings: tuple[str, ...] = ()
    kills_node: bool = False


class Scene(NamedTuple):
    title: str
    sql: str
    takes: tuple[Take, ...] = ()


_BY_SHIP_MODE = """
    SELECT l_shipmode, count(*) AS items, avg(l_quantity) AS mean_quantity
    FROM lineitem GROUP BY l_shipmode ORDER BY l_shipmode
    """
_BY_MANUFACTURER = """
    SELECT p_mfgr, sum(l_extendedprice) AS sales
    FROM lineitem JOIN part ON p_partkey = l_partkey
    WHERE p_size {} GROUP BY p_mfgr ORDER BY sales DESC
    """
_HASHED = ("planner.enable_broadcast_join = false",)
_EIGHT_WAYS = (*_HASHED, "exec.partitions = 8")

PLANS = (
    Scene(
        "Two-phase aggregation: each worker sends one row a group, not its rows",
        """
    SELECT l_shipdate, l_quantity, count(*) AS items, sum(l_extendedprice) AS sales
    FROM lineitem GROUP BY l_shipdate, l_quantity ORDER BY sales DESC LIMIT 5
    """,
    ),
    Scene(
        "Broadcast join: the small side is copied, so the large side never moves",
        _BY_MANUFACTURER.format("= 7"),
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

STORY = (
    Scene(
        "One phase against two",
        _BY_SHIP_MODE,
        (
            Take("one phase: every row travels", ("planner.enable_multiphase_agg = false",)),
            Take("two phases: one row a group travels"),
        ),
    ),
    Scene(
        "Hashed against broadcast",
        _BY_MANUFACTURER.format("< 40"),
        (Take("hashed: both sides travel", _HASHED), Take("broadcast: the large side stays")),
    ),
    Scene(
        "A skewed join: half of the rows have one key",
        """
    SELECT p_mfgr, sum(l_quantity) AS quantity
    FROM lineitem JOIN part
      ON p_partkey = CASE WHEN l_orderkey % 2 = 0 THEN 1 ELSE l_partkey END
    GROUP BY p_mfgr ORDER BY p_mfgr
    """,
        (
            Take("as planned: one task gets most rows", (*_EIGHT_WAYS, "exec.adaptive = false")),
            Take("adaptive: the hot partition is split", _EIGHT_WAYS),
        ),
    ),
    Scene(
        "A node dies in mid-query",
        """
    SELECT c_mktsegment, count(*) AS items, sum(l_extendedprice) AS sales
    FROM lineitem JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
    GROUP BY c_mktsegment ORDER BY c_mktsegment
    """,
        (
            Take("undisturbed", _EIGHT_WAYS),
            Take("a node is killed: only its work is done again", _EIGHT_WAYS, kills_node=True),
        ),
    ),
)
