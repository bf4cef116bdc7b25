import pandas as pd
import pytest

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.ranking import blocks


@pytest.fixture(scope="module")
def tables(planted):
    return {name: frame.astype(str) for name, frame in to_frames(planted.train).items()}


@pytest.fixture(scope="module")
def model(tables):
    return eb.PathRanker().fit(eb.from_frames(**tables), valid=0)


def test_the_blocks_are_bounded_and_join_to_the_whole(model, tables, monkeypatch):
    known, new = model.recommend(k=3), model.recommend_for(user_item=tables["user_item"], k=3)
    monkeypatch.setattr(blocks, "_MOST_ROWS", 3 * 64)
    for whole, frames in (
        (known, list(model.recommend_in_blocks(k=3))),
        (new, list(model.recommend_for_in_blocks(user_item=tables["user_item"], k=3))),
    ):
        assert [len(frame) for frame in frames] == [192, 192, 192, 24]
        pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), whole, atol=1e-5)
    pd.testing.assert_frame_equal(model.recommend(k=3), known, atol=1e-5)


def test_arguments_are_checked_before_the_first_block(model):
    with pytest.raises(eb.InputError, match="Unknown user: 'zed'"):
        model.recommend_in_blocks(["0", "zed"])
    with pytest.raises(eb.InputError, match="k must be"):
        model.recommend_in_blocks(k=0)


def test_an_empty_block_has_the_usual_columns(model):
    (frame,) = model.recommend_in_blocks(allow=[])
    pd.testing.assert_frame_equal(frame, model.recommend(k=1).iloc[:0])
    assert list(next(model.recommend_in_blocks([]))) == list(frame)
