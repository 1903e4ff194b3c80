"""Immutable trees that compare by value."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

T = TypeVar("T", bound="Node")


class Node:
    """The base of `@node` classes. Two nodes are equal if their classes and fields are."""

    field_names: ClassVar[tuple[str, ...]] = ()
    _fields_of: ClassVar[Callable[[Any], tuple[Any, ...]]]
    _hash: int | None = None

    @property
    def field_values(self) -> tuple[Any, ...]:
        return type(self)._fields_of(self)

    def replace(self, **changes: Any) -> Self:
        fields = zip(self.field_names, self.field_values, strict=True)
        return type(self)(*[changes.get(name, value) for name, value in fields])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node) or type(other) is not type(self):
            return False
        return hash(self) == hash(other) and self.field_values == other.field_values

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((type(self), self.field_values))
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the fields travel: a cached hash is wrong in another process.
        return type(self), self.field_values


@dataclass_transform(frozen_default=True)
def node(cls: type[T]) -> type[T]:
    """Declare a node's fields. The type checker keeps them frozen, at no cost at run time."""
    cls = dataclasses.dataclass(eq=False)(cls)
    names = cls.field_names = tuple(field.name for field in dataclasses.fields(cls))  # type: ignore[arg-type]
    if len(names) > 1:
        cls._fields_of = operator.attrgetter(*names)
    else:
        cls._fields_of = lambda self: tuple(getattr(self, name) for name in names)
    return cls
