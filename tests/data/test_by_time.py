from datetime import date
from math import inf

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch_geometric.transforms import ToUndirected

import ebrec_pyg as eb
from ebrec_pyg.data import leave_last_out, time_split, to_frames, write_split
from ebrec_pyg.data.schema import USER_BUNDLE, USER_ITEM, saw
from ebrec_pyg.data.split import set_aside
from ebrec_pyg.errors import DataWarning

# Few moments, so that ties are common. Tables are lists of (user, target, time).
moments = st.sampled_from([-inf, *range(6)])
logs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7), moments), min_size=6, max_size=30)
# These rows let every split go through, and give the tables an id in common and a time.
ANCHOR = [(9, 0, 0), (9, 1, 3), (9, 2, 5)]


def frame(rows, *ends):
    return pd.DataFrame(rows, columns=[*ends, "time"])


def rows_of(table):
    return set(table.fillna({"time": -inf}).itertuples(index=False, name=None))


def stored(graph):
    tables = {name: rows_of(table) for name, table in to_frames(graph).items()}
    return dict.fromkeys(["user_bundle", "user_item", "impressions"], frozenset()) | tables


def latest(rows):
    """In order of time, then of row."""
    ordered = sorted(rows, key=lambda row: row[2])
    return [row for at, row in enumerate(ordered) if all(row[:2] != later[:2] for later in ordered[at + 1 :])]


def earliest(rows):
    return {min(other for other in rows if other[:2] == row[:2]) for row in rows}


def graph_of(taken, used, shown):
    return eb.from_frames(
        frame(taken + ANCHOR, "user", "bundle"),
        frame(used + ANCHOR, "user", "item"),
        impressions=frame(shown + ANCHOR, "user", "bundle"),
    )


def expected(taken, used, shown, held, end, gone=()):
    """What is left to train on, if `end` gives the moment at which a user's rows stop."""
    pairs = {row[:2] for row in held}
    tables = {
        "user_bundle": set(latest(taken + ANCHOR)) - held,
        "user_item": {row for row in earliest(used + ANCHOR) if row[2] < end(row[0])},
        "impressions": {
            row for row in earliest(shown + ANCHOR) if row[2] < end(row[0]) and row[:2] not in pairs
        },
    }
    return {name: {row for row in rows if row[0] not in gone} for name, rows in tables.items()}


def first_of(held):
    return lambda user: min((time for owner, _, time in held if owner == user), default=inf)


@given(logs, logs, logs, st.booleans())
def test_leave_last_out_keeps_all_that_is_earlier_and_nothing_else(taken, used, shown, drop_short):
    graph = graph_of(taken, used, shown)
    before = stored(graph)
    split = leave_last_out(graph, drop_short=drop_short)
    histories = {user: [row for row in latest(taken + ANCHOR) if row[0] == user] for user in range(10)}
    valid, test = ({rows[place] for rows in histories.values() if len(rows) >= 3} for place in (-2, -1))
    gone = [user for user, rows in histories.items() if drop_short and len(rows) < 3]
    assert (rows_of(split.valid), rows_of(split.test)) == (valid, test)
    for part, held in ((split.train, valid | test), (split.train_valid, test)):
        assert stored(part) == expected(taken, used, shown, held, first_of(held), gone)
    assert stored(graph) == before


@given(logs, logs, logs, st.integers(1, 3), st.integers(4, 5))
def test_time_split_keeps_all_that_is_earlier_and_nothing_else(taken, used, shown, first, second):
    split = time_split(graph_of(taken, used, shown), first, second)
    held, test = ({row for row in latest(taken + ANCHOR) if row[2] >= start} for start in (first, second))
    assert (rows_of(split.valid), rows_of(split.test)) == (held - test, test)
    assert stored(split.train) == expected(taken, used, shown, held, lambda _: first)
    assert stored(split.train_valid) == expected(taken, used, shown, test, lambda _: second)


@given(logs, logs, logs, st.integers(0, 9))
def test_set_aside_keeps_all_that_is_earlier_and_nothing_else(taken, used, shown, seed):
    train, valid = set_aside(graph_of(taken, used, shown), "bundle", 0.3, seed)
    held = rows_of(valid)
    assert stored(train) == expected(taken, used, shown, held, first_of(held))


lists = st.lists(
    st.tuples(
        st.integers(0, 2), st.integers(0, 6), st.dictionaries(st.integers(0, 12), st.booleans(), min_size=1)
    ),
    min_size=8,
)


@given(lists)
def test_no_list_from_a_held_out_click_on_reaches_training(events):
    clicks = [[item for item in shown if shown[item]] for _, _, shown in events]
    users, times, shown = zip(*events, strict=True)
    assume(len({item for user, some in zip(users, clicks, strict=True) for item in some if user == 0}) >= 3)
    log = pd.DataFrame({"user": users, "time": times, "items": map(list, shown), "clicked": clicks})
    split = leave_last_out(eb.from_frames(impressions=log))
    for graph, held in ((split.train, split.valid), (split.train_valid, split.test)):
        end = first_of(rows_of(held))
        earlier = {(user, item) for user, time, items in events if time < end(user) for item in items}
        assert {row[:2] for row in stored(graph)["impressions"]} <= earlier


def daily(count=20):
    days = pd.date_range("2024-02-01", periods=count)
    return eb.from_frames(pd.DataFrame({"user": np.arange(count) % 2, "bundle": range(count), "time": days}))


@pytest.mark.parametrize(
    "moment",
    [
        "2024-02-16",
        "16 Feb 2024",
        date(2024, 2, 16),
        pd.Timestamp("2024-02-16 01:00+01:00"),
        np.datetime64("2024-02-16"),
        1708041600,
    ],
)
def test_moments_in_any_spelling(moment):
    split = time_split(daily(), moment)
    assert (split.valid["bundle"].tolist(), split.test["bundle"].tolist()) == ([15, 16, 17], [18, 19])


def test_the_default_moments_leave_a_tenth_each():
    split = time_split(daily())
    assert (split.valid["bundle"].tolist(), split.test["bundle"].tolist()) == ([16, 17], [18, 19])
    assert time_split(daily(), test_from="2024-02-11").valid["bundle"].tolist() == [8, 9]


def test_contents_keep_their_first_time_and_only_time_split_cuts_them():
    contents = frame([(0, "old", 9), (0, "old", 1), (0, "newer", 3), (0, "newest", 5)], "bundle", "item")
    graph = eb.from_frames(frame(ANCHOR, "user", "bundle"), bundle_item=contents)
    split = time_split(graph, 3, 5)
    assert stored(split.train)["bundle_item"] == {(0, "old", 1)}
    assert stored(split.train_valid)["bundle_item"] == {(0, "old", 1), (0, "newer", 3)}
    assert len(stored(leave_last_out(graph).train)["bundle_item"]) == 3


@pytest.mark.parametrize("split", [leave_last_out, time_split])
def test_items_without_times_that_give_a_bundle_away_go_with_it(split):
    contents = pd.DataFrame({"bundle": [0, 1, 2], "item": ["a", "b", "c"]})
    used = pd.DataFrame({"user": 9, "item": ["a", "b", "c", "own"]})
    parts = split(eb.from_frames(frame(ANCHOR, "user", "bundle"), used, contents))
    assert to_frames(parts.train)["user_item"]["item"].tolist() == ["a", "own"]
    assert to_frames(parts.train_valid)["user_item"]["item"].tolist() == ["a", "b", "own"]


@pytest.mark.parametrize("split", [leave_last_out, time_split])
def test_impressions_without_times_stay_with_a_warning(split):
    shown = pd.DataFrame({"user": 9, "bundle": range(4)})
    with pytest.warns(DataWarning, match="impressions have no times"):
        train = split(eb.from_frames(frame(ANCHOR, "user", "bundle"), impressions=shown)).train
    assert train[saw("bundle")].edge_index[1].tolist() == [0, 3]


def test_reverse_edges_are_cut_as_their_relation_is():
    tied = [(9, bundle, 4) for bundle in range(3, 7)]
    train = leave_last_out(ToUndirected()(graph_of(tied, tied, tied))).train
    for source, name, target in (USER_BUNDLE, USER_ITEM, saw("bundle")):
        reverse = train[target, f"rev_{name}", source].edge_index
        assert torch.equal(reverse.flip(0), train[source, name, target].edge_index)


@pytest.mark.parametrize("split", [leave_last_out, time_split])
def test_refuses_graphs_that_cannot_be_split_by_time(split, tables):
    for time in ({}, {"time": np.nan}):
        with pytest.raises(eb.InputError, match="No user_bundle interaction has a time"):
            split(eb.from_frames(tables["user_bundle"].assign(**time)))
    with pytest.raises(eb.InputError, match="already transformed"):
        split(eb.transforms.PseudoItems(eb.Popularity())(eb.from_frames(**tables)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("2024-02-05", "2025-01-01"), "test part would be empty.*run from 1706745600 to 1708387200"),
        (("2024-02-01", None), "training part would be empty"),
        (("2024-02-10", "2024-02-05"), "validation part would be empty"),
        (("soon", None), "valid_from must be a number, or a date"),
        ((None, "01/02/2024"), "test_from must be a number, or a date"),
        ((np.nan, None), "valid_from must be"),
    ],
)
def test_says_which_moment_is_wrong(given, message):
    with pytest.raises(eb.InputError, match=message):
        time_split(daily(), *given)


def test_says_why_no_user_can_spare_two_pairs():
    with pytest.raises(eb.InputError, match="No user has 3 different bundles"):
        leave_last_out(daily(4))


@pytest.mark.filterwarnings("ignore:Two tables have no")
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("make", [leave_last_out, time_split])
def test_a_written_split_reads_back_with_its_refit_graph_and_all_nodes(make, suffix, tmp_path):
    random = np.random.default_rng(0)
    taken, used, shown = (
        [(*random.integers(9, size=2), 1.7e9 + random.random()) for _ in range(40)] for _ in range(3)
    )
    split = make(graph_of([*taken, (0, 77, -inf)], used, [*shown, (0, 99, 2e9)]))
    write_split(split, tmp_path / "split", suffix)
    back = eb.read_split(tmp_path / "split")

    def text(rows):
        return {(str(user), str(target), time) for user, target, time in rows}

    for part in ("train", "train_valid"):
        assert stored(getattr(back, part)) == {
            name: text(rows) for name, rows in stored(getattr(split, part)).items()
        }
        for kind in ("user", "item", "bundle"):
            assert getattr(back, part)[kind].ids.tolist() == sorted(map(str, split.train[kind].ids))
    assert (rows_of(back.valid), rows_of(back.test)) == (
        text(rows_of(split.valid)),
        text(rows_of(split.test)),
    )


def test_a_table_that_the_cut_would_empty_counts_as_untimed(tables):
    tables = {name: table.assign(time=1) for name, table in tables.items()}
    tables["user_bundle"] = tables["user_bundle"].query("user in ('ann', 'cy')")
    tables["user_item"] = tables["user_item"].query("user in ('ann', 'cy')")
    graph = eb.from_frames(**tables)
    assert stored(set_aside(graph, "bundle", 0.1, 0)[0])["user_item"] == {("ann", "sax"), ("cy", "drum")}
    for model in (eb.EBRec(epochs=1), eb.CrossCBR(epochs=1)):
        assert len(model.fit(graph, progress=False).recommend(k=1)) == 2
