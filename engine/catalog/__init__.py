"""The tables that a connection knows by name."""
