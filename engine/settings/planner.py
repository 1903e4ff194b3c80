"""Options of the optimizer. Those that Drill has keep its names."""

from engine.settings.definition import Setting

SLICE_TARGET = Setting(
    "planner.slice_target",
    100_000,
    "Work on fewer rows than this stays in one task. 1 sends even tiny tables through exchanges.",
    minimum=1,
)
DISABLE_EXCHANGES = Setting("planner.disable_exchanges", False, "Run each query as a single task.")
MAX_WIDTH = Setting(
    "planner.width.max_per_query", 1000, "The most tasks that one fragment may have.", minimum=1
)

BROADCAST_THRESHOLD = Setting(
    "planner.broadcast_threshold",
    10_000_000,
    "A join side is broadcast only if it is estimated to have fewer rows than this.",
)
BROADCAST_MAX_BYTES = Setting(
    "planner.broadcast_max_bytes",
    500_000_000,
    "A join side is broadcast only if it is estimated to have fewer bytes than this.",
)
BROADCAST_FACTOR = Setting("planner.broadcast_factor", 1.0, "Multiplies the cost of a broadcast.")
ENABLE_BROADCAST_JOIN = Setting(
    "planner.enable_broadcast_join", True, "Let an equi-join copy its build side to every task."
)
ENABLE_HASHJOIN = Setting("planner.enable_hashjoin", True, "Join rows by hashing.")
ENABLE_HASHJOIN_SWAP = Setting(
    "planner.enable_hashjoin_swap", True, "Let a join build on its left input as well as its right."
)
ENABLE_MERGEJOIN = Setting("planner.enable_mergejoin", True, "Join rows by sorting and merging.")
ENABLE_NESTEDLOOPJOIN = Setting(
    "planner.enable_nestedloopjoin", True, "Join by comparing all pairs where nothing else can."
)
ENABLE_CORRELATE = Setting(
    "planner.enable_correlate", False, "Let a join run as a filter of its right input for each row."
)
ENABLE_HASH_SINGLE_KEY = Setting(
    "planner.enable_hash_single_key",
    True,
    "Let a join or an aggregation on several keys distribute its rows by just one of them.",
)
ENABLE_JOIN_OPTIMIZATION = Setting(
    "planner.enable_join_optimization", True, "Order joins by cost, not as they are written."
)
JOIN_ENUMERATION = Setting(
    "planner.join.enumeration",
    "dphyp",
    "How join orders are found: by dynamic programming, greedily, or by commuting and associating.",
    choices=("dphyp", "greedy", "rules"),
)
JOIN_ROW_FACTOR = Setting(
    "planner.join.row_count_estimate_factor", 1.0, "Multiplies the estimated matches of each join."
)

ENABLE_HASHAGG = Setting("planner.enable_hashagg", True, "Group rows by hashing.")
ENABLE_STREAMAGG = Setting("planner.enable_streamagg", True, "Group rows by sorting.")
ENABLE_MULTIPHASE_AGG = Setting(
    "planner.enable_multiphase_agg", True, "Aggregate both before and after an exchange."
)
FORCE_TWO_PHASE_AGG = Setting(
    "planner.force_2phase_aggr", False, "Aggregate in two phases wherever that is possible."
)
ENABLE_EAGER_AGG = Setting(
    "planner.enable_eager_agg", True, "Aggregate below a join too, where that costs less."
)
ENABLE_DIRECT_COUNT = Setting(
    "planner.enable_direct_count", True, "Answer a plain COUNT from the files' metadata."
)
ENABLE_TOPN = Setting(
    "planner.enable_topn",
    True,
    "Keep only the best rows for ORDER BY with LIMIT, and for a limit on a rank.",
)
ENABLE_VIEW_REWRITE = Setting(
    "planner.enable_materialized_view_rewrite",
    True,
    "Answer queries from materialized views and lattices, where that costs less.",
)
USE_STATISTICS = Setting(
    "planner.statistics.use",
    True,
    "Base estimates on samples and on ANALYZE. Without this, planning reads only metadata.",
)

RULE_DRIVER = Setting(
    "planner.rule_driver",
    "top_down",
    "The order of the search. Both find plans of the same cost.",
    choices=("top_down", "iterative"),
)
SEARCH_BUDGET = Setting(
    "planner.search_budget",
    10_000,
    "After firing this many rules, the search takes the best plan that it has.",
)
EXCLUDE_RULES = Setting(
    "planner.exclude_rules", "", "A regular expression. Rules whose whole name matches do not fire."
)
