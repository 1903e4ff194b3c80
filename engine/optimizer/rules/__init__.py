"""Drill's physical rules, by operator."""
