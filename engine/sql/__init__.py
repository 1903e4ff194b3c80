"""From SQL text to a typed logical plan. sqlglot parses; all meaning is given here."""
