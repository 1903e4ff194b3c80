"""Columns of values in memory, and what operators do with them: take, compare, group, sort."""
