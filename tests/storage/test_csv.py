"""CSV, as people and spreadsheets save it."""

import gzip
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

import engine
from engine.storage.notices import StorageWarning

PLAIN = {"id": [1, 2], "name": ["Quay", "Hill"]}


def read(lake, content, options="", **keywords):
    lake.file("a.csv", content)
    return lake.table(f"SELECT * FROM read_csv('a.csv'{options})", **keywords).to_pydict()


def test_rfc_4180(lake):
    content = '\ufeffid,note\r\n1,"two\r\nlines"\r\n2,"say ""hi"", twice"'
    assert read(lake, content) == {"id": [1, 2], "note": ["two\r\nlines", 'say "hi", twice']}


def test_quoted_newlines_across_blocks(lake, monkeypatch):
    monkeypatch.setattr("engine.storage.csv_file._BLOCK_BYTES", 100)
    content = "id,note\n" + "".join(f'{n},"a\n{n},b\n"\n' for n in range(200))
    assert read(lake, content)["note"] == [f"a\n{n},b\n" for n in range(200)]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_the_delimiter_is_detected_and_shown(lake, delimiter):
    assert read(lake, "id,name\n1,Quay\n2,Hill\n".replace(",", delimiter)) == PLAIN
    assert f"delimiter=[{delimiter!r}]" in lake.con.explain("SELECT * FROM 'a.csv'")


def test_the_delimiter_can_be_chosen(lake):
    assert read(lake, "a;b\nx;y\n", ", delim = ','") == {"a;b": ["x;y"]}
    assert read(lake, "a:b\nx:y\n", ", sep = ':'") == {"a": ["x"], "b": ["y"]}


def test_one_column_stays_one(lake):
    assert read(lake, "tags\na|b\nc\nd;e\n") == {"tags": ["a|b", "c", "d;e"]}


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1", "-20", "", " 3 "], "BIGINT", [1, -20, None, 3]),
        (["1", "2.5", "1e3", "-inf"], "DOUBLE", [1, 2.5, 1000, float("-inf")]),
        (["0.30000000000000004"], "DOUBLE", [0.1 + 0.2]),
        (["9007199254740993", "0.5"], "DECIMAL(17,1)", [2**53 + 1, Decimal("0.5")]),
        (["0.12345678901234567891"], "DECIMAL(21,20)", [Decimal("0.12345678901234567891")]),
        (["true", "FALSE"], "BOOLEAN", [True, False]),
        (["2024-03-01"], "DATE", [date(2024, 3, 1)]),
        (
            ["2024-03-01", "2024-03-01 09:30"],
            "TIMESTAMP",
            [datetime(2024, 3, 1, *t) for t in [(), (9, 30)]],
        ),
        (
            ["2024-03-01T09:00:00+02:00"],
            "TIMESTAMP WITH TIME ZONE",
            [datetime(2024, 3, 1, 7, tzinfo=UTC)],
        ),
        (["2024/03/01"], "DATE", [date(2024, 3, 1)]),
        (["09:30:00"], "TIME", [time(9, 30)]),
        (["", '""', "NA", "null"], "VARCHAR", [None, "", "NA", "null"]),
        *(
            (texts, "VARCHAR", texts)
            for texts in (
                ["00501", "501"],
                ["12345678901234567890", "1"],
                ["+4420", "1"],
                ["1e999"],
                ["NO", "NO"],
                ["T", "F"],
                ["2024-02-30"],
                ["nan"],
            )
        ),
    ],
)
def test_inferred_types(lake, cells, type, values):
    content = "n,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    assert read(lake, content)["x"] == values
    assert lake.types("'a.csv'")["x"] == type


def test_a_late_fraction_makes_the_column_double(lake):
    lake.file("a.csv", "x\n" + "1\n" * 60_000 + "2.6\n")
    assert lake.values("SELECT max(x) FROM 'a.csv'") == [2.6]
    with pytest.raises(engine.Error, match=r"2\.6 does not survive as INTEGER"):
        lake.values("SELECT x FROM read_csv('a.csv', types = {'x': 'INTEGER'})")


def test_the_value_that_keeps_numbers_as_text_is_named(lake):
    with pytest.warns(StorageWarning, match="\"x\" is VARCHAR because of 'n/a'"):
        assert read(lake, "x\n1\n2.50\nn/a\n") == {"x": ["1", "2.50", "n/a"]}


def test_a_date_is_read_by_a_given_format(lake):
    with pytest.warns(StorageWarning, match="'01/02/2024' can be read in several ways; give datef"):
        assert read(lake, "d\n01/02/2024\n") == {"d": ["01/02/2024"]}
    option = ", dateformat = '%d/%m/%Y'"
    assert read(lake, "d,s\n01/02/2024,x\n", option) == {"d": [date(2024, 2, 1)], "s": ["x"]}
    with pytest.warns(StorageWarning):
        assert read(lake, "d,s\n30/02/2024,x\n", option)["d"] == ["30/02/2024"]


@pytest.mark.parametrize(
    "content",
    [
        "\n\nid,name\n\n1,Quay\n  \n2,Hill\n\n",
        "id,name\r1,Quay\r2,Hill\r",
        "id , name\n1 ,Quay\n 2,Hill",
        '"id","name"\n"1","Quay"\n"2","Hill"\n',
    ],
)
def test_blank_lines_spaces_and_quotes_change_nothing(lake, content):
    assert read(lake, content, oracle=False) == PLAIN


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n1,Quay\n,\n2,Hill\n,\n",
        "Stations\nid,name\n1,Quay\n2,Hill\n",
        "Stations,\n,\nid,name\n1,Quay\n2,Hill\n",
        "Stations, March\nSecond draft\n\nid;name\n1;Quay\n2;Hill\n",
        "sep=;\nid;name\n1;Quay\n2;Hill\n",
    ],
)
def test_titles_and_blank_rows_are_skipped_with_a_warning(lake, content):
    with pytest.warns(StorageWarning, match="a.csv: skipped"):
        assert read(lake, content) == PLAIN


def test_blank_rows_can_be_kept(lake):
    assert read(lake, "x\n1\n\n2\n", ", keep_blank_rows = true") == {"x": [1, None, 2]}


def test_a_decimal_comma(lake):
    assert read(lake, "a;b\n1,5;1,234\n2;0,125\n") == {"a": [1.5, 2], "b": [1.234, 0.125]}
    unclear = "a;b\n1,234;1.234\n5;6\n"
    with pytest.warns(StorageWarning, match="give decimal_separator and thousands"):
        assert read(lake, unclear) == {"a": ["1,234", "5"], "b": ["1.234", "6"]}
    with pytest.warns(StorageWarning, match='"b" is VARCHAR'):
        assert read(lake, unclear, ", decimal_separator = ','")["b"] == ["1.234", "6"]
    german = ", decimal_separator = ',', thousands = '.'"
    assert read(lake, unclear, german) == {"a": [1.234, 5], "b": [1234, 6]}


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('a,b\n1,"x\ny"\n\n2\n3,z\n', 5),
        ("a,b\n1,2,3\n4,5,6\n", 2),
        ("a,b\nw,x,y\nu,v,z\n", 2),
        ("a,b,c\n1,2\n4,5\n", 2),
        ("a;b\n1;2\n3;4;5\n", 3),
        ("x\n1,5\n2,5\n", 2),
        ('a,b\n1,x\n2,"open\n3,y\n', 3),
        ('a,b\n1,x\n"open,2\n3,y\n', 3),
    ],
)
def test_ragged_rows_and_open_quotes_are_errors_with_the_line(lake, content, line):
    with pytest.raises(engine.Error, match=rf"a\.csv, line {line}: "):
        read(lake, content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(lake, encoding):
    content = "name\nCafé\n".encode(encoding)
    with pytest.raises(engine.Error, match=r"(?s)a\.csv, line \d: it is not utf-8.*encoding ="):
        read(lake, content)
    assert read(lake, content, f", encoding = '{encoding}'") == {"name": ["Café"]}


def test_repeated_and_blank_names(lake):
    assert list(read(lake, "a,a,\n1,2,3\n")) == ["a", "a_1", "column2"]
    assert list(read(lake, "a,A,a_1\n1,2,3\n")) == ["a", "A_2", "a_1"]
    assert list(read(lake, ",x\n0,5\n1,6\n")) == ["column0", "x"]


def test_a_first_row_of_data_is_no_header(lake):
    assert read(lake, "1,Quay\n2,Hill\n") == {"column0": [1, 2], "column1": ["Quay", "Hill"]}
    assert read(lake, "1,Quay\n2,Hill\n", ", names = ['id', 'name']") == PLAIN
    assert read(lake, "a,2024\nb,1\n", ", header = true") == {"a": ["b"], "2024": [1]}
    assert read(lake, "id,name\n") == {"id": [], "name": []}


def test_files_are_matched_by_name_and_typed_together(lake):
    lake.file("t/k=1/a.csv", "id,price,zip\n1,1.50,501\n")
    lake.file("t/k=2/b.csv.gz", gzip.compress(b"zip;ID;price;extra\n00501;2;2,5;x\n"))
    expected = [(1, 1.5, "501", None, 1), (2, 2.5, "00501", "x", 2)]
    assert lake.rows("SELECT * FROM 't' ORDER BY id") == expected


def test_a_key_that_is_also_in_the_file(lake):
    lake.file("t/k=1/a.csv", "x,k\n5,1\n")
    assert lake.rows("SELECT * FROM 't'") == [(5, 1)]
    lake.file("t/k=2/a.csv", "x,k\n6,2\n7,3\n")
    with pytest.warns(StorageWarning, match="k=2/a.csv differs from its path"):
        assert lake.values("SELECT k FROM 't' ORDER BY x") == [1, 2, 2]


def test_other_options(lake):
    content = "skipped,line,here\na,b\nNA,'x,y'\n007,z\n"
    options = ", skip = 1, nullstr = 'NA', quote = '''', types = {'a': 'INTEGER'}"
    assert read(lake, content, options) == {"a": [None, 7], "b": ["x,y", "z"]}
    assert read(lake, "a\n1\n", ", all_varchar = true") == {"a": ["1"]}
    assert read(lake, "a\n1\n", ", columns = {'b': 'DOUBLE'}") == {"b": [1.0]}
