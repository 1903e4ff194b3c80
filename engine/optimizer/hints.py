"""Find the hint, if any, that is about a node."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.optimizer.volcano.memo import RelSubset
from engine.plan.expr import Column
from engine.plan.hint import Hint, Hinted, HintKind
from engine.plan.logical import Aggregate, Join
from engine.plan.rel import Rel


class JoinHint(NamedTuple):
    kind: HintKind
    names_left: bool


class Hints:
    """Where several are about one node, the first counts."""

    def __init__(self) -> None:
        self._hints: list[Hint] = []
        self._sources: dict[Rel, frozenset[Column]] = {}

    def __bool__(self) -> bool:
        return bool(self._hints)

    def take_from(self, root: Rel) -> Rel:
        """The tree without its hints, which are kept here."""
        found = [hint for rel in root.walk() if isinstance(rel, Hinted) for hint in rel.hints]
        self._hints += found
        return _bare(root) if found else root

    def on_join(self, join: Join) -> JoinHint | None:
        """A hint is about the join that brings its table to the others."""
        for hint in (hint for hint in self._hints if hint.kind.names_tables):
            left, right = map(self._sources_of, join.inputs)
            for own, other, names_left in ((right, left, False), (left, right, True)):
                is_table = not own.isdisjoint(hint.columns) and own.isdisjoint(hint.others)
                if is_table and not other.isdisjoint(hint.others):
                    return JoinHint(hint.kind, names_left)
        return None

    def on_aggregate(self, aggregate: Aggregate) -> HintKind | None:
        for hint in self._hints:
            if hint.kind in (HintKind.HASH_AGG, HintKind.STREAM_AGG):
                if not set(hint.columns).isdisjoint(aggregate.defines or aggregate.keys):
                    return hint.kind
        return None

    def fix_order_of(self, relations: Sequence[Rel]) -> bool:
        return any(
            sum(not relation.column_set.isdisjoint(hint.columns) for relation in relations) > 1
            for hint in self._hints
            if hint.kind is HintKind.JOIN_ORDER
        )

    def _sources_of(self, rel: Rel) -> frozenset[Column]:
        """The columns that come into being in a tree."""
        if isinstance(rel, RelSubset):
            rel = rel.set.original
        if rel not in self._sources:
            self._sources[rel] = frozenset(rel.defines).union(*map(self._sources_of, rel.inputs))
        return self._sources[rel]


def _bare(rel: Rel) -> Rel:
    if isinstance(rel, Hinted):
        return _bare(rel.input)
    return rel.with_inputs([_bare(input) for input in rel.inputs])
