"""Logical rewrites, which come before the search."""
