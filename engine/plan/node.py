"""Immutable trees that compare by value."""

import dataclasses
import operator
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

if TYPE_CHECKING:
    from functools import cached_property as derived
else:

    class derived:
        """A faster `functools.cached_property`: it gives no instance a `__dict__` object."""

        def __init__(self, compute):
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            setattr(instance, self._name, value := self._compute(instance))
            return value


__all__ = ["Node", "derived", "node"]


class Node:
    """The base of `@node` classes. Two nodes are equal if their classes and fields are."""

    field_names: ClassVar[tuple[str, ...]] = ()
    _hash: int | None = None

    @property
    def field_values(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.field_names])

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
def node[T: Node](cls: type[T]) -> type[T]:
    """Declare a node's fields. The type checker keeps them frozen, at no cost at run time."""
    cls = dataclasses.dataclass(eq=False)(cls)
    names = cls.field_names = tuple(field.name for field in dataclasses.fields(cls))  # type: ignore[arg-type]
    if len(names) > 1:
        cls.field_values = property(operator.attrgetter(*names))  # type: ignore[assignment,method-assign]
    return cls
