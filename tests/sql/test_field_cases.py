"""Queries of kinds that distributed engines have got wrong in the field."""

from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "field").glob("*.sql"))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_field_case(db, case):
    setup, query = case.read_text().split("\n\n")
    db.setup(setup).check(query, ordered="ORDER BY" in query)
