"""`value IN (constants)`."""

import functools

import numpy as np

from engine.columns.combine import concat
from engine.columns.keys import KeyIndex
from engine.columns.vector import Vector, booleans
from engine.plan.expr import Call, Literal


def is_in(value: Vector, call: Call) -> Vector:
    """TRUE if the list has the value; if not, NULL if the list has a NULL."""
    index, has_null = _index(call)
    found = np.zeros(len(value), np.bool_)
    found[index.rows_in([value])] = True
    return booleans(found, found if has_null else None)


@functools.lru_cache(maxsize=64)
def _index(call: Call) -> tuple[KeyIndex, bool]:
    items = [item for item in call.args[1:] if isinstance(item, Literal) and item.value is not None]
    index = KeyIndex([concat(call.args[0].type, [item.vector for item in items])])
    return index, len(items) < len(call.args) - 1
