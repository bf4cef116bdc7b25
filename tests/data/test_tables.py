import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import write_table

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
        ",user,bundle\n0,007,NA\n1,1e5,é\n",
    ],
)
def test_reads_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("t.csv", "t.csv.gz"):
        assert eb.read_table(tmp_path / name)[["user", "bundle"]].to_dict("list") == EXPECTED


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
        ("t.csv", b'user,name,bundle,qty\na,"x\ny",k1,1\nb,k2,3\n', "line 4.*3 cells where the header has 4"),
        ("t.csv", b"user,bundle\na,b\na,b,c\n", "line 3"),
        ("t.csv", b'user,bundle\na,"b\nc,d\n', "cannot be read"),
        ("t.csv", b'user,bundle\na,"b\nc,d"\n', "line 2: the bundle id runs over several lines"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        ("t.parquet", CLEAN.encode(), "cannot be read"),
    ],
)
def test_names_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(eb.InputError, match=f"{name}.*{message}"):
        eb.read_table(tmp_path / name)


def test_formulas_are_written_as_text(tmp_path):
    write_table(pd.DataFrame({"user": ["=1+1", "@ann", "-5", "bo"], "score": -1.5}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "user,score\n'=1+1,-1.5\n'@ann,-1.5\n-5,-1.5\nbo,-1.5\n"


@given(
    st.lists(st.text("a0'\"=+-@,;é", min_size=1), min_size=1),
    st.sampled_from([".csv", ".csv.gz", ".parquet"]),
)
def test_ids_survive_writing_and_reading(tmp_path_factory, ids, suffix):
    path = tmp_path_factory.mktemp("table") / f"t{suffix}"
    write_table(pd.DataFrame({"user": ids, "item": ids}), path)
    assert eb.read_table(path).to_dict("list") == {"user": ids, "item": ids}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise OSError("disk full")

    (tmp_path / "t.csv").write_text(CLEAN)
    with pytest.raises(OSError, match="disk full"):
        write_table(pd.DataFrame({"user": ["a", Unprintable()]}), tmp_path / "t.csv", escape=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_blocks_are_written_under_one_header(tmp_path, suffix):
    path, nothing = tmp_path / f"t{suffix}", pd.DataFrame(columns=["user", "bundle"])
    blocks = [pd.DataFrame({"user": [user], "bundle": [7]}) for user in ("ann", "=b,o")]
    write_table(iter([nothing, blocks[0], nothing, blocks[1]]), path)
    assert eb.read_table(path).to_dict("list") == {"user": ["ann", "=b,o"], "bundle": ["7", "7"]}
    write_table(iter([nothing, nothing]), path)
    assert eb.read_table(path).to_dict("list") == {"user": [], "bundle": []}
