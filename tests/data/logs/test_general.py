import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import has_split, lists, read_all, read_log, to_frames
from ebrec_pyg.data.schema import USER_ITEM
from tests.data.logs.pairs import pairs

SHOWN = {"ann:007": 1, "ann:2": 1, "ann:NA": 1, "bo:2": 2, "cy:007": 3, "cy:2": 3}
CLICKED = {"ann:2": 1, "ann:NA": 1, "cy:007": 3}
LISTS = "user,time,items,clicked\nann,1,007 2 NA,2 NA\nbo,2,2,\ncy,3,007 2,007\n"


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None):
        (tmp_path / "log.csv").write_text(text)
        return read_log(tmp_path / "log.csv", columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "user,time,item,clicked\nann,1,007,0\nann,1,2,1\nann,1,NA,1\nbo,2,2,0\ncy,3,007,1\ncy,3,2,0\n",
        LISTS,
        LISTS.replace(" ", "|"),
        LISTS.replace(" ", "; "),
        LISTS.replace(",", ";").replace(" ", ","),
        LISTS + "cy,4,,\n",
        "user,time,items,clicked\nann,1,007 2 NA,0 1 1\nbo,2,2,0\ncy,3,007 2,true false\n",
        "user;time;items;clicked\nann;1;['007', '2', 'NA'];['2', 'NA']\n"
        "bo;2;['2'];[]\ncy;3;['007', '2'];['007']",
        "user;time;items;clicked\nann;1;(007, 2, NA);(2, NA)\nbo;2;(2,);()\ncy;3;(007, 2);(007,)\n",
        "user;time;items;clicked\nann;1;{007,2,NA};{f,t,t}\nbo;2;{2};{f}\ncy;3;{007,2};{t,f}\n",
    ],
)
def test_every_shape_gives_the_same_graph(read, text, monkeypatch):
    monkeypatch.setattr(lists, "_BLOCK", 2)
    graph = read(text)
    assert (pairs(graph, "impressions"), pairs(graph, "user_item")) == (SHOWN, CLICKED)


def test_bundles_with_spaces_in_their_ids_and_other_column_names(read):
    columns = {"who": "user", "slate": "bundles", "took": "clicked"}
    graph = read("who,slate,took,time\nann,late night|gym,late night,1\nbo,late night,,2\n", columns)
    assert list(pairs(graph, "impressions")) == ["ann:gym", "ann:late night", "bo:late night"]
    assert list(pairs(graph, "user_bundle")) == ["ann:late night"]


@pytest.mark.parametrize(
    "clicked", [[[20], [], None], [20, None, None], ["20", "", None], [[False, True], [False], [False]]]
)
def test_cells_that_are_lists_in_parquet_and_in_frames(tmp_path, clicked, monkeypatch):
    monkeypatch.setattr(lists, "_BLOCK", 1)
    log = pd.DataFrame({"user": [1, 2, 3], "items": [[10, 20], [10], [30]], "clicked": clicked, "time": 5})
    log.to_parquet(tmp_path / "log.parquet")
    from_file, from_frame = read_log(tmp_path / "log.parquet"), eb.from_frames(impressions=log)
    assert pairs(from_file, "user_item") == pairs(from_frame, "user_item") == {"1:20": 5}
    assert from_file["item"].ids.tolist() == ["10", "20", "30"]
    assert from_frame["item"].ids.tolist() == [10, 20, 30]


@pytest.mark.parametrize("dtype", [object, "string", "category", "large_string[pyarrow]"])
def test_lists_as_text_of_any_type(dtype):
    log = pd.DataFrame({"user": ["a", "b"], "items": ["x,y", "y"], "clicked": ["y", None]}, dtype=dtype)
    graph = eb.from_frames(impressions=log)
    assert (graph["item"].ids.tolist(), graph[USER_ITEM].edge_index.tolist()) == (["x", "y"], [[0], [1]])


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.integers(0, 3),
            st.dictionaries(st.sampled_from("pqrs"), st.booleans(), min_size=1),
        ),
        min_size=1,
    )
)
def test_a_list_goes_when_all_its_clicks_are_repeated_later(events):
    rows = [(user, time, " ".join(shown), " ".join(filter(shown.get, shown))) for user, time, shown in events]
    graph = eb.from_frames(impressions=pd.DataFrame(rows, columns=["user", "time", "items", "clicked"]))
    seen, clicked = {}, {}
    for user, time, shown, clicks in sorted(rows, key=lambda row: row[1])[::-1]:
        new = {f"{user}:{item}": time for item in clicks.split() if f"{user}:{item}" not in clicked}
        clicked |= new
        if new or not clicks:
            seen |= {f"{user}:{item}": time for item in shown.split()}
    assert pairs(graph, "impressions") == seen
    assert (pairs(graph, "user_item") if "user_item" in to_frames(graph) else {}) == clicked


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,clicked\na,x,1\na,y,2\n", "line 3: clicked '2' is neither true"),
        ("user,item,clicked\na,x,1\na,,1\n", "line 3: the item id is missing"),
        ("user,item\na,x\n", "has no 'clicked' column"),
        ("user,thing,clicked\na,x,1\n", "needs either an 'item' or a 'bundle' column"),
        (LISTS + ",4,2,2\n", "line 5: the user id is missing"),
        (LISTS + "di,4,2 NA,007\n", "line 5: '007' in clicked is not in the row's list"),
        (LISTS + "di,4,2 NA,new\n", "line 5: 'new' in clicked is not in the row's list"),
        (LISTS + "di,4,2 ... NA,\n", "line 5: '...' in items shows that the list was saved shortened"),
        (LISTS + "di,soon,2,2\n", "line 5: time 'soon'"),
        (LISTS + "di,4,2\n", "line 5.*3 cells where the table has 4"),
        ("user,items,clicked\na,,\n", "is empty"),
    ],
)
def test_names_the_file_and_the_line(read, text, message):
    with pytest.raises(eb.InputError, match=f"log.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"item": [[1, 2]]}, "has lists in its 'item' column"),
        ({"items": [["a", None]]}, "row 0.*missing id"),
        ({"items": [["a", ""]]}, "row 0.*missing id"),
    ],
)
def test_refuses_lists_that_parquet_holds_wrongly(tmp_path, cells, message):
    pd.DataFrame({"user": "a", "clicked": None, **cells}).to_parquet(tmp_path / "log.parquet")
    with pytest.raises(eb.InputError, match=f"log.parquet.*{message}"):
        read_log(tmp_path / "log.parquet")


def test_a_log_is_read_alone_or_among_the_tables(tmp_path):
    (tmp_path / "impressions.csv").write_text(LISTS)
    for path in (tmp_path, tmp_path / "impressions.csv"):
        assert not has_split(path)
        assert pairs(eb.read_graph(path), "impressions") == pairs(read_all(path), "impressions") == SHOWN


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('ann,"[1, 2]",2\nbo,"[4, 3]",3\ncy,NULL,\n', "lacks the brackets"),
        ("ann,a b c,0 1 0\nbo,a b,1 0\ncy,a c,1\n", "needs a flag"),
    ],
)
def test_the_odd_row_among_lists_is_the_one_named(tmp_path, rows, cause):
    (tmp_path / "log.csv").write_text(f"user,items,clicked\n{rows}")
    with pytest.raises(eb.InputError, match=f"line 4: .*{cause}"):
        eb.read_log(tmp_path / "log.csv")
