"""Options of the optimizer. They keep Drill's names."""

from engine.settings.definition import Setting

SLICE_TARGET = Setting(
    "planner.slice_target",
    100_000,
    "Work on fewer rows than this stays in one task. 1 sends even tiny tables through exchanges.",
    minimum=1,
)
BROADCAST_THRESHOLD = Setting(
    "planner.broadcast_threshold",
    10_000_000,
    "A join side is broadcast only if it is estimated to have fewer rows than this.",
)
ENABLE_BROADCAST_JOIN = Setting(
    "planner.enable_broadcast_join", True, "Let an equi-join copy its build side to every task."
)
ENABLE_HASHAGG = Setting("planner.enable_hashagg", True, "Group rows by hashing.")
ENABLE_HASHJOIN = Setting("planner.enable_hashjoin", True, "Join rows by hashing.")
ENABLE_HASHJOIN_SWAP = Setting(
    "planner.enable_hashjoin_swap", True, "Let a join build on its left input as well as its right."
)
ENABLE_JOIN_OPTIMIZATION = Setting(
    "planner.enable_join_optimization", True, "Order joins by cost, not as they are written."
)
ENABLE_MULTIPHASE_AGG = Setting(
    "planner.enable_multiphase_agg", True, "Aggregate both before and after an exchange."
)
ENABLE_NESTEDLOOPJOIN = Setting(
    "planner.enable_nestedloopjoin", True, "Join by comparing all pairs where nothing else can."
)
ENABLE_TOPN = Setting(
    "planner.enable_topn", True, "Keep only the best rows for ORDER BY with LIMIT."
)
