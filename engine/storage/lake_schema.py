"""The columns of a table of files: those in the files, and those in their paths."""

import posixpath
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine import types
from engine.columns.vector import Vector
from engine.errors import BindError, DataError, StorageError, did_you_mean
from engine.kernels.jit import Array
from engine.plan.table import Field
from engine.storage.content import Content
from engine.storage.drift import Sighting, conform, unify
from engine.storage.options import ReadOptions
from engine.storage.partitions import decode, inferred_type, keys_in, text_vector
from engine.storage.splits import Member, PathValue
from engine.storage.stores import File
from engine.types import SqlType

_LEAST_DIR_COLUMNS = 2


class PathColumn(NamedTuple):
    values: Vector
    """One for each file."""
    decided: Array
    """A mask of the files for which that value holds. The others have the column inside."""


class _Folder:
    def __init__(self, path: str, root: str, hive: bool | None) -> None:
        self.levels = [level for level in path.removeprefix(root).split("/") if level]
        self.keys = {} if hive is False else keys_in(path.split("/") if hive else self.levels)
        self.values: dict[str, Any] = {}


class LakeSchema:
    def __init__(
        self,
        root: str,
        files: Sequence[File],
        names: Sequence[str],
        contents: Sequence[Content],
        options: ReadOptions,
    ) -> None:
        self._names, self._contents, self._options = names, contents, options
        self.root = root
        self.notices: list[str] = []
        parents = [posixpath.dirname(file.path) for file in files]
        folders = {
            path: _Folder(path, root, options.hive_partitioning) for path in dict.fromkeys(parents)
        }
        self._folders = list(folders.values())
        self._homes = [folders[parent] for parent in parents]
        self.keys = {key for folder in self._folders for key in folder.keys}
        """In lower case."""
        self._vectors: dict[str, Vector] = {}

        visible = self._visible_fields()
        self.fields = (*visible, *self._hidden_fields({field.name.lower() for field in visible}))
        self.members = [
            Member(file, name, self._values_of(folder, content))
            for file, name, folder, content in zip(files, names, self._homes, contents, strict=True)
        ]
        self.path_columns = {
            name: PathColumn(vector, np.array([name in each.values for each in self.members]))
            for name, vector in self._vectors.items()
        }
        """By name in lower case."""

    def _visible_fields(self) -> list[Field]:
        spellings: dict[str, str] = {}
        for folder in self._folders:
            for key, (spelling, _) in folder.keys.items():
                spellings.setdefault(key, spelling)
        key_types = {key: self._key_type(key) for key in spellings}

        # Thousands of files have a handful of shapes.
        shapes: dict[Any, int] = {}
        for place, (folder, content) in enumerate(zip(self._homes, self._contents, strict=True)):
            shapes.setdefault((id(content.fields), *folder.keys), place)
        sightings = []
        for place in shapes.values():
            for name, type, _ in self._contents[place].fields:
                if name.lower() in self._homes[place].keys:
                    type = key_types[name.lower()]
                sightings.append(Sighting(self._names[place], name, type))
        # DuckDB puts the keys last, in alphabetical order.
        sightings += [
            Sighting("the folder names", spellings[key], key_types[key])
            for key in sorted(spellings)
        ]
        sightings = [
            each._replace(type=self._options.type_of(each.name) or each.type) for each in sightings
        ]
        fields = [Field(*each) for each in unify(sightings, self.notices)]
        self._check_declared_names([field.name for field in fields])
        for field in fields:
            if (key := field.name.lower()) in spellings:
                self._add_path_column(field, [_text(folder, key) for folder in self._folders])
                self._notice_contradiction(key)
        return fields

    def _hidden_fields(self, taken: set[str]) -> list[Field]:
        """A column of the data that has one of these names takes its place."""
        fields = []
        if "filename" not in taken:
            fields.append(Field("filename", types.VARCHAR, hidden=not self._options.filename))
            self._vectors["filename"] = text_vector(self._names)
            for folder in self._folders:
                folder.values["filename"] = PathValue.FILENAME
        depth = max(len(folder.levels) for folder in self._folders)
        for level in range(max(depth, _LEAST_DIR_COLUMNS)):
            if f"dir{level}" not in taken:
                fields.append(Field(f"dir{level}", types.VARCHAR, hidden=True))
                texts = [next(iter(folder.levels[level:]), None) for folder in self._folders]
                self._add_path_column(fields[-1], texts)
        return fields

    def _key_type(self, key: str) -> SqlType:
        written = {folder.keys[key][1] for folder in self._folders if key in folder.keys}
        present = [each for each in written if each is not None]
        recorded = {content.key_types.get(key) for content in self._contents}
        if len(known := [type for type in recorded if type]) == 1:
            # Another writer may have added folders that the type does not hold unchanged.
            texts = text_vector([decode(each) for each in present])
            try:
                printed = conform(conform(texts, known[0]), types.VARCHAR)
                if printed.array.equals(texts.array):
                    return known[0]
            except DataError:
                pass
        return inferred_type(present)

    def _add_path_column(self, field: Field, texts: list[str | None]) -> None:
        """`texts` has a value for each folder."""
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        try:
            distinct = conform(text_vector(list(codes)), field.type)
        except DataError as error:
            raise StorageError(f'cannot read the key "{field.name}": {error.message}') from None
        values = [distinct.item(code) for code in range(len(codes))]
        by_folder = {}
        for folder, text in zip(self._folders, texts, strict=True):
            folder.values[field.name.lower()] = values[codes[text]]
            by_folder[folder] = codes[text]
        rows = np.array([by_folder[folder] for folder in self._homes], np.int32)
        self._vectors[field.name.lower()] = distinct.take(rows)

    def _values_of(self, folder: _Folder, content: Content) -> dict[str, Any]:
        """A file from before the table was partitioned has the key among its own columns."""
        if len(folder.keys) == len(self.keys):
            return folder.values
        own = {field.name.lower() for field in content.fields} - folder.keys.keys()
        return {name: value for name, value in folder.values.items() if name not in own}

    def _notice_contradiction(self, key: str) -> None:
        shapes = {id(content.fields): content.fields for content in self._contents}
        holders = {id for id, fields in shapes.items() if key in (f.name.lower() for f in fields)}
        for name, folder, content in zip(self._names, self._homes, self._contents, strict=True):
            if id(content.fields) in holders and key in folder.keys:
                if content.contradicts(key, _text(folder, key)):
                    self.notices.append(
                        f'column "{key}" in {name} differs from its path; the path wins'
                    )
                    return

    def _check_declared_names(self, names: list[str]) -> None:
        for name, _ in self._options.types:
            if name.lower() not in (each.lower() for each in names):
                raise BindError(
                    f'a type is given for "{name}", which is not a column',
                    hint=did_you_mean(name, names),
                )


def _text(folder: _Folder, key: str) -> str | None:
    written = folder.keys[key][1] if key in folder.keys else None
    return None if written is None else decode(written)
