import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import ebrec_pyg as eb
from ebrec_pyg.data import to_frames
from ebrec_pyg.data.schema import PSEUDO_ITEM, USER_ITEM
from ebrec_pyg.errors import DataWarning
from ebrec_pyg.models.job import Job
from tests.dense import graph_of, mixed

EXAMPLE = graph_of([[1, 0, 0], [1, 1, 0], [0, 1, 1]], [[1, 0, 1], [1, 1, 1], [1, 1, 1]])


@pytest.mark.parametrize(
    ("model", "second", "third"),
    [
        (eb.P3alpha(), 1 / 4, 0),
        (eb.P3alpha(transform="up"), 2 / 9, 7 / 18),
        (eb.P3alpha(transform="dg"), 1 / 3, 1 / 6),
        (eb.RP3beta(beta=0, transform="dg"), 1 / 3, 1 / 6),
        (eb.RP3beta(beta=1), 1 / 8, 0),
        (eb.RP3beta(beta=1, transform="up"), 1 / 9, 7 / 54),
        (eb.RP3beta(beta=1, transform="dg"), 1 / 6, 1 / 18),
    ],
)
def test_the_worked_example(model, second, third):
    lists = model.fit(EXAMPLE).recommend([0])
    assert dict(zip(lists["item"], lists["score"], strict=True)) == pytest.approx({1: second, 2: third})


def cut_rows(weights, count):
    if count >= len(weights):
        return weights
    last, next_best = -np.sort(-weights, axis=1)[:, count - 1 : count + 1].T
    assume(((next_best == 0) | (last > 1.0001 * next_best)).all())  # The formula leaves ties open.
    return weights * (weights >= last[:, None])


def dense_walk(out, back, alpha, beta, neighbors, normalize):
    def power(values, exponent):
        return np.where(values > 0, values, 1) ** exponent * (values > 0)

    d, s = out.sum(0), back.sum(1, keepdims=True)
    weights = power(out * power(d, -1), alpha).T @ power(back * power(s, -1), alpha)
    weights *= 1 if beta is None else power(d, -beta)
    np.fill_diagonal(weights, 0)
    weights = cut_rows(weights, neighbors)
    weights *= power(weights.sum(1, keepdims=True), -1) if normalize else 1
    return cut_rows(weights.T, neighbors).T


@settings(max_examples=150, suppress_health_check=[HealthCheck.filter_too_much])
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 9)),
    shares=st.tuples(*2 * [st.sampled_from([0, 0.3, 0.9, 1])]),
    alpha=st.sampled_from([1, 0.4, 2, 0]),
    beta=st.sampled_from([0.6, None, 0, 2]),
    neighbors=st.sampled_from([2, 1, 4, 10**12]),
    normalize=st.booleans(),
)
def test_against_a_dense_computation(seed, shape, shares, beta, **rest):
    random = np.random.default_rng(seed)
    clicks, shown = (1.0 * (random.random(shape) < density) for density in (0.3, 0.5))
    assume(clicks.any() and shown.any())
    expected = clicks @ dense_walk(*mixed(clicks, shown, *shares), beta=beta, **rest)
    model = eb.P3alpha(**rest) if beta is None else eb.RP3beta(beta=beta, **rest)
    model = model.with_settings(transform=eb.transforms.WeightedImpressions(*shares))
    scores = model.fit(graph_of(clicks, shown)).ranker.score(torch.arange(shape[0]))
    np.testing.assert_allclose(scores, expected, rtol=1e-4)


def test_equal_weights_are_cut_to_the_number_of_neighbors():
    weights = eb.P3alpha(neighbors=2).fit(graph_of([[1] * 6], [[1] * 6])).ranker.score.weights.toarray()
    assert (weights > 0).sum(0).max() == (weights > 0).sum(1).max() == 2
    assert not weights.diagonal().any()


def test_fits_of_one_job_share_only_an_equal_transform():
    job = Job.of(EXAMPLE, None, 0, 0, "cpu", False)
    for name in ("up", "up", "dg", None, "weighted:0.2,0.3", "weighted:0.3,0.2", "up"):
        model = eb.RP3beta(transform=name)
        assert_frame_equal(model.run(job).recommend(), model.fit(EXAMPLE).recommend())


@pytest.mark.parametrize("transform", [None, "up"])
def test_newcomers_get_the_lists_of_known_users_with_their_clicks(transform):
    graph = eb.datasets.impression_log(60, 80)
    model, tables = eb.RP3beta(transform=transform).fit(graph), to_frames(graph)
    clicks = tables["user_item"].assign(user=lambda frame: frame["user"] + 1000)
    for filters in ({}, {"deny": [3, 4]}, {"allow": range(9), "exclude_seen": False}):
        lists = model.recommend_for(user_item=clicks, **filters)
        assert_frame_equal(lists.assign(user=lists["user"] - 1000), model.recommend(**filters))
    log = tables["impressions"].merge(tables["user_item"].assign(clicked=1), how="left").fillna(0)
    assert_frame_equal(model.recommend_for(impressions=log), model.recommend())


def test_a_newcomer_with_nothing_known_gets_the_most_popular():
    model = eb.RP3beta().fit(EXAMPLE)
    with pytest.warns(DataWarning, match="does not know"):
        lists = model.recommend_for(user_item=pd.DataFrame({"user": ["zed"], "item": [99]}))
    assert lists[["item", "score"]].to_numpy().tolist() == [[0, 2], [1, 2], [2, 1]]


def test_reasons_are_the_weights_from_a_users_own_items():
    (reason,) = eb.P3alpha().fit(EXAMPLE).ranker.score.reasons(1, 2)
    assert (reason.nodes.tolist(), reason.values.tolist()) == ([0, 1], [0, 1 / 4])


@pytest.mark.parametrize("transform", [None, "dg"])
def test_as_ebrecs_generator(transform, tmp_path):
    graph = eb.datasets.synthetic(100, 200, 60, tastes=5)
    graph["user", "saw", "item"].edge_index = graph[USER_ITEM].edge_index
    model = eb.EBRec(epochs=1, pseudo_items=3, generator=eb.RP3beta(transform=transform))
    users, items = model.prepare(Job.of(graph, None, 0, 0, "cpu", False))[PSEUDO_ITEM].edge_index
    assert users.bincount().tolist() == [3] * 100
    assert (graph["user"].taste[users] == graph["item"].taste[items]).any(axis=1).mean() > 0.6  # Chance: .36
    model.fit(graph).save(tmp_path)
    assert eb.load(tmp_path).generator.describe() == model.generator.describe()


def test_a_walk_explains_itself_and_finds_similar_items():
    clicks = pd.DataFrame({"user": [0, 1, 1, 2, 2], "item": [0, 0, 1, 1, 2]})
    model = eb.P3alpha().fit(eb.from_frames(user_item=clicks))
    assert model.explain(0, 1)[["via", "contribution"]].to_numpy().tolist() == [[0, 0.25]]
    assert model.similar(0).to_numpy().tolist() == [[1, 0.25, 1]]
