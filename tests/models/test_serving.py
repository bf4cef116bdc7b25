"""New users, new bundles, explanations, similar bundles and vectors."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.errors import DataWarning


@pytest.fixture(scope="module", params=[eb.PathRanker, eb.InductiveEBRec, eb.Blend])
def model(request, planted):
    return request.param().fit(planted.train, planted.valid, progress=False)


@pytest.fixture(scope="module")
def histories(planted):
    return {name: frame for name, frame in to_frames(planted.train).items() if "user" in frame}


@pytest.fixture(scope="module")
def copies(planted):
    """New bundles from 1000 with the contents of the old ones, and one that has an unseen item too."""
    contents = to_frames(planted.train)["bundle_item"]
    odd = pd.DataFrame({"bundle": [5000, 5000], "item": [0, 9999]})
    return pd.concat([contents.assign(bundle=contents["bundle"] + 1000), odd])


def test_a_known_history_gives_that_users_list(model, histories):
    served, known = model.recommend_for(**histories), model.recommend()
    if isinstance(model, eb.Blend):
        assert len(served.merge(known, on=["user", "bundle"])) > 0.7 * len(known)
    else:
        assert_frame_equal(served, known, atol=1e-4)


@pytest.mark.parametrize("table", ["user_bundle", "user_item"])
def test_either_table_alone_finds_a_newcomers_taste(model, histories, planted, table):
    history = histories[table].assign(user=lambda frame: "new " + frame["user"].astype(str))
    lists = model.recommend_for(**{table: history}, k=5)
    tastes = planted.train["user"].taste[lists["user"].str[4:].astype(int)]
    assert (tastes == planted.train["bundle"].taste[lists["bundle"]]).any(1).mean() > 0.5  # By chance .25.
    assert table == "user_item" or lists.merge(history).empty


def test_an_empty_history_gets_popular_bundles(model, planted):
    popular = eb.Popularity().fit(planted.train).recommend(["zed"], k=3, unknown="popular")
    assert_frame_equal(model.recommend_for(users=["zed"], k=3), popular)
    with pytest.warns(DataWarning, match="1 of 1 items that the model does not know"):
        lists = model.recommend_for(user_item=pd.DataFrame({"user": ["zed"], "item": [777777]}), k=3)
    assert_frame_equal(lists, popular)
    assert model.recommend_for(pd.DataFrame(columns=["user", "bundle"])).empty


def test_newcomers_take_the_filters_and_column_names(model):
    history = pd.DataFrame({"who": ["a", "a", "b"], "bundle": ["1", "1", "2"]})
    lists = model.recommend_for(history, allow=[1, 2, 3], deny=[3], columns={"who": "user"})
    assert lists[["user", "bundle"]].to_numpy().tolist() == [["a", 2], ["b", 1]]


def test_bad_histories_are_named(model):
    with pytest.raises(eb.InputError, match="user_item has no 'item' column"):
        model.recommend_for(user_item=pd.DataFrame({"user": [1]}))
    with pytest.raises(eb.InputError, match="Pass the users' history"):
        model.recommend_for()


def test_added_bundles_follow_their_contents_and_leave_the_rest(model, planted, copies, tmp_path):
    before = model.recommend(k=120)
    wider = model.add_bundles(copies)
    assert_frame_equal(model.recommend(k=999), before)
    old = wider.recommend(k=120, allow=range(120)).merge(before, on=["user", "bundle"])
    assert len(old) == len(before)
    np.testing.assert_allclose(old["score_x"], old["score_y"], atol=1e-4)

    lists = wider.recommend(k=5, allow=range(1000, 1120))
    tastes = planted.train["user"].taste[lists["user"]]
    assert (tastes == planted.train["bundle"].taste[lists["bundle"] - 1000]).any(1).mean() > 0.5
    wider.save(tmp_path)
    assert_frame_equal(eb.load(tmp_path).recommend(k=999), wider.recommend(k=999), check_exact=True)


def test_bundles_can_be_added_in_steps_and_named_in_a_history(model, copies):
    at_once = model.add_bundles(copies)
    in_steps = model.add_bundles(copies[:-2]).add_bundles(copies[-2:].astype(str))
    assert_frame_equal(in_steps.recommend(k=999), at_once.recommend(k=999))
    lists = at_once.recommend_for(pd.DataFrame({"user": [1], "bundle": [1007]}), k=999)
    assert 1007 not in lists["bundle"].tolist()
    assert 7 in lists["bundle"][:30].tolist()


def test_bad_additions_are_named(model):
    with pytest.raises(eb.InputError, match="already has the bundles 3"):
        model.add_bundles(pd.DataFrame({"bundle": [3], "item": [0]}))
    with pytest.raises(eb.InputError, match="bundle ids are integers, and these are not: 'kit'"):
        model.add_bundles(pd.DataFrame({"bundle": ["kit"], "item": [0]}))
    with pytest.warns(DataWarning, match="knows none of the items"):
        wider = model.add_bundles(pd.DataFrame({"bundle": [999], "item": [9999]}))
    assert np.isfinite(wider.recommend([0], allow=[999])["score"]).tolist() == [True]


def test_contributions_sum_to_the_score_and_name_the_users_own(model, histories, copies):
    wider = model.add_bundles(copies)
    for row in wider.recommend([0, 7], k=999, exclude_seen=False)[::23].itertuples():
        why = wider.explain(row.user, row.bundle)
        assert why["contribution"].sum() == pytest.approx(row.score, abs=1e-4)
        for kind in ("item", "bundle"):
            own = histories[f"user_{kind}"].query(f"user == {row.user}")[kind]
            assert set(why["via"][why["via_type"] == kind]) <= set(own)
    assert {"item", "bundle"} <= set(model.explain(0, model.recommend([0])["bundle"][0])["via_type"])
    with pytest.raises(eb.InputError, match="Unknown bundle: 'nope'"):
        model.explain(0, "nope")


def test_an_explanation_as_a_graph_and_a_picture(model, tmp_path):
    best = model.recommend([0], k=1).iloc[0]
    why = model.explain(0, int(best["bundle"]))
    graph = eb.explanation_graph(why)
    assert graph.in_degree(("recommended", best["bundle"]), "contribution") == pytest.approx(
        best["score"], 1e-4
    )
    eb.draw_explanation(why, tmp_path / "why.png")
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_similar_bundles_share_a_taste(model, planted):
    taste = planted.train["bundle"].taste[:, 0]
    lists = [model.similar(bundle, k=3) for bundle in range(30)]
    assert np.mean([taste[one["bundle"]] == taste[bundle] for bundle, one in enumerate(lists)]) > 0.7
    assert all(bundle not in one["bundle"].tolist() for bundle, one in enumerate(lists))
    first, second, _ = lists[0]["bundle"]
    assert model.similar(0, allow=[0, first, second], deny=[first])["bundle"].tolist() == [second]


def test_exported_vectors_multiply_to_the_scores(planted, copies, tmp_path):
    model = eb.InductiveEBRec(epochs=1).fit(planted.train, 0).add_bundles(copies)
    model.export_vectors(tmp_path)
    users, bundles = (
        pd.read_parquet(tmp_path / f"{kind}_vectors.parquet").set_index(kind)["vector"]
        for kind in ("user", "bundle")
    )
    for row in model.recommend([3], k=999)[::20].itertuples():
        assert users[3] @ bundles[row.bundle] == pytest.approx(row.score, abs=1e-4)


def test_models_that_cannot_say_which_can(planted, histories, copies):
    model = eb.MFBPR(epochs=1).fit(planted.train, 0)
    with pytest.raises(eb.InputError, match="MFBPR cannot serve new users; Blend, PathRanker"):
        model.recommend_for(**histories)
    with pytest.raises(eb.InputError, match="MFBPR cannot add bundles; Blend, PathRanker"):
        model.add_bundles(copies)
    with pytest.raises(eb.InputError, match="PathRanker has no vectors"):
        eb.PathRanker().fit(planted.train).vectors()


def test_a_copy_of_a_bundle_ranks_near_it_in_a_mixed_list(model, copies):
    lists = model.add_bundles(copies).recommend(k=20)
    assert 0.25 < (lists["bundle"] >= 1000).mean() < 0.65


def test_new_bundles_are_not_alike_for_being_new(model, copies):
    wider = model.add_bundles(copies)
    assert (
        np.mean([bundle in wider.similar(1000 + bundle, k=3)["bundle"].tolist() for bundle in range(30)])
        > 0.8
    )


def test_what_is_left_out_of_a_request_is_said(model, planted, histories):
    one = histories["user_bundle"][:3]
    with pytest.warns(DataWarning, match="no row for 'zed'"):
        model.recommend_for(one, users=["zed"])
    with pytest.warns(DataWarning, match="cannot use user_item"):
        eb.PathRanker().fit(eb.from_frames(histories["user_bundle"])).recommend_for(**histories)
    with pytest.raises(eb.InputError, match="maps 'hits' to 'clicked'"):
        model.recommend_for(impressions=one, columns={"hits": "clicked"})
    assert model.recommend_for(one, histories["user_item"][:3].astype(str), k=1)["user"].tolist() == ["0"]
