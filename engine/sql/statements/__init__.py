"""A module for each family of statements, chosen by a statement's first words."""

from engine.discovery import import_modules_of

import_modules_of(__name__)
