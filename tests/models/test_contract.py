"""What every model promises."""

import inspect
import json
from importlib.metadata import version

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
from tests.kinds import KINDS, TRAINED, UNTRAINED, quick


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(kind, planted):
    return kind().fit(planted.train, planted.valid, progress=False)


def frames_of(**tables):
    """From pairs written as `ann:bop`."""
    return {
        name: pd.DataFrame([pair.split(":") for pair in text.split()], columns=name.split("_"))
        for name, text in tables.items()
    }


def test_no_model_is_left_out():
    classes = [
        one for one in vars(eb.models).values() if inspect.isclass(one) and not inspect.isabstract(one)
    ]
    assert {one for one in classes if issubclass(one, eb.models.Recommender)} == set(KINDS)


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
    with pytest.raises(eb.InputError, match=r"Unknown user: 'zed'.*recommend_for"):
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
    record = json.loads((tmp_path / "model" / "model.json").read_text())
    assert record["settings"].keys() == type(fitted).model_fields.keys()
    assert (record["seed"], record["versions"]["torch"]) == (0, version("torch"))


def test_evaluate_scores_the_lists_that_recommend_gives(fitted, planted):
    """With repeated rows, a user without held-out pairs, and a pair that no list can hold."""
    pairs = pd.concat([planted.test.query("user > 0"), pd.DataFrame({"user": [1], "bundle": [999]})])
    hits = pairs.merge(fitted.recommend(k=5), how="left")["rank"].notna().to_numpy()
    with pytest.warns(DataWarning, match="1 of .* never saw"):
        found = eb.evaluate(fitted, pd.concat([pairs, pairs[:9]]), k=5)
    assert found["recall@5"] == pytest.approx(pairs.assign(hit=hits).groupby("user")["hit"].mean().mean())
    assert eb.evaluate(fitted, planted.test, allow=[])["ndcg@20"] == 0


def test_fit_starts_afresh_and_repeats(kind, planted, tables):
    model = quick(kind)
    first = model.fit(planted.train, seed=1).recommend()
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


def test_row_order_repeats_and_id_spelling_change_nothing(kind, planted):
    tables = to_frames(planted.train)
    untidy = {
        name: pd.concat([frame, frame[::3]]).sample(frac=1, random_state=0).map("id {:03}".format)
        for name, frame in tables.items()
    }
    expected, lists = (quick(kind).fit(eb.from_frames(**one)).recommend() for one in (tables, untidy))
    expected[["user", "bundle"]] = expected[["user", "bundle"]].map("id {:03}".format)
    assert_frame_equal(lists, expected, check_dtype=False)


@pytest.mark.parametrize(
    "taken",
    ["a:x b:x c:y", "a:x a:y b:x b:z c:y c:z", "a:x", "a:x a:y a:z b:x"],
    ids=["one-time buyers", "two each", "one pair", "one has all"],
)
def test_thin_data_with_equal_times_gives_each_user_what_they_lack(kind, taken):
    tables = frames_of(user_bundle=taken, user_item="a:i b:j c:k", bundle_item="x:i y:j z:j")
    timed = tables | {"user_bundle": tables["user_bundle"].assign(time="2024-01-01")}
    lists = quick(kind).fit(eb.from_frames(**timed), valid=0.5).recommend()
    assert np.isfinite(lists["score"]).all()
    lacking = {f"{user}:{bundle}" for user in "abc" for bundle in "xyz"} - set(taken.split())
    assert sorted(lists["user"] + ":" + lists["bundle"]) == sorted(lacking)


def test_fitting_ends_when_everyone_has_everything(kind):
    tables = frames_of(user_bundle="a:x a:y b:x b:y", user_item="a:i b:j", bundle_item="x:i y:j")
    if kind in TRAINED:
        with pytest.raises(eb.InputError, match="very user"):
            quick(kind).fit(eb.from_frames(**tables), valid=0)
    else:
        assert quick(kind).fit(eb.from_frames(**tables), valid=0).recommend().empty


def test_what_was_shown_and_not_clicked_can_be_recommended(kind):
    tables = frames_of(user_bundle="a:x a:y a:z b:y b:x", user_item="a:i b:j", bundle_item="x:i y:j z:j")
    shown = tables.pop("user_bundle").assign(clicked=[1, 0, 0, 1, 1])
    lists = quick(kind).fit(eb.from_frames(**tables, impressions=shown)).recommend(["a"])
    assert sorted(lists["bundle"]) == ["y", "z"]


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
