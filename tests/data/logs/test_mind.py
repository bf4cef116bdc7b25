import zipfile

import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import has_split, leave_last_out, read_held_out, read_mind
from tests.data.logs.pairs import pairs

MIDNIGHT, HOUR = 1573257600, 3600
TRAIN = (
    "1\tU1\t11/9/2019 1:00:00 PM\tN9 N8 N9 N1\tN1-1 N2-0 N3-1\n"
    "2\tU2\t11/9/2019 9:00:00 AM\t\tN4-0 N2-1\n"
    "3\tU1\t11/9/2019 12:00:00 AM\tN9 N8 N9 N1\tN5-1 N2-0\n"
)
DEV = "1\tU2\t11/10/2019 1:00:00 AM\t\tN2-1 N6-0\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="train"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "behaviors.tsv").write_bytes(text.encode())
        return tmp_path / name

    return write


def hours(graph, table):
    return {pair: time and (time - MIDNIGHT) / HOUR for pair, time in pairs(graph, table).items()}


@pytest.mark.parametrize(
    "text",
    [
        TRAIN,
        TRAIN.rstrip(),
        TRAIN.replace("\n", "\t\t\n"),
        TRAIN.replace("N9 N8 N9 N1", '"N9 N8 N9 N1"'),
        "\ufeff" + TRAIN.replace("\n", "\r\n\r\n"),
    ],
)
def test_history_comes_first_in_its_order_and_has_no_lists(write, text):
    graph = read_mind(write(text))
    clicks = [("U1:N8", None), ("U1:N9", None), ("U1:N5", 0), ("U2:N2", 9), ("U1:N1", 13), ("U1:N3", 13)]
    assert list(hours(graph, "user_item").items()) == clicks
    shown = {"U1:N1": 13, "U1:N2": 0, "U1:N3": 13, "U1:N5": 0, "U2:N2": 9, "U2:N4": 9}
    assert hours(graph, "impressions") == shown


def test_joined_files_keep_the_latest_click_and_only_its_list(write, tmp_path):
    for graph in (read_mind(write(TRAIN), write(DEV, "dev")), eb.read_graph(tmp_path)):
        assert hours(graph, "user_item")["U2:N2"] == 25
        assert [pair for pair in pairs(graph, "impressions") if "U2" in pair] == ["U2:N2", "U2:N6"]


@pytest.mark.parametrize("member", ["behaviors.tsv", "MINDsmall_train/behaviors.tsv"])
def test_a_zip_a_folder_and_the_file_are_the_same(write, tmp_path, member):
    with zipfile.ZipFile(tmp_path / "mind.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, TRAIN)
        archive.writestr("__MACOSX/._behaviors.tsv", "junk")
    folder = write(TRAIN)
    for path in (tmp_path / "mind.zip", folder / "behaviors.tsv"):
        assert not has_split(path)
        assert pairs(eb.read_graph(path), "user_item") == pairs(read_mind(folder), "user_item")


def test_a_list_with_two_held_out_clicks_is_in_neither_graph(write):
    split = leave_last_out(read_mind(write(TRAIN)), drop_short=True)
    assert (split.valid["item"].tolist(), split.test["item"].tolist()) == (["N1"], ["N3"])
    assert list(pairs(split.train_valid, "impressions")) == ["U1:N2", "U1:N5"]
    assert list(pairs(split.train_valid, "user_item")) == ["U1:N8", "U1:N9", "U1:N5", "U1:N1"]


def test_the_test_file_has_impressions_and_nothing_to_evaluate(write):
    folder = write("1\tU1\t11/16/2019 1:00:00 PM\tN1 N2 N3\tN4 N5\n", "test")
    graph = read_mind(folder)
    assert list(pairs(graph, "impressions")) == ["U1:N4", "U1:N5"]
    assert list(pairs(graph, "user_item")) == ["U1:N1", "U1:N2", "U1:N3"]
    assert "U1:N4" in pairs(read_mind(write(TRAIN), folder), "impressions")
    with pytest.raises(eb.InputError, match="without labels"):
        leave_last_out(graph)
    with pytest.raises(eb.InputError, match="has no labels"):
        read_held_out(folder)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("U1\t11/9/2019 1:00:00 PM\tN1\tN2-1", "4 cells where the table has 5 columns"),
        ("4\tU1\t11/9/2019 1:00:00 PM\tN1\tN2-1\tx", "more cells than the table's 5 columns"),
        ("4\t\t11/9/2019 1:00:00 PM\tN1\tN2-1", "the user id is missing"),
        ("4\tU1\t13/9/2019 1:00:00 PM\tN1\tN2-1", "time '13/9/2019 1:00:00 PM' is not written like"),
        ("4\tU1\t11/9/2019 1:00:00 PM\tN2-1\tN2-1", "'N2-1' in the history"),
        ("4\tU1\t11/9/2019 1:00:00 PM\tN1\t", "the list of news shown is empty"),
        ("4\tU1\t11/9/2019 1:00:00 PM\tN1\tN2-1 N3-2", "'N3-2' is not a news id with its label"),
        ("4\tU1\t11/9/2019 1:00:00 PM\tN1\tN2 N3", "'N2' is not a news id with its label"),
    ],
)
def test_names_the_file_and_the_line(write, row, message):
    with pytest.raises(eb.InputError, match=f"dev.behaviors.tsv, line 4: {message}"):
        read_mind(write(TRAIN), write(f"{DEV}\n  \n{row}\n", "dev"))


def test_refuses_what_is_not_mind(write, tmp_path):
    with pytest.raises(eb.InputError, match=r"has no behaviors\.tsv"):
        read_mind(tmp_path)
    (tmp_path / "half.zip").write_bytes(b"PK")
    with pytest.raises(eb.InputError, match=r"half\.zip cannot be read"):
        read_mind(tmp_path / "half.zip")
    with pytest.raises(eb.InputError, match=r"behaviors\.tsv is empty"):
        read_mind(write(""))


def test_a_zip_is_read_in_place_and_nothing_leaves_it(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    with zipfile.ZipFile(inner / "mind.zip", "w") as archive:
        for member in ("../behaviors.tsv", "../escaped.py", str(tmp_path / "absolute.py")):
            archive.writestr(member, TRAIN)
    assert read_mind(inner / "mind.zip")["user"].num_nodes == 2
    assert sorted(tmp_path.rglob("*")) == [inner, inner / "mind.zip"]
