"""Errors and warnings, on stderr."""

import os
import traceback

import click

from engine.display.escapes import visible_lines
from engine.errors import Error


def report(error: Exception) -> None:
    if os.environ.get("TEPHRA_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, Error):
        _say("error", "red", str(error))
    else:
        hint = "hint: this is a fault in Tephra; TEPHRA_TRACEBACK=1 shows where"
        _say("internal error", "red", f"{type(error).__name__}: {error}\n{hint}")


def warn(message: Warning | str, *_origin: object, **_where: object) -> None:
    """Takes the place of `warnings.showwarning`."""
    _say("warning", "yellow", str(message))


def _say(kind: str, colour: str, text: str) -> None:
    label = f"{kind}:" if os.environ.get("NO_COLOR") else click.style(f"{kind}:", colour, bold=True)
    # Messages quote values and file names.
    click.echo(f"{label} {visible_lines(text)}", err=True)
