import gzip

import pandas as pd
import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import read_contentwise
from tests.data.logs.pairs import pairs

INTERACTIONS = pd.DataFrame(
    [(1000, 1, 500, 20, 7, 0), (4000, 1, 501, 20, 8, 3), (2000, 2, 502, 21, -1, 1), (3000, 3, 503, 99, 7, 2)],
    columns=[
        "utc_ts_milliseconds",
        "user_id",
        "item_id",
        "series_id",
        "recommendation_id",
        "interaction_type",
    ],
)
LISTS = 'recommendation_id,row_position,recommended_series_list\n8,0,"[ 20  30\n 128]"\n7,1,[20 21]\n'


def write_csv(folder, interactions=INTERACTIONS, lists=LISTS):
    interactions.to_csv(folder / "interactions.csv.gz", index=False)
    (folder / "impressions-direct-link.csv.gz").write_bytes(gzip.compress(lists.encode()))


def write_parquet(folder):
    lists = pd.DataFrame({"recommendation_id": [8, 7], "recommended_series_list": [[20, 30, 128], [20, 21]]})
    for name, frame in {"interactions": INTERACTIONS, "impressions-direct-link": lists}.items():
        (folder / name).mkdir()
        (folder / name / "_metadata").touch()
        for number, part in enumerate((frame[:1], frame[1:])):
            part.set_index(frame.columns[0]).to_parquet(folder / name / f"part.{number}.parquet")


@pytest.mark.parametrize(
    "write", [write_csv, write_parquet, lambda folder: write_csv(folder, INTERACTIONS.astype(float))]
)
def test_each_latest_interaction_brings_its_list_as_logged_and_minus_one_brings_none(tmp_path, write):
    (tmp_path / "CW10M").mkdir()
    write(tmp_path / "CW10M")
    for graph in (read_contentwise(tmp_path / "CW10M"), eb.read_graph(tmp_path)):
        assert pairs(graph, "user_item") == {"2:21": 2, "3:99": 3, "1:20": 4}
        assert pairs(graph, "impressions") == {"1:20": 4, "1:30": 4, "1:128": 4, "3:20": 3, "3:21": 3}


@pytest.mark.parametrize(
    ("changes", "more", "message"),
    [
        ({"recommendation_id": [7, 8, 9, 7]}, "", "interactions.csv.gz, line 4: .*'9' is not in impressions"),
        (
            {"recommendation_id": [7, "x", 7, 7]},
            "",
            "interactions.csv.gz, line 3: .*'x' is not a whole number",
        ),
        ({"series_id": [1, 2, 3, ""]}, "", "interactions.csv.gz, line 5: the item id is missing"),
        ({}, "7,0,[1]\n", "link.csv.gz, line 5: .*'7' is given to an earlier list"),
        ({}, "9,0,[1 x]\n", "link.csv.gz, line 5: 'x' is not a series id"),
        ({}, "9,0,[1 ... 2]\n", "link.csv.gz, line 5: .*saved shortened"),
    ],
)
def test_names_the_file_and_the_line(tmp_path, changes, more, message):
    write_csv(tmp_path, INTERACTIONS.assign(**changes), LISTS + more)
    with pytest.raises(eb.InputError, match=message):
        read_contentwise(tmp_path)


def test_names_the_table_that_is_missing(tmp_path):
    with pytest.raises(eb.InputError, match="no impressions-direct-link table"):
        read_contentwise(tmp_path)
    write_csv(tmp_path)
    (tmp_path / "interactions.csv.gz").unlink()
    with pytest.raises(eb.InputError, match="no interactions table"):
        read_contentwise(tmp_path)
