"""The column algorithms against plain Python, on values chosen to take each of their paths."""

import functools
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import types
from engine.columns import exact, grouping
from engine.columns.combine import choose, concat
from engine.columns.grouping import group_rows
from engine.columns.keys import KeyIndex
from engine.columns.ordering import Direction, contenders, extreme_rows, ordinals, sort_rows
from engine.columns.vector import constant
from engine.columns.words import hash_rows, partition_rows
from engine.errors import DataError

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

HUGE = st.one_of(
    st.integers(-3, 3), st.integers(-(2**64), 2**64), st.integers(*types.HUGEINT.limits)
)
DOMAINS = [
    (types.BIGINT, st.integers(-3, 3)),
    (types.BIGINT, st.integers(-40_000, 40_000)),
    (types.BIGINT, st.integers(*types.BIGINT.limits)),
    (types.HUGEINT, HUGE),
    (types.BOOLEAN, st.booleans()),
    (types.DOUBLE, st.floats()),
    (types.VARCHAR, st.text("a\0é", max_size=4)),
    (types.VARCHAR, st.text("01", max_size=9).map("a long shared ".__add__)),
    (types.VARCHAR, st.text(max_size=30)),
]


@st.composite
def tables(draw, min_rows=0):
    """Rows of few distinct values a column, and their vectors: some flat, some coded."""
    count = draw(st.integers(min_rows, 70))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    columns, vectors = [], []
    for type, values in draw(st.lists(st.sampled_from(DOMAINS), min_size=1, max_size=4)):
        pool = draw(st.lists(st.none() | values | values, min_size=1, max_size=12))
        picks = random.integers(len(pool), size=count, dtype=np.int32)
        vector = vector_of(type, pool).take(picks)
        vectors.append(vector.flat() if draw(st.booleans()) else vector)
        columns.append([comparable(pool[pick]) for pick in picks])
    return list(zip(*columns, strict=True)), vectors


def vector_of(type, values):
    return concat(type, [constant(type, value) for value in values])


def comparable(value):
    if isinstance(value, float):
        return (1, 0) if math.isnan(value) else (0, value)
    return value.encode() if isinstance(value, str) else value


def compare_rows(directions, left, right):
    for a, b, (descending, nulls_first) in zip(left, right, directions, strict=True):
        if (a is None) != (b is None):
            return -1 if (a is None) == nulls_first else 1
        if a != b:
            return -1 if (a < b) != descending else 1
    return 0


def in_order(rows, directions):
    key = functools.cmp_to_key(functools.partial(compare_rows, directions))
    return sorted(range(len(rows)), key=lambda row: key(rows[row]))


DIRECTIONS = st.lists(st.builds(Direction, st.booleans(), st.booleans()), min_size=4, max_size=4)


@seeded
@given(tables(), DIRECTIONS)
def test_sorting_is_stable(table, directions):
    rows, vectors = table
    directions = directions[: len(vectors)]
    assert sort_rows(vectors, directions, len(rows)).tolist() == in_order(rows, directions)


@seeded
@given(tables(min_rows=8), DIRECTIONS, st.integers(1, 7))
def test_contenders_are_the_first_rows_and_their_ties(table, directions, count):
    rows, vectors = table
    directions = directions[: len(vectors)]
    last = rows[in_order(rows, directions)[count - 1]]
    expected = [compare_rows(directions, row, last) <= 0 for row in rows]
    assert contenders(vectors, directions, len(rows), count).tolist() == expected


@seeded
@given(tables(), st.booleans(), st.integers(1, 4))
def test_extremes_and_ordinals(table, greatest, count):
    rows, vectors = table
    present = [n for n, row in enumerate(rows) if row[0] is not None]
    values, vector = [rows[n][0] for n in present], vectors[0].take(np.array(present, np.int32))
    groups = np.arange(len(values), dtype=np.int32) % count
    pick = max if greatest else min
    expected = [
        pick(range(g, len(values), count), key=values.__getitem__, default=0) for g in range(count)
    ]
    assert extreme_rows(vector, groups, count, greatest).tolist() == expected
    ranks = np.unique(ordinals(vector), return_inverse=True)[1]
    assert ranks.tolist() == [sorted(set(values)).index(value) for value in values]


@seeded
@given(tables())
def test_groups_and_partitions_follow_equality(table):
    rows, vectors = table
    groups = group_rows(vectors, len(rows))
    assert groups.count == len(set(rows))
    assert groups.firsts[groups.ids].tolist() == [rows.index(row) for row in rows]
    partitions = partition_rows(vectors, 5)
    assert (partitions == partitions[groups.firsts[groups.ids]]).all()


@seeded
@given(tables(min_rows=32), st.sampled_from([1, -1, 7]))
def test_groups_by_a_hash_of_all_keys_are_exact_even_if_hashes_collide(table, mask):
    rows, vectors = table
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grouping, "_TRIAL_ROWS", 4)
        patch.setattr(grouping, "hash_rows", lambda keys: hash_rows(keys) & mask)
        groups = group_rows(vectors, len(rows))
    assert groups.count == len(set(rows))
    assert groups.firsts[groups.ids].tolist() == [rows.index(row) for row in rows]


@seeded
@given(tables(min_rows=6), st.integers(0, 6))
def test_index_finds_just_the_keys_that_it_has(table, held):
    rows, vectors = table
    index = KeyIndex([vector_of(v.type, map(v.item, range(held))) for v in vectors])
    found, ids = index.find(vectors)
    assert found.tolist() == [n for n, row in enumerate(rows) if row in rows[:held]]
    assert [rows[n] for n in index.words.firsts[ids]] == [rows[n] for n in found]


@seeded
@given(tables(min_rows=1), st.booleans())
def test_choosing_takes_each_row_from_its_side(table, is_constant):
    rows, [vector, *_] = table
    sources = (
        np.zeros(len(rows), np.int32)
        if is_constant
        else np.arange(len(rows), dtype=np.int32)[::-1].copy()
    )
    other = (
        constant(vector.type, vector.item(0), len(rows)) if is_constant else vector.take(sources)
    )
    mask = np.arange(len(rows)) % 3 == 1
    result = choose(mask, vector, other)
    expected = [rows[row if mask[row] else sources[row]][0] for row in range(len(rows))]
    assert [comparable(result.item(row)) for row in range(len(rows))] == expected


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize(
    ("calculate", "model"),
    [
        (exact.add, operator.add),
        (exact.subtract, operator.sub),
        (exact.multiply, operator.mul),
        (exact.divide, truncated),
        (exact.remainder, lambda a, b: a - truncated(a, b) * b),
    ],
)
@seeded
@given(st.lists(st.tuples(HUGE, HUGE.filter(bool)), min_size=1, max_size=3))
def test_arithmetic_is_exact_or_raises(calculate, model, pairs):
    operands = [vector_of(types.HUGEINT, side) for side in zip(*pairs, strict=True)]
    expected = [model(*pair) for pair in pairs]
    low, high = types.HUGEINT.limits
    if all(low <= value <= high for value in expected):
        result = calculate(types.HUGEINT, *operands)
        assert [result.item(row) for row in range(len(pairs))] == expected
    else:
        with pytest.raises(DataError, match="overflow"):
            calculate(types.HUGEINT, *operands)
