"""Plans as plain data. The binder, the optimizer and the executor meet only here."""
