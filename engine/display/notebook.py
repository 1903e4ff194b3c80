"""A preview as an HTML table."""

import html
from collections.abc import Iterable

from engine.display.preview import Preview, Row

_LONGEST_VALUE = 500
_FAINT = '<span style="opacity: 0.6; font-weight: normal">{}</span>'


def table(preview: Preview) -> str:
    sides = ["right" if heading.type.is_numeric else "left" for heading in preview.headings]

    def line(tag: str, cells: Iterable[str]) -> str:
        each = (
            f'<{tag} style="text-align: {side}">{cell}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(each)}</tr>"

    def body(rows: list[Row]) -> list[str]:
        return [line("td", map(_cell, row)) for row in rows]

    labels = (heading.labels for heading in preview.headings)
    headings = (f"{_text(name)}<br>{_FAINT.format(_text(type))}" for name, type in labels)
    gap = [line("td", "⋮" * len(sides))] if preview.skips_rows else []
    rows = "\n".join(body(preview.first) + gap + body(preview.last))
    return _unformatted(
        f"<table>\n<thead>{line('th', headings)}</thead>\n<tbody>\n{rows}\n</tbody>\n</table>\n"
        + _FAINT.format(preview.summary)
    )


def preformatted(text: str) -> str:
    return _unformatted(f"<pre>{html.escape(text)}</pre>")


def _cell(value: str | None) -> str:
    return _FAINT.format("NULL") if value is None else _text(value)


def _text(value: str) -> str:
    return html.escape(value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}…")


def _unformatted(markup: str) -> str:
    """Without these classes, a notebook takes what lies between two dollar signs for TeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{markup}\n</div>'
