"""Check Tephra's answers against DuckDB's."""
