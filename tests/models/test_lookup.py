import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.models.lookup import OverlapLookup


def test_known_shares_survive_saving(tables, tmp_path):
    model = OverlapLookup().fit(eb.from_frames(**tables))
    lists = model.recommend(["bo", "ed"], k=2)
    assert lists[["bundle", "score"]].to_numpy().tolist() == [
        ["cool", 0.5],
        ["new", 0],
        ["punk", 0.5],
        ["bop", 0],
    ]
    model.save(tmp_path)
    assert_frame_equal(eb.load(tmp_path).recommend(), model.recommend())


@given(st.integers(0, 1000))
def test_scores_are_the_shares_of_sets(seed):
    graph = eb.datasets.synthetic(12, 30, 10, user_item=40, user_bundle=20, bundle_item=35, seed=seed)
    frames = to_frames(graph)
    used, held = (
        frames[f"{kind}_item"].groupby(kind)["item"].agg(set).to_dict() for kind in ("user", "bundle")
    )
    expected = [
        [
            len(used.get(user, set()) & held.get(bundle, set())) / len(held.get(bundle, "-"))
            for bundle in range(10)
        ]
        for user in range(12)
    ]
    assert OverlapLookup().fit(graph).ranker.score(torch.arange(12)).numpy() == pytest.approx(
        np.array(expected)
    )


def test_needs_the_item_tables(tables):
    with pytest.raises(eb.InputError, match="needs a user_item table"):
        OverlapLookup().fit(eb.from_frames(tables["user_bundle"]))
