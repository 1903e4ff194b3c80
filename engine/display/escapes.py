"""Keep data from acting on the terminal that shows it."""

import re

# C0, DEL and C1; Unicode's line breaks; the marks that reverse the direction of what follows.
_CONTROLS = r"\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_IN_LINE = re.compile(rf"[\n{_CONTROLS}]")
_IN_LINES = re.compile(f"[{_CONTROLS}]")


def visible(line: str) -> str:
    """`line`, with each control character written as an escape."""
    return _IN_LINE.sub(_escape, line)


def visible_lines(text: str) -> str:
    """As `visible`, but line feeds stay."""
    return _IN_LINES.sub(_escape, text)


def _escape(control: re.Match[str]) -> str:
    character = control[0]
    # This spelling is also JSON's, so JSON Lines stay valid.
    return repr(character)[1:-1] if character in "\n\r\t" else f"\\u{ord(character):04x}"
