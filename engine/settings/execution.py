"""Options of the executor and the cluster."""

from engine.settings.definition import Setting

PARTITIONS = Setting(
    "exec.partitions", 0, "The number of tasks in a parallel fragment. 0 means one per worker."
)
COLUMN_CACHE = Setting(
    "exec.column_cache", True, "Keep decoded columns in each worker's spare memory."
)
RUNTIME_FILTERS = Setting(
    "exec.hashjoin.enable.runtime_filter",
    True,
    "Drop rows at the scan when a join's build side has no key for them.",
)
ADAPTIVE = Setting(
    "exec.adaptive", True, "Change joins and partitions when measured sizes belie the estimates."
)
TIMEOUT = Setting("exec.timeout", 0.0, "Stop a query after this many seconds. 0 means never.")
MAX_ATTEMPTS = Setting(
    "exec.max_attempts", 5, "Give up on a query when one task has been lost this often.", minimum=1
)
STRAGGLER_SECONDS = Setting(
    "exec.straggler_seconds",
    2.0,
    "A task that lags this long behind its siblings gets a second copy. 0 means never.",
)
SPILL_FOLDER = Setting(
    "exec.spill_folder", "", "Where workers spill. By default, each one's temporary folder."
)
ENABLE_RANGE_SORT = Setting(
    "planner.enable_range_sort", True, "Let tasks sort ranges of the keys, which need no merge."
)
