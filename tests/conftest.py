import os

import pytest

import engine
from engine.cli.tpch import generate
from engine.kernels.jit import compile_all
from tests.support.database import Database

# Nothing in the tests may ask a cloud metadata address for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="regenerate golden files")


def pytest_sessionstart():
    # Otherwise the message about compiling would land in some test's captured output.
    compile_all()


@pytest.fixture
def con():
    with engine.connect(workers=0) as connection:
        yield connection


@pytest.fixture
def db(con, tmp_path):
    """Tables made with DuckDB's SQL, and queries checked against its answers."""
    return Database(con, tmp_path)


@pytest.fixture(scope="session")
def tpch(tmp_path_factory):
    """A folder of small TPC-H tables, three files each."""
    folder = tmp_path_factory.mktemp("tpch") / "tables"
    generate(folder, scale=0.01, parts=3)
    return folder
