"""What every model promises."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch_geometric.data import HeteroData

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.schema import USER_BUNDLE
from ebrec_pyg.errors import DataWarning, NotFittedError

TRAINED = [eb.MFBPR, eb.LightGCN, eb.LightGCL, eb.CrossCBR, eb.EBRec]
TRAINED += [eb.SGL, eb.UltraGCN, eb.DAM, eb.BundleNet, eb.BGCN, eb.MIDGN, eb.MultiCBR, eb.InductiveEBRec]
WEIGHED = [eb.PathRanker, eb.Blend]
UNTRAINED = [eb.Popularity, eb.OverlapLookup, eb.P3alpha, eb.RP3beta]


@pytest.fixture(scope="module", params=[*UNTRAINED, *TRAINED, *WEIGHED])
def kind(request):
    return request.param


def quick(kind):
    settings = {"epochs": 2, "generator": eb.MFBPR(epochs=1)}
    return kind(**{name: value for name, value in settings.items() if name in kind.model_fields})


@pytest.fixture(scope="module")
def fitted(kind, planted):
    return kind().fit(planted.train, planted.valid, progress=False)


def test_beats_popularity_with_its_best_epoch(fitted, planted):
    floor = eb.evaluate(eb.Popularity().fit(planted.train), planted.test)["ndcg@20"]
    if type(fitted) in UNTRAINED:
        assert fitted.history.empty
    else:
        assert eb.evaluate(fitted, planted.test)["ndcg@20"] > 1.2 * floor
    if type(fitted) in TRAINED:
        assert eb.evaluate(fitted, planted.valid)["ndcg@20"] == pytest.approx(fitted.history["ndcg@20"].max())


def test_lists_are_ranked_and_new(fitted, planted):
    lists = fitted.recommend(k=7)
    assert list(lists.columns) == ["user", "bundle", "score", "rank"]
    assert lists["rank"].tolist() == list(range(1, 8)) * 200
    assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()
    owned = to_frames(planted.train)["user_bundle"]
    assert lists.merge(owned).empty
    assert len(fitted.recommend(k=999, exclude_seen=False).merge(owned)) == len(owned)


def test_a_batch_in_any_order_equals_the_single_calls(fitted):
    users = list(range(199, 0, -5))
    singles = pd.concat([fitted.recommend([user]) for user in users], ignore_index=True)
    assert_frame_equal(fitted.recommend(users), singles, atol=1e-5)


def test_filters(fitted, planted):
    owned = to_frames(planted.train)["user_bundle"].query("user == 0")["bundle"].iloc[0]
    first, second, third = (row for _, row in fitted.recommend([0], k=3).iterrows())
    only = fitted.recommend([0], k=5, allow=[owned, third["bundle"]])
    assert only[["bundle", "score", "rank"]].to_numpy().tolist() == [[third["bundle"], third["score"], 1]]
    both = fitted.recommend([0], allow=[first["bundle"], second["bundle"]], deny=[first["bundle"]])
    assert both["bundle"].tolist() == [second["bundle"]]
    assert fitted.recommend(allow=[]).empty
    assert fitted.recommend([]).empty
    with pytest.warns(DataWarning, match="deny names unknown bundles: 'typo'"):
        fitted.recommend([0], deny=["typo"])


def test_strangers(fitted, planted):
    with pytest.raises(eb.InputError, match="Unknown user: 'zed'"):
        fitted.recommend([0, "zed"])
    lists = fitted.recommend(["zed", 3], k=3, unknown="popular")
    counts = planted.train[USER_BUNDLE].edge_index[1].bincount()
    assert lists["bundle"][:3].tolist() == counts.argsort(descending=True, stable=True)[:3].tolist()
    assert lists["bundle"][3:].tolist() == fitted.recommend([3], k=3)["bundle"].tolist()


def test_survives_saving(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = eb.load(tmp_path / "model")
    assert type(loaded) is type(fitted)
    assert loaded.describe() == fitted.describe()
    assert_frame_equal(loaded.recommend(), fitted.recommend(), check_exact=True)
    assert_frame_equal(loaded.history, fitted.history)


def test_fit_starts_afresh_repeats_and_touches_nothing(kind, planted, tables):
    before, state = copy.deepcopy(planted.train), torch.get_rng_state()
    model = quick(kind)
    first = model.fit(planted.train, seed=1).recommend()
    assert torch.equal(state, torch.get_rng_state())
    assert planted.train.edge_types == before.edge_types
    assert all(
        torch.equal(planted.train[one].edge_index, before[one].edge_index) for one in before.edge_types
    )
    model.fit(eb.from_frames(**tables))
    assert_frame_equal(model.fit(planted.train, seed=1).recommend(), first, check_exact=True)
    assert model.fit(planted.train, seed=2).recommend().equals(first) == (kind in UNTRAINED)


def test_its_own_validation_pairs_go_back_into_the_graph(kind, planted):
    lists = quick(kind).fit(planted.train, valid=0.3).recommend(k=999)
    assert len(lists) == 200 * 120 - planted.train[USER_BUNDLE].num_edges


@pytest.mark.parametrize("users", [[10, 20, 10**12], [-1, 0, 10**30], [1, 2, 2**64 - 1], ["007", "7", "NA"]])
def test_raw_ids_come_back_unchanged(kind, users, tmp_path):
    ids = pd.Series(users, dtype=object)
    graph = eb.from_frames(
        *(
            pd.DataFrame({one: ids, other: ids})
            for one, other in [("user", "bundle"), ("user", "item"), ("bundle", "item")]
        )
    )
    quick(kind).fit(graph).save(tmp_path)
    lists = eb.load(tmp_path).recommend([users[2]])
    assert lists["user"].tolist() == [users[2]] * 2
    assert sorted(lists["bundle"].tolist()) == users[:2]


def test_a_hand_built_graph_with_every_odd_node(kind):
    """User 0 has everything, user 3 nothing at all; bundle 2 is empty; item 2 is in no bundle."""
    graph = HeteroData()
    graph["user"].num_nodes, graph["bundle"].num_nodes, graph["item"].num_nodes = 4, 3, 3
    graph["user", "interacts", "bundle"].edge_index = torch.tensor([[0, 0, 0, 1, 1, 2], [0, 1, 2, 1, 1, 1]])
    graph["user", "interacts", "item"].edge_index = torch.tensor([[0, 1, 2], [0, 1, 2]])
    graph["bundle", "contains", "item"].edge_index = torch.tensor([[0, 1], [0, 1]])
    lists = quick(kind).fit(graph).recommend()
    assert np.isfinite(lists["score"]).all()
    assert lists["user"].tolist() == [1, 1, 2, 2, 3, 3, 3]
    assert lists["bundle"].tolist()[-3:] == [1, 0, 2]
    graph["bundle"].num_nodes = 2
    with pytest.raises(eb.InputError, match="position 2, out of range for 2 bundles"):
        quick(kind).fit(graph)


def test_must_be_fitted_first(kind):
    with pytest.raises(NotFittedError, match="call fit"):
        kind().recommend()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_same_calls_work_on_a_gpu(kind, planted, tmp_path):
    model = quick(kind).fit(planted.train, device="cuda")
    model.save(tmp_path)
    assert eb.evaluate(eb.load(tmp_path), planted.test) == pytest.approx(
        eb.evaluate(model, planted.test), abs=0.01
    )
    assert len(model.recommend([0, "zed"], k=2, deny=[1], unknown="popular")) == 4
