import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.storage.notices import StorageWarning
from engine.validate.compare import difference
from engine.validate.oracle import Oracle


class Lake:
    """A scratch folder that is the working directory, and queries over its files."""

    def __init__(self, con, root):
        self.con, self.root = con, root

    def path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def parquet(self, name, columns, **options):
        pq.write_table(pa.table(columns), self.path(name), **options)

    def file(self, name, content):
        self.path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    def damage(self, name):
        """Ruin a Parquet file's pages, and keep its footer."""
        data = self.path(name).read_bytes()
        footer = int.from_bytes(data[-8:-4], "little") + 8
        self.file(name, data[:4] + b"\xff" * (len(data) - footer - 4) + data[-footer:])

    def table(self, sql, *, oracle=True):
        """Tephra's answer, which must be the oracle's too."""
        answer = self.con.sql(sql).to_arrow()
        if oracle:
            expected = Oracle(self.con.session.catalog, threads=1).answer(sql)
            assert difference(expected, answer) is None
        return answer

    def rows(self, sql, **options):
        columns = (column.to_pylist() for column in self.table(sql, **options).columns)
        return list(zip(*columns, strict=True))

    def values(self, sql, **options):
        return [value for (value,) in self.rows(sql, **options)]

    def types(self, source):
        fields = self.con.session.bind(f"SELECT * FROM {source}")
        return {n: str(c.type) for n, c in zip(fields.names, fields.outputs, strict=True)}

    def files(self, folder="."):
        """Every file's content by its path, hidden ones too, and None for every folder."""
        root = self.root / folder
        return {
            str(path.relative_to(root)): path.read_bytes() if path.is_file() else None
            for path in sorted(root.rglob("*"))
        }


@pytest.fixture
def lake(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error", StorageWarning)
        yield Lake(con, tmp_path)
