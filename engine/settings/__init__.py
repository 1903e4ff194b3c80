"""The options that `SET` changes."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
