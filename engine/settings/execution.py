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
