"""A set of files at one moment, cut into chunks, and the chunks grouped into splits."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.columns.batch import BATCH_ROWS
from engine.kernels.jit import Array
from engine.plan.table import Field
from engine.storage.content import Content, Zone
from engine.storage.lake_schema import LakeSchema
from engine.storage.options import ReadOptions
from engine.storage.splits import FileSplit
from engine.storage.stores import Store

# A chunk counts as at least one row for so many bytes, which keeps splits of wide rows small.
_BYTES_PER_ROW = 512
# Files share a split only where that leaves enough splits to keep the workers even.
_AMPLE_SPLITS = 64
_MOST_FILES_PER_SPLIT = 128


class Lake:
    """Chunks are numbered across the files, in path order. Those without rows are left out."""

    def __init__(
        self, store: Store, schema: LakeSchema, contents: Sequence[Content], options: ReadOptions
    ) -> None:
        self.store, self.schema, self.contents, self.options = store, schema, contents, options
        chunks = np.array(list(_chunks(contents)), np.int64).reshape(-1, 4)
        self.file_of, self._number_of, self.rows_of, self._slot_of = chunks.T.copy()
        self._reading = repr((options, [*dict.fromkeys(repr(c.details) for c in contents)]))
        self._slot_sizes = np.bincount(self._slot_of)
        self._whole_splits: dict[int, FileSplit] = {}
        self._zones: dict[Field, dict[int, Zone]] = {}

    def zones(self, field: Field, chunks: Array) -> list[Zone]:
        known = self._zones.setdefault(field, {})
        return [known.get(n) or known.setdefault(n, self._zone(field, n)) for n in chunks.tolist()]

    def splits(self, chunks: Array) -> list[FileSplit]:
        """A chunk keeps its slot whatever is pruned, and so meets the worker that cached it."""
        slots = self._slot_of[chunks]
        edges = [0, *(np.flatnonzero(np.diff(slots)) + 1).tolist(), len(chunks)]
        splits = []
        for start, stop in itertools.pairwise(edges) if len(chunks) else ():
            slot = int(slots[start])
            if stop - start < self._slot_sizes[slot]:
                splits.append(self._split(chunks[start:stop]))
                continue
            if slot not in self._whole_splits:
                self._whole_splits[slot] = self._split(chunks[start:stop])
            splits.append(self._whole_splits[slot])
        return splits

    def sample(self, chunk: int) -> FileSplit:
        file = self.file_of[chunk]
        piece = self.contents[file].piece((int(self._number_of[chunk]),)).head()
        return FileSplit(self.store, [(self.schema.members[file], piece)], 0, self._reading)

    def _split(self, chunks: Array) -> FileSplit:
        places = zip(self.file_of[chunks].tolist(), self._number_of[chunks].tolist(), strict=True)
        pieces = [
            (self.schema.members[file], self.contents[file].piece(tuple(n for _, n in run)))
            for file, run in itertools.groupby(places, lambda place: place[0])
        ]
        return FileSplit(self.store, pieces, int(self._slot_of[chunks[0]]), self._reading)

    def _zone(self, field: Field, chunk: int) -> Zone:
        file, name = int(self.file_of[chunk]), field.name.lower()
        member = self.schema.members[file]
        if name not in member.values:
            return self.contents[file].zone(int(self._number_of[chunk]), field)
        if (value := member.value(name)) is None:
            return Zone(nulls=int(self.rows_of[chunk]))
        return Zone(value, value, 0) if field.type.is_counted else Zone(nulls=0)


def _chunks(contents: Sequence[Content]) -> Iterator[tuple[int, int, int, int]]:
    """Each chunk's file, number in it, rows and slot. Neighbours in one slot are read together."""
    most_files = min(math.ceil(len(contents) / _AMPLE_SPLITS), _MOST_FILES_PER_SPLIT)
    slot, filled, files = -1, BATCH_ROWS, 0
    for file, content in enumerate(contents):
        if files >= most_files or sum(content.chunk_rows) >= BATCH_ROWS:
            filled = BATCH_ROWS
        files += 1
        for number, rows in enumerate(content.chunk_rows):
            if rows <= 0:
                continue
            weight = max(rows, content.chunk_bytes[number] // _BYTES_PER_ROW)
            if filled >= BATCH_ROWS or weight >= BATCH_ROWS:
                slot, filled, files = slot + 1, 0, 1
            filled += weight
            yield file, number, rows, slot
