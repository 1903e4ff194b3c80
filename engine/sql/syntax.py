"""Read sqlglot's nodes."""

from sqlglot import exp

from engine.errors import Span, UnsupportedError


def name_of(node: exp.Expr) -> str:
    """The name of an identifier or a call, as it was written."""
    identifier = node if isinstance(node, exp.Identifier) else node.this
    quoted = isinstance(identifier, exp.Identifier) and identifier.quoted
    return node.name if quoted else node.name.rstrip()


def span_of(node: exp.Expr) -> Span | None:
    """The text from the node's first name or literal to its last."""
    places = [each.meta for each in node.walk() if "start" in each.meta]
    if not places:
        return None
    return Span(min(place["start"] for place in places), max(place["end"] for place in places) + 1)


def unsupported(what: str, node: exp.Expr) -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported", span=span_of(node))


def consume(node: exp.Expr, *handled: str) -> None:
    """Refuse a node that has parts besides those `handled`: an ignored clause is a wrong answer."""
    for key, value in node.args.items():
        if key not in handled and value is not None and value is not False and value != []:
            part = value if isinstance(value, exp.Expr) else node
            raise unsupported(f"{key.strip('_').upper()} in {node.key.upper()}", part)


def without_parentheses(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node
