"""Read the hints in a `/*+ ... */` comment after SELECT."""

import re
from collections.abc import Iterator

from sqlglot import exp

from engine.errors import BindError, did_you_mean
from engine.plan.hint import Hint, Hinted, HintKind
from engine.plan.logical import Aggregate
from engine.plan.rel import Rel
from engine.sql.scope import Relation

_HINT = re.compile(r"(\w+)\s*(?:\(([^()]*)\))?")
_TABLE = re.compile(r'"([^"]+)"|([^\s,]+)')


def with_hints(select: exp.Select, source: Relation, rel: Rel) -> Rel:
    """`rel`, the plan of `select` over its FROM clause `source`, with the hints of that SELECT."""
    hints: list[Hint] = []
    for name, arguments in _written_in(select):
        # Another engine's hints are only comments.
        if (kind := HintKind.__members__.get(name.upper())) is None:
            continue
        tables = ["".join(spellings) for spellings in _TABLE.findall(arguments)]
        if kind.names_tables != bool(tables):
            raise BindError(f"the hint {kind.name} takes {'no ' * bool(tables)}tables")
        if tables:
            hints += (_about_table(kind, table, source) for table in tables)
        elif kind is HintKind.JOIN_ORDER:
            hints.append(Hint(kind, source.rel.columns))
        else:
            hints += (Hint(kind, each.defines or each.keys) for each in _aggregates(rel, source))
    return Hinted(rel, tuple(hints)) if hints else rel


def _written_in(select: exp.Select) -> Iterator[tuple[str, str]]:
    # sqlglot gives a comment on a line of its own to whatever follows.
    nodes: list[exp.Expr] = [select]
    if first := select.args.get("distinct") or next(iter(select.expressions), None):
        inside = first.walk(prune=lambda node: isinstance(node, exp.Query))
        nodes += (node for node in inside if not isinstance(node, exp.Query))
    for comment in (comment for node in nodes for comment in node.comments or ()):
        if comment.startswith("+"):
            yield from _HINT.findall(comment)


def _about_table(kind: HintKind, table: str, source: Relation) -> Hint:
    own = tuple(each.column for each in source.names if (each.table or "").lower() == table.lower())
    if not own:
        raise BindError(
            f'the hint {kind.name} names "{table}", which is not in FROM',
            hint=did_you_mean(table, (each.table for each in source.names if each.table)),
        )
    return Hint(kind, own, tuple(each.column for each in source.names if each.column not in own))


def _aggregates(rel: Rel, source: Relation) -> Iterator[Aggregate]:
    while rel is not source.rel and rel.inputs:
        if isinstance(rel, Aggregate):
            yield rel
        rel = rel.inputs[0]
