import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.schema import USER_BUNDLE, USER_ITEM, saw
from ebrec_pyg.errors import DataWarning


def pairs(users, bundles, **more):
    return pd.DataFrame({"user": users, "bundle": bundles, **more})


def test_builds_the_documented_graph(tables):
    graph = eb.from_frames(**tables)
    assert graph["user"].ids.tolist() == ["ann", "bo", "cy", "di", "ed"]
    assert graph["bundle"].ids.tolist() == ["bop", "cool", "new", "punk", "ska"]
    assert graph[USER_BUNDLE].edge_index.tolist() == [[0, 0, 1, 2, 2, 3, 3], [0, 1, 0, 3, 4, 0, 3]]
    assert graph.validate()


ids = st.sampled_from(
    [st.integers(-5, 5), st.integers(-(2**70), 2**70), st.integers(0, 2**64 - 1), st.text(min_size=1)]
)


@given(st.data(), ids, ids)
def test_each_pair_comes_back_once_whatever_the_row_order(data, users, bundles):
    rows = data.draw(st.lists(st.tuples(users, bundles), min_size=1))
    first, second = (
        to_frames(eb.from_frames(pd.DataFrame(order, columns=["user", "bundle"], dtype=object)))[
            "user_bundle"
        ]
        for order in (rows, data.draw(st.permutations(rows + rows)))
    )
    assert list(zip(first["user"].tolist(), first["bundle"].tolist(), strict=True)) == sorted(set(rows))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    "columns",
    [
        {"Customer": "user", "kit": "bundle"},
        {"user": "customer", "bundle": "kit"},
        {"user_bundle": {"customer": "user"}, "kit": "bundle"},
    ],
)
def test_maps_column_names(columns):
    frame = pd.DataFrame({"Customer": ["a"], "kit": ["k"], "user": ["the clerk"]})
    before = frame.copy()
    assert eb.from_frames(frame, columns=columns)["user"].ids.tolist() == ["a"]
    pd.testing.assert_frame_equal(frame, before)


def test_a_list_of_columns_is_refused():
    with pytest.raises(eb.InputError, match="columns must be a mapping"):
        eb.from_frames(pairs([1], [1]), columns=["user", "bundle"])


def test_whole_floats_and_categories_meet_integers():
    used = pd.DataFrame({"user": pd.Categorical([2, 1], categories=[1, 2, 9]), "item": [5, 5]})
    assert eb.from_frames(pairs([1.0, 2.0], ["a", "b"]), used)["user"].ids.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"user": [1]}), "user_bundle has no 'bundle' column"),
        (pairs([], []), "user_bundle is empty"),
        (pairs([1, None], [1, 2]), "row 1: the user id is missing"),
        (pairs([1, 2], ["", "b"]), "row 0: the bundle id is missing"),
        (pairs([1.5], [1]), "1.5 cannot be ids"),
        (pairs([2.0**60], [1]), "cannot be ids"),
        (pairs([1, "1"], [1, 2]), "all integers or all text"),
        (pairs([1], [1], User=[2]), "more than one 'user' column"),
        (pairs([1, 2], [1, 2], time=["2024-01-01", "soon"]), "row 1: time 'soon' is not a date"),
        (pairs([1], [1], time=["01/02/2024"]), "day or the month first"),
        (pairs([1, 2], [1, 2], time=["1700000000", "x"]), "row 1: time 'x'"),
        (pairs([1], [1], time=["1,234"]), "a decimal or a thousands comma"),
        (pairs([1], [[1, 2]]), "explode"),
        ([(1, 2)], "must be a pandas DataFrame"),
        (None, "No table"),
    ],
)
def test_names_what_is_wrong(frame, message):
    with pytest.raises(eb.InputError, match=message):
        eb.from_frames(frame)


@pytest.mark.parametrize(
    ("one", "other"),
    [(1, "1"), ("1", "1.0"), ("007", "7"), ("Ann", "ann "), ("1000", "1.000"), ("é", "e\u0301")],
)
def test_refuses_ids_that_just_miss_each_other(one, other):
    with pytest.raises(eb.InputError, match="The user ids are"):
        eb.from_frames(pairs([one], [1]), pd.DataFrame({"user": [other], "item": [1]}))


def test_warns_when_only_some_ids_are_respelled():
    with pytest.warns(DataWarning, match="count as two: '007'"):
        eb.from_frames(pairs(["007", "10", "11"], 1), pd.DataFrame({"user": ["7", "10", "11"], "item": 1}))


def test_arrow_backed_frames():
    frame = pairs([2, 1], ["a", "b"], time=[1, 2]).convert_dtypes(dtype_backend="pyarrow")
    assert eb.from_frames(frame)["user"].ids.tolist() == [1, 2]


def test_times_can_be_ignored_but_not_mistyped():
    assert "time" not in eb.from_frames(pairs([1], [1], time="noon"), columns={"time": ""})[USER_BUNDLE]
    with pytest.raises(eb.InputError, match="maps 'tss' to 'time', but no table"):
        eb.from_frames(pairs([1], [1], ts=1), columns={"tss": "time"})


def test_warns_of_tables_with_nothing_in_common():
    with pytest.warns(DataWarning, match="no user in common"):
        eb.from_frames(pairs(["a"], [1]), pd.DataFrame({"user": ["b"], "item": [1]}))


@pytest.mark.parametrize(
    "times",
    [
        ["2024-02-13", "2024-02-01 00:00"],
        ["2024-02-13T01:00+01:00", "2024-02-01T00:00Z"],
        ["13/02/2024", "01/02/2024"],
        ["2/13/2024 12:00:00 AM", "2/1/2024 12:00:00 AM"],
        ["2/13/24", "2/1/24"],
        ["13-Feb-24 0:00", "01-Feb-24 0:00"],
        ["2024-02-13 00:00:00.000 UTC", "2024-02-01 00:00:00 UTC"],
        ["13.02.2024", "01.02.2024"],
        ["00:00 13/02/2024", "00:00 01/02/2024"],
        ["13 Feb 2024", "1 Feb 2024"],
        ["Tue 13 Feb 2024", "Thu 1 Feb 2024"],
        ["1707782400", "1706745600"],
        ["1707782400,0", "1706745600"],
        ["2024-02-13 01:00:00+01", "2024-02-01 00:00:00+00"],
        pd.to_datetime(["2024-02-13", "2024-02-01"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_reads_times(times):
    edges = eb.from_frames(pairs([1, 1], ["late", "soon"], time=times))[USER_BUNDLE]
    assert edges.time.tolist() == [1706745600, 1707782400]
    assert edges.edge_index[1].tolist() == [1, 0]


def test_a_repeat_keeps_its_latest_time_and_no_time_is_earliest():
    graph = eb.from_frames(pairs([1, 1, 1], ["a", "a", "b"], time=[9, 3, None]))
    assert graph[USER_BUNDLE].time.tolist() == [-np.inf, 9]


def test_only_clicked_impressions_are_interactions():
    graph = eb.from_frames(
        impressions=pd.DataFrame({"user": "u", "item": list("abc"), "clicked": ["0", "1", "0"]})
    )
    assert torch.equal(graph[USER_ITEM].edge_index, torch.tensor([[0], [1]]))
    assert graph[saw("item")].num_edges == 3


@pytest.mark.parametrize("flags", [["FALSCH", "WAHR"], ["0,00", "1,00"], ["0E-9", "1.000000000"], [0.0, 1.0]])
def test_reads_flags(flags):
    graph = eb.from_frames(impressions=pd.DataFrame({"user": "u", "item": ["a", "b"], "clicked": flags}))
    assert graph[USER_ITEM].edge_index.tolist() == [[0], [1]]


def test_id_map_matches_by_spelling_and_marks_strangers():
    assert eb.IdMap([10, 20, 10**12]).positions(["20", 10**12, "020", 5]).tolist() == [1, 2, -1, -1]
    assert eb.IdMap(["7", "007"]).positions(np.array([7])).tolist() == [0]
    with pytest.raises(eb.InputError, match="repeat"):
        eb.IdMap([1, 1])
