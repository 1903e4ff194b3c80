import functools

import pytest

import engine
from engine.validate.oracle import Oracle


@pytest.fixture
def local(con, tpch):
    con.register_dir(tpch)
    return con


@pytest.fixture(scope="session")
def oracle(tpch):
    """DuckDB's answer to a query over `tpch`."""
    with engine.connect(workers=0) as con:
        con.register_dir(tpch)
        yield functools.cache(Oracle(con.session.catalog, threads=1, plain=True).answer)
