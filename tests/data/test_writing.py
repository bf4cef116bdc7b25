from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import write_table


def test_a_csv_file_spells_values_plainly_and_quotes_only_what_needs_it(tmp_path):
    day = pd.Timestamp("2024-02-01")
    frame = pd.DataFrame(
        {"user": ["a", "b,c"], "time": 1.7e12, "clicked": True, "day": day, "items": [[1, 2], []]}
    )
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "user,time,clicked,day,items",
        'a,1700000000000.0,True,2024-02-01,"[1, 2]"',
        '"b,c",1700000000000.0,True,2024-02-01,[]',
    ]


def test_parquet_keeps_the_types_of_the_columns(tmp_path):
    frame = pd.DataFrame({"day": date(2024, 2, 1), "count": pd.array([1, None]), "clicked": [True, None]})
    write_table(frame, tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), frame)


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


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_blocks_are_written_under_one_header(tmp_path, suffix):
    path, nothing = tmp_path / f"t{suffix}", pd.DataFrame(columns=["user", "bundle"])
    blocks = [pd.DataFrame({"user": [user], "bundle": [7]}) for user in ("ann", "=b,o")]
    write_table(iter([nothing, blocks[0], nothing, blocks[1]]), path)
    assert eb.read_table(path).to_dict("list") == {"user": ["ann", "=b,o"], "bundle": ["7", "7"]}
    write_table(iter([nothing, nothing]), path)
    assert eb.read_table(path).to_dict("list") == {"user": [], "bundle": []}
