"""Answer queries from stored results: materialized views, and the tiles of lattices."""
