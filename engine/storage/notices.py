"""Oddities in the data that do not stop a query."""


class StorageWarning(UserWarning):
    """A file was skipped, or read in a way that its writer may not have meant."""
