"""Rules for windows, grouping sets, shared and recursive CTEs, and table functions."""

from engine.optimizer.rule import Rule
from engine.optimizer.rules import multiply, sharing, window

PUSHDOWN: tuple[Rule, ...] = (window.filter_window_transpose, multiply.filter_multiply_transpose)
PREPARE: tuple[Rule, ...] = (
    window.window_to_join,
    window.rank_filter_to_contenders,
    sharing.spool_invariants,
)
PHYSICAL: tuple[Rule, ...] = (
    window.window_prule,
    window.contenders_prule,
    multiply.repeat_prule,
    multiply.unnest_prule,
    multiply.expand_prule,
    sharing.with_prule,
    sharing.shared_scan_prule,
    sharing.recursive_union_prule,
    sharing.work_table_prule,
    sharing.spool_prule,
)
