import csv
import gzip
import io
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import delimited
from ebrec_pyg.data.tables import read_rows

CLEAN = "user,bundle\n007,NA\n1e5,é\n"
EXPECTED = {"user": ["007", "1e5"], "bundle": ["NA", "é"]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        "\ufeff" + CLEAN,
        "\n\nOrders, by customer, 2024\n\n" + CLEAN + ",\n",
        'USER,Bundle,note\n"007",NA,"a;b\nc"\n1e5,é,\n',
        CLEAN + "user,bundle\n",
        CLEAN + '\ufeff"user",bundle\n',
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", ",,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "user,bundle\n007,NA,\n1e5,é,\n",
        "user,bundle,,\n007,NA\n  \n1e5,é,,\n,,,,,\n",
        'user, bundle, note\n"007", "NA", "a, b"\n1e5\xa0, "é", c\n',
        ",user,bundle\n0,007,NA\n1,1e5,é\n",
    ],
)
def test_reads_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("t.csv", "t.csv.gz"):
        assert eb.read_table(tmp_path / name)[["user", "bundle"]].to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("text", "bundles"),
    [
        ('user, bundle\na, "b ""x"""\n', ['b "x"']),
        ('user,bundle\na,"b, ""x"""\na," ""b"""\n', ['b, "x"', '"b"']),
        ('user, bundle,\na, "b, c"\nd, e,\n', ["b, c", "e"]),
        ('user, note, bundle\na, "x\ny", b\n', ["b"]),
        ('user,"Order\ndate",bundle,x\na,1,b,1\n', ["b"]),
        ('no,"Order\ndate",user,bundle\n1,1,a,b\n', ["b"]),
        ("bundle\n\\N\n1E+05\n\ufffd\n", ["\\N", "1E+05", "\ufffd"]),
    ],
)
def test_quotes_and_odd_ids_are_read_as_written(tmp_path, text, bundles):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert eb.read_table(tmp_path / "t.csv")["bundle"].tolist() == bundles


@given(st.lists(st.lists(st.text('a," ').map("a{}a".format), min_size=2, max_size=2), min_size=1))
def test_a_space_may_stand_before_a_quoted_cell(tmp_path_factory, rows):
    lines = (", ".join('"{}"'.format(cell.replace('"', '""')) for cell in row) for row in rows)
    (path := tmp_path_factory.mktemp("table") / "t.csv").write_text("\n".join(["user, item", *lines]))
    assert eb.read_table(path).to_numpy().tolist() == rows


def test_a_row_full_of_standard_names_is_not_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("who,sku,actor,action,kind\nann,a1,user,clicked,item\n")
    frame = eb.read_table(tmp_path / "t.csv", {"who": "user", "sku": "item"})
    assert frame[["user", "item"]].to_numpy().tolist() == [["ann", "a1"]]


def test_pipes_in_a_single_column_are_part_of_its_ids(tmp_path):
    (tmp_path / "t.csv").write_text("sku\na|red\nb|blue\n")
    assert eb.read_table(tmp_path / "t.csv").to_dict("list") == {"sku": ["a|red", "b|blue"]}


@given(
    st.lists(st.tuples(st.text('a,"', min_size=1), st.text('a,"\n'), st.integers(0, 2), st.booleans())),
    st.sampled_from([40, 1000]),
)
def test_rows_keep_their_order_and_their_lines(tmp_path_factory, rows, chunk):
    text, lines = io.StringIO(), []
    text.write("Orders\nuser,bundle,note,,\n")
    for user, note, trailing, blank_above in rows:
        text.write("\n" * blank_above)
        lines.append(text.getvalue().count("\n") + 1)
        csv.writer(text, lineterminator="\n").writerow([user[:5], "b", note[:5], *[""] * trailing])
    (path := tmp_path_factory.mktemp("table") / "t.csv").write_text(text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_CHUNK", chunk)
        assert list(read_rows(path, {})["user"].items()) == list(
            zip(lines, [row[0][:5] for row in rows], strict=True)
        )


KEY = UUID("12345678-9abc-4ef0-8234-56789abcdef0")


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        (pa.array(["007", None]).dictionary_encode(), "007"),
        (pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
        (pa.array([Decimal(10**25), None], pa.decimal128(38, 9)), str(10**25)),
        (pa.array([7.0, float("nan")]), "7"),
        (pa.array(["é".encode(), None]), "é"),
        (pa.array([b"\x00\xff", None]), "00ff"),
        (pa.array([KEY.bytes, None], pa.binary(16)), str(KEY)),
        *([(pa.array([KEY.bytes, None], pa.uuid()), str(KEY))] if hasattr(pa, "uuid") else []),
    ],
)
def test_parquet_ids_are_spelled_as_a_database_prints_them(tmp_path, cells, text):
    pyarrow.parquet.write_table(pa.table({"USER_ID": cells}), tmp_path / "t.parquet")
    assert eb.read_table(tmp_path / "t.parquet", {"user_id": "user"})["user"].fillna("").tolist() == [
        text,
        "",
    ]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="Older releases cannot write views.")
@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_parquet_ids_may_be_views(tmp_path, kind):
    pyarrow.parquet.write_table(pa.table({"user": pa.array(["007"], kind)}), tmp_path / "t.parquet")
    assert eb.read_table(tmp_path / "t.parquet")["user"].tolist() == ["007"]


@pytest.mark.parametrize(
    "indexed",
    [
        lambda frame: frame.set_axis([9, 4, 5]),
        lambda frame: frame.set_index("user", drop=False),
        lambda frame: frame.set_index(["user", "bundle"]),
        lambda frame: frame[["bundle"]].set_axis(pd.RangeIndex(1, 4, name="user")),
    ],
)
def test_an_index_of_pandas_is_a_column_if_it_has_a_name(tmp_path, indexed):
    indexed(pd.DataFrame({"user": [1, 2, 3], "bundle": list("abc")})).to_parquet(tmp_path / "t.parquet")
    assert eb.read_table(tmp_path / "t.parquet").to_dict("list") == {
        "user": list("123"),
        "bundle": list("abc"),
    }


@pytest.mark.parametrize(
    "time",
    [
        pa.array([86400], pa.timestamp("s", "Asia/Tokyo")),
        pa.array([86400 * 10**9], pa.timestamp("ns")),
        pa.array([1], pa.date32()),
        pa.array([Decimal("86400.0")]),
    ],
)
def test_parquet_times_are_seconds_in_utc(tmp_path, time):
    pyarrow.parquet.write_table(
        pa.table({"user": [1], "item": [1], "time": time}), tmp_path / "user_item.parquet"
    )
    assert eb.read_graph(tmp_path)["user", "item"].time.tolist() == [86400]


def test_parquet_ids_are_text_too(tmp_path):
    frame = pd.DataFrame({"User": pd.array([2**60 + 1, None]), "bundle": [1.0, 2.0]})
    frame.to_parquet(tmp_path / "t.parquet")
    table = eb.read_table(tmp_path / "t.parquet")
    assert table.fillna("gap").to_dict("list") == {"user": [str(2**60 + 1), "gap"], "bundle": ["1", "2"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b'user,bundle,title\na,1,"Heroes\nb,2,ok\nc,3,12" mix\n', "line 2: check the row"),
        ("t.csv", b'user,name,bundle,qty\na,"x\ny",k1,1\nb,k2,3\n', "line 4.*3 cells where the table has 4"),
        ("t.csv", b"user,bundle\na,b\na,b,c\n", "line 3"),
        ("t.csv", b"user,name,bundle,note\na,Al,k1,\nb,Li, Bo,k2,\n", "line 3: 5 cells"),
        ("t.csv", b'user,bundle\na,"b\nc,d\n', "line 2: check the row's quotes"),
        ("t.csv", b"user,bundle\n1,a,b\n2,a,c\n", "line 2: more cells than the table"),
        ("t.xlsx", b"PK\x03\x04\x14\x00\x06\x00\xb5", "Save the file as 'CSV UTF-8'"),
        ("t.csv", b'user,bundle\na,"b\nc,d"\n', "line 2: the bundle id runs over several lines"),
        ("t.csv", CLEAN.encode("cp1252"), "line 3: not UTF-8"),
        ("t.txt", CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        ("t.parquet", CLEAN.encode(), "cannot be read"),
    ],
)
def test_names_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(eb.InputError, match=f"{name}.*{message}"):
        eb.read_table(tmp_path / name)
