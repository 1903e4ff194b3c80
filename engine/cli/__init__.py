"""The `tephra` command."""
