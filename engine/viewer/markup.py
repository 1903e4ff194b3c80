"""Build a page as a tree of elements, so that no text can ever become markup."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

type Content = Element | str | Iterable[Content] | None

_HUE_STEP = 137.5


def tag(name: str, /, *content: Content, **attributes: str | float | None) -> Element:
    """`name` may carry classes, as in "td.number". In attribute names, `_` stands for `-`."""
    name, *classes = name.split(".")
    given = {"class": " ".join(filter(None, classes)) or None, **attributes}
    element = Element(name)
    for key, value in given.items():
        if value is not None:
            element.set(key.replace("_", "-"), value if isinstance(value, str) else f"{value:g}")
    _fill(element, content)
    return element


def section(title: str, legend: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), tag("p.legend", legend), content)


def bar(share: float, text: str) -> Element:
    """A table cell with `text` over a bar."""
    return tag("td.number.bar", text, style=f"--share: {min(share, 1):.1%}")


def colour_of(fragment: int) -> str:
    """Each fragment keeps its colour throughout the page."""
    return f"hsl({(222 + fragment * _HUE_STEP) % 360:.0f} 42% 40%)"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: max(length - 1, 0)]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _fill(element: Element, content: Content) -> None:
    if isinstance(content, Element):
        element.append(content)
    elif isinstance(content, str):
        if len(element):
            element[-1].tail = (element[-1].tail or "") + content
        else:
            element.text = (element.text or "") + content
    else:
        for each in content or ():
            _fill(element, each)
