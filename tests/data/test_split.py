import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.transforms import ToUndirected

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE, USER_ITEM
from ebrec_pyg.data.split import choose_pairs, hold_out, set_aside
from tests.dense import matrix, row_mean


def rows(frame):
    return set(frame.iloc[:, :2].itertuples(index=False, name=None))


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=9), st.integers(0, 99))
def test_parts_are_a_partition_and_held_out_pairs_are_nowhere(pairs, seed):
    frame = pd.DataFrame(sorted(pairs), columns=["user", "bundle"])
    graph = eb.from_frames(frame, impressions=frame)
    split = eb.random_split(graph, seed=seed)
    train, refit = to_frames(split.train), to_frames(split.train_valid)
    parts = [rows(train["user_bundle"]), rows(split.valid), rows(split.test)]
    assert all(parts)
    assert sum(map(len, parts)) == len(pairs)
    assert set().union(*parts) == pairs == rows(to_frames(graph)["user_bundle"])
    assert rows(train["impressions"]) == parts[0]
    assert rows(refit["impressions"]) == rows(refit["user_bundle"]) == parts[0] | parts[1]
    assert set(train["user_bundle"]["user"]) == set(frame["user"])


def test_shares_and_seeds():
    graph = eb.datasets.synthetic(user_bundle=10_000)
    one, same, other = (eb.random_split(graph, 0.05, 0.25, seed=seed) for seed in (1, 1, 2))
    assert (len(one.valid), len(one.test)) == (500, 2500)
    assert rows(one.test) == rows(same.test) != rows(other.test)


def test_a_part_can_be_left_empty():
    split = eb.random_split(eb.datasets.synthetic(), valid=0.1, test=0)
    assert (len(split.valid), len(split.test), split.train_valid[USER_BUNDLE].num_edges) == (1000, 0, 10_000)


def test_reverse_edges_lose_the_pair_too(tables):
    train = eb.random_split(ToUndirected()(eb.from_frames(**tables))).train
    assert torch.equal(
        train["bundle", "rev_interacts", "user"].edge_index.flip(0), train[USER_BUNDLE].edge_index
    )


def test_latest_pairs_are_chosen_where_there_are_times():
    frame = pd.DataFrame(
        {"user": [1] * 5 + [2] * 5 + [3], "bundle": range(11), "time": [*range(10, 0, -1), 99]}
    )
    graph = eb.from_frames(frame)
    chosen = choose_pairs(graph, "bundle", 0.2, seed=0, latest=True)
    assert set(graph[USER_BUNDLE].edge_index[1, chosen].tolist()) == {0, 5}


def test_items_that_only_repeat_a_held_out_bundle_go_with_it():
    contents = pd.DataFrame({"bundle": list("aabb"), "item": ["own", "shared", "shared", "telling"]})
    taken = pd.DataFrame({"user": "u", "bundle": ["a", "b"]})
    used = pd.DataFrame({"user": "u", "item": ["own", "shared", "telling", "alone"]})
    train = hold_out(eb.from_frames(taken, used, contents), "bundle", torch.tensor([[0], [1]]))
    assert set(to_frames(train)["user_item"]["item"]) == {"own", "shared", "alone"}


@pytest.mark.parametrize("played", [0.3, 1])
def test_a_log_of_partly_played_bundles_does_not_leak(played):
    tables = to_frames(eb.datasets.synthetic(noise=1))
    plays = tables["user_bundle"].merge(tables["bundle_item"]).sample(frac=played, random_state=0)
    split = eb.random_split(eb.from_frames(**tables | {"user_item": plays[["user", "item"]]}))
    overlap = matrix(split.train, USER_ITEM) @ row_mean(matrix(split.train, BUNDLE_ITEM)).T
    assert eb.evaluate(overlap.__getitem__, split.test, graph=split.train)["recall@20"] < 0.1


def test_with_equal_times_row_order_does_not_choose():
    frame = to_frames(eb.datasets.synthetic())["user_bundle"].assign(time=0)
    one, other = (set_aside(eb.from_frames(f), "bundle", 0.1, 0)[1] for f in (frame, frame[::-1]))
    assert rows(one) == rows(other)


def test_ordinary_item_rows_stay():
    graph = eb.datasets.synthetic()
    assert torch.equal(eb.random_split(graph).train[USER_ITEM].edge_index, graph[USER_ITEM].edge_index)


def test_says_why_it_cannot_split(tables):
    with pytest.raises(eb.InputError, match="users keep one bundle each"):
        eb.random_split(eb.from_frames(pd.DataFrame({"user": range(9), "bundle": 1})))
    graph = eb.from_frames(**tables)
    with pytest.raises(eb.InputError, match="shares"):
        eb.random_split(graph, 0.5, 0.5)
    with pytest.raises(eb.InputError, match="already transformed"):
        eb.random_split(eb.transforms.PseudoItems(eb.Popularity())(graph))
