"""Intervals, lists, structs and maps, as a `Literal` holds them."""

from typing import Any, NamedTuple

import pyarrow as pa


class Interval(NamedTuple):
    months: int
    days: int
    nanoseconds: int

    def __str__(self) -> str:
        return (
            f"INTERVAL '{self.months} months {self.days} days {self.nanoseconds / 1e9:g} seconds'"
        )


class NestedValue:
    """An array of one value. Arrow's own scalars pickle through Python values, which loses some."""

    def __init__(self, array: pa.Array) -> None:
        self.array = pa.concat_arrays([array])

    def __eq__(self, other: object) -> bool:
        # Arrow holds 0.0 equal to -0.0; their spellings differ.
        same_value = isinstance(other, NestedValue) and self.array.equals(other.array)
        return self is other or (same_value and repr(self) == repr(other))

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        text = self.array.to_string(window=1000, container_window=1000, skip_new_lines=True)
        return " ".join(text.split())

    def __str__(self) -> str:
        try:
            return str(self.as_py())
        except OverflowError, ValueError:
            # Python's dates end with the year 9999.
            return repr(self)

    def as_py(self) -> Any:
        return self.array[0].as_py()
