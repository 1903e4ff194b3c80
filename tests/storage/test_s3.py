"""Object stores, against moto's server on loopback."""

import logging
import os
import pickle
import uuid

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

import engine
from engine.storage import s3, stores

SECRET = "never/show+this"


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server
    server.stop()


class Bucket:
    def __init__(self, endpoint):
        self.endpoint, self.name = endpoint, uuid.uuid4().hex
        self.url = f"s3://{self.name}"
        self.filesystem = pyarrow.fs.S3FileSystem(
            access_key="id",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        self.filesystem.create_dir(self.name)

    def put(self, key, **columns):
        pq.write_table(pa.table(columns), f"{self.name}/{key}", filesystem=self.filesystem)

    def listing(self):
        infos = self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.removeprefix(self.name) for info in infos)


@pytest.fixture
def bucket(server, lake, monkeypatch):
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    bucket = Bucket("http://{}:{}".format(*server.get_host_and_port()))
    environment = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": SECRET, "REGION": "us-east-1"}
    for name, value in {**environment, "ENDPOINT_URL_S3": bucket.endpoint}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return bucket


def test_folders_globs_and_partitions(lake, bucket):
    bucket.put("t/k=1/a.parquet", x=[1])
    bucket.put("t/k=a%2Fb/a.parquet", x=[2], y=["new"])
    bucket.put("t/_temporary/a.parquet", x=[3])
    bucket.put("t2/a.parquet", x=[4])
    bucket.filesystem.open_output_stream(f"{bucket.name}/t/k=1").close()
    for path in ("t", "t/", "t/*/*.parquet", "t/**"):
        sql = f"SELECT * FROM '{bucket.url}/{path}' ORDER BY x"
        assert lake.rows(sql, oracle=path == "t") == [(1, None, "1"), (2, "new", "a/b")]
    lake.con.register_dir(bucket.url)
    assert lake.values("SELECT filename FROM t2") == [f"{bucket.url}/t2/a.parquet"]


def test_a_rewrite_of_the_same_size_in_the_same_second_is_seen(lake, bucket):
    for x in (1, 2, 3):
        bucket.put("a.parquet", x=[x])
        assert lake.values(f"SELECT x FROM '{bucket.url}/a.parquet'", oracle=False) == [x]


def test_old_files_need_only_a_listing(lake, bucket, monkeypatch):
    bucket.put("t/a.parquet", x=[1])
    monkeypatch.setattr(stores, "_CLOCK_SKEW_NS", -(10**10))
    monkeypatch.delattr(stores.ArrowStore, "_tag")
    assert lake.values(f"SELECT x FROM '{bucket.url}/t'") == [1]


def test_the_endpoint_as_a_setting_and_keys_as_options(lake, bucket, monkeypatch):
    bucket.put("a.parquet", x=[1])
    # The setting must win over this.
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{bucket.endpoint}/elsewhere")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    lake.con.sql(f"SET s3.endpoint = '{bucket.endpoint}'")
    lake.con.register("t", f"{bucket.url}/a.parquet", access_key="id", secret_key=SECRET)
    assert lake.values("SELECT x FROM t") == [1]
    [split] = pickle.loads(pickle.dumps(lake.con.session.catalog.table("t").splits))
    assert split.read(lake.con.session.catalog.table("t").fields[:1])[0].item(0) == 1


def test_a_failed_request_is_retried(lake, bucket, server, monkeypatch):
    bucket.put("a.parquet", x=[1])
    application, failures = server._server.app, []

    def flaky(request, respond):
        if "HTTP_RANGE" in request and len(failures) < 2:
            failures.append(request["HTTP_RANGE"])
            respond("503 Slow Down", [("Content-Length", "0")])
            return []
        return application(request, respond)

    monkeypatch.setattr(server._server, "app", flaky)
    assert lake.values(f"SELECT x FROM '{bucket.url}/a.parquet'") == [1]
    assert len(failures) == 2


def test_copy_in_every_mode(lake, bucket):
    copy = f"COPY (SELECT * FROM (VALUES %s) v(x, k)) TO '{bucket.url}/out' (PARTITION_BY k%s)"
    read = f"SELECT * FROM '{bucket.url}/out' ORDER BY x"
    lake.con.sql(copy % ("(1, 'a/b'), (2, 'c')", ""))
    lake.con.sql(copy % ("(3, 'c')", ", APPEND"))
    lake.con.sql(copy % ("(4, 'a/b')", ", OVERWRITE"))
    before = bucket.listing()
    with pytest.raises(engine.Error, match="not empty"):
        lake.con.sql(copy % ("(5, 'c')", ""))
    assert bucket.listing() == before
    assert lake.rows(read) == [(2, "c"), (3, "c"), (4, "a/b")]
    lake.con.sql(copy % ("(6, 'd')", ", OVERWRITE ALL"))
    lake.con.sql(f"COPY ({read}) TO '{bucket.url}/one.csv'")
    assert lake.rows(f"SELECT * FROM '{bucket.url}/one.csv'") == [(6, "d")]
    assert [key[:9] for key in bucket.listing()] == ["/one.csv", "/out", "/out/k=d", "/out/k=d/"]


def test_no_secret_is_shown(lake, bucket):
    bucket.put("t/a.parquet", x=[1])
    sql = f"SELECT x FROM '{bucket.url}/t'"
    result = lake.con.sql(sql)
    result.to_arrow()
    shown = [lake.con.explain(sql, analyze=True), repr(result.profile)]
    shown.append(repr(vars(lake.con.session.catalog.files([f"{bucket.url}/t"], {}).lake.store)))
    for path in (f"{bucket.url}/gone", "s3://gone/t", f"s3://id:{SECRET}@{bucket.name}/t"):
        with pytest.raises(engine.Error) as caught:
            lake.con.sql(f"SELECT x FROM '{path}'")
        shown.append(str(caught.value))
    assert not [text for text in shown if SECRET in text]


def test_a_refusal_names_the_file_and_the_cause(lake, bucket, server, monkeypatch):
    def refuse(request, respond):
        status = "400 Bad Request" if "HTTP_AUTHORIZATION" in request else "403 Forbidden"
        respond(status, [("Content-Length", "0")])
        return []

    monkeypatch.setattr(server._server, "app", refuse)
    lake.con.sql("SET s3.anonymous = true")
    with pytest.raises(engine.Error, match=rf"{bucket.url}/a\.parquet: .*ACCESS_DENIED"):
        lake.con.sql(f"SELECT x FROM '{bucket.url}/a.parquet'")


def test_a_new_client_asks_no_metadata_address_unless_allowed(monkeypatch):
    name = "AWS_EC2_METADATA_DISABLED"
    monkeypatch.setattr(pyarrow.fs, "S3FileSystem", lambda **_: os.environ[name])
    monkeypatch.delenv(name)
    assert s3._connect.__wrapped__(s3.Access()) == "true"
    assert name not in os.environ
    monkeypatch.setenv(name, "false")
    assert s3._connect.__wrapped__(s3.Access()) == "false"
