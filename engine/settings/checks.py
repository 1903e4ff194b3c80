"""Options of plan validation."""

from engine.settings.definition import Setting

CHECK_TRAITS = Setting(
    "exec.check_traits", False, "Check that each fragment's rows have the traits it claims."
)
