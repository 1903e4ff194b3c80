"""SQL's functions: their types, their implementations, and the evaluation of expressions."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
