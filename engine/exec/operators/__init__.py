"""Operators. They know batches, and neither Ray nor their neighbours."""
