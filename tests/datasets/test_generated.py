import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data.schema import PAIR_TABLES, USER_BUNDLE


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 12), st.floats(0, 1))
def test_any_size_has_exactly_the_pairs_asked_for(users, items, bundles, density):
    wanted = max(1, int(users * bundles * density))
    graph = eb.datasets.synthetic(users, items, bundles, user_bundle=wanted)
    assert graph[USER_BUNDLE].edge_index.unique(dim=1).size(1) == wanted
    assert graph.validate()


def test_the_seed_decides():
    one, same, other = (eb.datasets.synthetic(seed=seed)[USER_BUNDLE].edge_index for seed in (1, 1, 2))
    assert torch.equal(one, same)
    assert not torch.equal(one, other)


def test_users_take_bundles_of_their_tastes():
    graph = eb.datasets.synthetic(noise=0)
    users, bundles = graph[USER_BUNDLE].edge_index.numpy()
    assert (graph["user"].taste[users] == graph["bundle"].taste[bundles]).any(1).all()


def test_a_stand_in_has_the_real_proportions():
    graph = eb.datasets.stand_in("NetEase", scale=0.1)
    assert [graph[kind].num_nodes for kind in ("user", "item", "bundle")] == [1853, 12363, 2286]
    assert [graph[edges].num_edges for edges in PAIR_TABLES.values()] == [30228, 112806, 177884]


def test_refuses_more_pairs_than_can_exist():
    with pytest.raises(eb.InputError, match="between 1 and 4 pairs"):
        eb.datasets.synthetic(2, 2, 2, user_bundle=5)


@pytest.mark.parametrize(("informative", "to_taste"), [(True, 0.7), (False, 0.2)])
def test_an_impression_log(informative, to_taste):
    graph = eb.datasets.impression_log(300, 100, clicks=3, skips=5, informative=informative)
    tables = eb.data.to_frames(graph)
    shown = tables["impressions"].merge(tables["user_item"], how="left", indicator=True)
    assert (shown["_merge"] == "both").sum() == len(tables["user_item"]) == 900
    skips = shown[shown["_merge"] == "left_only"]
    matches = (graph["user"].taste[skips["user"]] == graph["item"].taste[skips["item"]]).any(axis=1)
    assert matches.mean() == pytest.approx(to_taste, abs=0.1)
    again = eb.data.to_frames(eb.datasets.impression_log(300, 100, clicks=3, skips=5))
    assert again["user_item"].equals(tables["user_item"])
    with pytest.raises(eb.InputError, match="at most the 10 items"):
        eb.datasets.impression_log(items=10)
