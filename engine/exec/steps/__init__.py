"""How each kind of physical node makes its batches."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
