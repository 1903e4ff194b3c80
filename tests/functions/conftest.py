import duckdb
import pytest


@pytest.fixture(scope="session")
def oracle():
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config={"threads": 1, **offline}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection
