"""Compiled loops over NumPy arrays. They know nothing of SQL, and never allocate their results."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
