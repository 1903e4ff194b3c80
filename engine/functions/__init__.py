"""SQL's functions: their types, their implementations, and the evaluation of expressions."""

# These modules declare their functions as they are imported.
from engine.functions import aggregates, arithmetic, comparison, temporal, text

__all__ = ["aggregates", "arithmetic", "comparison", "temporal", "text"]
