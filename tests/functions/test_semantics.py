"""Places where Arrow's answer is not DuckDB's."""

import json
from pathlib import Path

import pytest

CASES = list(map(json.loads, Path(__file__).with_name("semantics.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(db, case):
    db.setup(";".join(case["setup"]))
    if case.get("error"):
        db.check_error(case["query"])
    else:
        db.check(case["query"], ordered="ORDER BY" in case["query"])
