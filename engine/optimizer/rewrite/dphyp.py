"""DPhyp, after Moerkotte and Neumann: the joins of a hypergraph that need no cross product.

Sets of relations are bit masks.
"""

from collections.abc import Iterator


class BudgetSpent(Exception):
    pass


class Hypergraph:
    """An edge joins two sets of relations. It can be used once each side is wholly at hand."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._adjacent = {1 << n: 0 for n in range(size)}
        self._hyperedges: list[tuple[int, int]] = []
        self._pairs: list[tuple[int, int]] = []
        self._connected: set[int] = set()
        self._steps_left = 0

    def connect(self, left: int, right: int) -> None:
        if left.bit_count() == right.bit_count() == 1:
            self._adjacent[left] |= right
            self._adjacent[right] |= left
        else:
            self._hyperedges += [(left, right), (right, left)]

    def links(self, left: int, right: int) -> bool:
        return bool(self._adjacent_to(left) & right) or any(
            not (near & ~left or far & ~right) for near, far in self._hyperedges
        )

    def connected_pairs(self, budget: int) -> list[tuple[int, int]] | None:
        """Each pair of disjoint connected sets with an edge between them, once, and after the
        pairs that make up either. None if more than `budget` sets would have to be looked at."""
        self._pairs, self._connected, self._steps_left = [], set(self._adjacent), budget
        try:
            for start in (1 << n for n in reversed(range(self._size))):
                self._pair_with_complements(start)
                for grown in self._extensions(start, 2 * start - 1):
                    if grown in self._connected:
                        self._pair_with_complements(grown)
        except BudgetSpent:
            return None
        return self._pairs

    def _pair_with_complements(self, left: int) -> None:
        excluded = left | (2 * (left & -left) - 1)
        neighbours = self._neighbours(left, excluded)
        for start in reversed(list(bits(neighbours))):
            self._try_pair(left, start)
            for right in self._extensions(start, excluded | (neighbours & (2 * start - 1))):
                self._try_pair(left, right)

    def _try_pair(self, left: int, right: int) -> None:
        self._step()
        if right in self._connected and (not self._hyperedges or self.links(left, right)):
            self._connected.add(left | right)
            self._pairs.append((left, right))

    def _extensions(self, start: int, excluded: int) -> Iterator[int]:
        """The sets that grow from `start` by way of neighbours, each after its subsets."""
        neighbours = self._neighbours(start, excluded)
        for added in _subsets(neighbours):
            self._step()
            yield start | added
        for added in _subsets(neighbours):
            yield from self._extensions(start | added, excluded | neighbours)

    def _neighbours(self, relations: int, excluded: int) -> int:
        """The far side of a hyperedge is stood for by its lowest relation."""
        excluded |= relations
        found = self._adjacent_to(relations) & ~excluded
        for near, far in self._hyperedges:
            if not (near & ~relations or far & excluded):
                found |= far & -far
        return found

    def _adjacent_to(self, relations: int) -> int:
        found = 0
        while relations:
            found |= self._adjacent[lowest := relations & -relations]
            relations ^= lowest
        return found

    def _step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise BudgetSpent


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask)
        mask ^= lowest


def _subsets(mask: int) -> Iterator[int]:
    """Those that are not empty, in rising order."""
    subset = 0
    while subset := (subset - mask) & mask:
        yield subset
