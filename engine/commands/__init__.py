"""What each kind of statement does to a session."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
