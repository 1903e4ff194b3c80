"""Compiled loops over NumPy arrays. They know nothing of SQL, and never allocate their results."""

# Importing every module here lets the first use compile them all, in one go.
from engine.kernels import hashing, matching, numbering, reduce, selection, text, wide

__all__ = ["hashing", "matching", "numbering", "reduce", "selection", "text", "wide"]
