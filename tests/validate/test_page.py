import os
import shutil
import subprocess
from html.parser import HTMLParser

import pyarrow as pa
import pytest

import engine

HOSTILE = "</style></title></pre></svg><script>document.title='ran'</script><img src=x>&amp;"
SQL = f"""
SELECT "{HOSTILE}", count(*) FROM "{HOSTILE}" JOIN other ON id = key
WHERE "{HOSTILE}" <> '{HOSTILE.replace("'", "''")}' GROUP BY 1
"""
SECTIONS = ["Fragments", "Timeline", "Exchanges", "Operators", "Memo", "Rules that fired"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1][0] if self.tags else "", []).append(data)

    def assert_inert(self):
        assert not {"script", "img", "link"} & {tag for tag, _ in self.tags}
        assert not any({"src", "href"} & set(attributes) for _, attributes in self.tags)
        assert SQL.strip() in self.texts["pre"]


@pytest.fixture
def con(con):
    con.register(HOSTILE, pa.table({"id": [1, 2, 3], HOSTILE: ["a", "b", "b"]}))
    con.register("other", pa.table({"key": [1, 2, 2]}))
    con.sql("SET planner.slice_target = 1")
    return con


def test_text_stays_text(con):
    page = Parsed(con.explain_html(SQL).html)
    page.assert_inert()
    assert "Timeline" not in page.texts["h2"] and "Memo" in page.texts["h2"]


def test_a_notebook_gets_a_sandboxed_frame(con):
    [(tag, attributes)] = Parsed(con.validate(SQL, max_plans=3)._repr_html_()).tags
    assert (tag, attributes["sandbox"]) == ("iframe", "")
    page = Parsed(attributes["srcdoc"])
    page.assert_inert()
    assert page.texts["h2"][0] == "Validation" and page.texts["span"].count("agrees") == 3


def test_a_query_without_tables_or_exchanges(con):
    assert "Timeline" in Parsed(con.explain_html("SELECT 1", analyze=True).html).texts["h2"]


def test_saving_where_one_cannot(con, tmp_path):
    with pytest.raises(engine.StorageError, match="cannot write"):
        con.explain_html("SELECT 1").save(tmp_path / "absent" / "page.html")


def test_the_page_loads_in_chromium(con, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not browser:
        pytest.skip("Chromium is not installed")
    con.explain_html(SQL, analyze=True).save(path := tmp_path / "page.html")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    loaded = subprocess.run(
        [browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=120, check=True
    )
    page = Parsed(loaded.stdout.decode())
    page.assert_inert()
    assert page.texts["h2"][: len(SECTIONS)] == SECTIONS
    assert page.texts["title"][0].startswith("Tephra: SELECT")
    assert "Fragment 01" in page.texts["text"]
