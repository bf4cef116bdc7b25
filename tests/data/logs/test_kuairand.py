import pandas as pd
import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import leave_last_out, read_kuairand, to_frames
from tests.data.logs.pairs import pairs

HEADER = "user_id,video_id,date,time_ms,is_click,is_like\n"


@pytest.fixture
def release(tmp_path):
    (tmp_path / "data").mkdir()
    for name, rows in {
        "log_standard_4_08_to_4_21_pure.csv": "1,5,20220408,1500,1,0\n1,6,20220408,1500,0,1\n",
        "log_standard_4_22_to_5_08_pure.csv": "1,5,20220422,9000,1,0\n2,5,20220422,8000,0,0\n",
        "log_random_4_22_to_5_08_pure.csv": "3,7,20220422,7000,1,0\n",
    }.items():
        (tmp_path / "data" / name).write_text(HEADER + rows)
    return tmp_path


@pytest.mark.parametrize("read", [read_kuairand, eb.read_graph])
def test_joins_the_standard_logs_of_a_folder_or_reads_one_file(release, read):
    graph = read(release)
    assert pairs(graph, "user_item") == {"1:5": 9}
    assert pairs(graph, "impressions") == {"1:5": 1.5, "1:6": 1.5, "2:5": 8}
    assert pairs(read(release / "data/log_random_4_22_to_5_08_pure.csv"), "user_item") == {"3:7": 7}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,5,0,1,1,0\n1,5,0,1,7,0\n", "line 3: clicked '7'"),
        (HEADER + "1,5,0,,1,0\n", "line 2: time '' is not a number of milliseconds"),
        (HEADER + "1,5,0,1.64938E+12,1,0\n", "line 2: time '1.64938E.12' was rounded"),
        (HEADER + "1,5,0,44659.5,1,0\n", "milliseconds, but are days"),
        (HEADER + "1,5,0,1649467982,1,0\n", "milliseconds, but are seconds"),
        (HEADER + "1,,0,1,1,0\n", "line 2: the item id is missing"),
        ("user_id,video_id,is_click\n1,5,1\n", "needs one 'time_ms' column"),
    ],
)
def test_names_the_file_among_several_and_the_line(release, text, message):
    (release / "data/log_standard_more.csv").write_text(text)
    with pytest.raises(eb.InputError, match=f"log_standard_more.csv.*{message}"):
        read_kuairand(release)


def test_a_column_mapping_is_never_ignored(release):
    columns = {"user_id": "user", "video_id": "item", "time_ms": "time", "is_like": "clicked"}
    graph = eb.read_graph(release / "data/log_standard_4_08_to_4_21_pure.csv", columns)
    assert list(pairs(graph, "user_item")) == ["1:6"]
    with pytest.raises(eb.InputError, match="columns are fixed"):
        eb.read_graph(release, columns)


def test_the_real_log_against_pandas(real_data):
    log = pd.concat(map(pd.read_csv, sorted(real_data("KuaiRand").glob("log_standard_*"))))
    clicks = log[log["is_click"] == 1].sort_values("time_ms", kind="stable")
    clicks = clicks.drop_duplicates(["user_id", "video_id"], keep="last")
    valid = clicks[clicks.groupby("user_id").transform("size") >= 3].groupby("user_id").nth(-2)
    split = leave_last_out(read_kuairand(real_data("KuaiRand")))
    assert (
        split.valid[["user", "item"]].astype(int).to_numpy().tolist() == valid.iloc[:, :2].to_numpy().tolist()
    )
    shown = to_frames(split.train)["impressions"].merge(split.valid, on="user")
    assert (shown["time_x"] < shown["time_y"]).all()
