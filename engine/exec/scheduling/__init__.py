"""The driver's part of a query: which tasks there are, where they run, and when."""
