"""Moving rows between tasks."""
