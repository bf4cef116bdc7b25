"""PathRanker, InductiveEBRec and Blend against dense formulas, and on whatever tables there are."""

import weakref
from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.data import schema, to_frames
from ebrec_pyg.models import hops, weighing
from ebrec_pyg.models.job import Job
from ebrec_pyg.training.weights import Choices, draw_candidates, fit_weights


def matrices(graph):
    return [
        torch.tensor(eb.nn.Adjacency.of(graph, one).to_scipy().toarray())
        for one in schema.PAIR_TABLES.values()
    ]


def n(matrix, by_row, by_column):
    return (
        matrix / matrix.sum(1, keepdim=True).clamp(min=1) ** by_row / matrix.sum(0).clamp(min=1) ** by_column
    )


@given(st.integers(0, 999))
def test_path_features_are_the_dense_products(seed):
    graph = eb.datasets.synthetic(12, 20, 16, seed=seed)
    x, y, z = matrices(graph)
    expected = {
        "co-chosen": x @ n(x, 0, 0.5).T @ n(x, 0.5, 0.2),
        "like-minded": y @ n(y, 0.5, 0.5).T @ n(x, 0.5, 0.2),
        "has your items": y @ n(z, 0.5, 0.5).T,
        "like your bundles": x @ n(z, 0.5, 0) @ n(z, 0.5, 0.5).T,
    }
    signals = eb.PathRanker().fit(graph, 0).ranker.score.signals
    assert set(signals) == set(expected)
    for name, walks in expected.items():
        mean = (walks * (1 - x)).mean(1, keepdim=True)
        torch.testing.assert_close(
            signals[name](torch.arange(12)), torch.where(mean > 0, walks / mean, 0).log1p()
        )


@given(st.integers(0, 999), st.sampled_from([0, 0.5, 3, 10**9]), st.lists(st.booleans(), max_size=3))
def test_walks_extended_singly_or_carried_as_a_table_are_the_dense_product(seed, cost, directions):
    random = torch.Generator().manual_seed(seed)
    edges, starts = ((torch.rand(shape, generator=random) < 0.3).float() for shape in ((9, 9), (4, 9)))
    pattern = eb.nn.Adjacency.from_pairs(edges.nonzero().T, (9, 9)).pattern
    chain, product = [], torch.eye(9)
    for forwards in directions:
        leaving, reaching = torch.rand(2, 9, generator=random)
        chain.append(hops.Hop(pattern, forwards, leaving, reaching, eb.nn.SparseConv()))
        product = product @ leaving.diag() @ (edges if forwards else edges.T) @ reaching.diag()
    walks = hops.Walks(*starts.nonzero().T, torch.ones(int(starts.sum())))
    with patch.object(hops, "_WALK_COST", cost):
        torch.testing.assert_close(hops.follow(walks, chain, 9, 4).T, starts @ product)
        back = hops.follow(walks, [hop.reversed for hop in reversed(chain)], 9, 4)
        torch.testing.assert_close(back.T, starts @ product.T)


def test_scores_do_not_depend_on_how_many_users_are_asked_at_once(planted):
    mixture, users = eb.PathRanker().fit(planted.train, planted.valid).ranker.score, torch.arange(200).flip(0)
    torch.testing.assert_close(replace(mixture, at_once=7)(users), mixture(users))


def test_nothing_of_the_first_run_is_kept_through_the_refit(planted):
    first_run, features = [], eb.Blend.features

    def watched(self, job, *arguments):
        assert all(one() is None for one in first_run)
        tensors, history = features(self, job, *arguments)
        first_run.extend(map(weakref.ref, [job, *tensors.values()]))
        return tensors, history

    with patch.object(eb.Blend, "features", watched):
        eb.Blend(epochs=1).fit(planted.train, progress=False)


def test_inductive_vectors_are_the_dense_formula():
    graph = eb.datasets.synthetic(12, 20, 16)
    x, y, z = (n(matrix, 0.5, 0.5) for matrix in matrices(graph))
    network = eb.InductiveEBRec(temperature=0.25).network(Job.of(graph, None, 0, 0, "cpu", False))
    content = F.normalize(z @ network.items)
    users = F.normalize(x @ content) + F.normalize(y @ network.items) / 2
    bundles = (content + F.normalize(x.T @ users)) / 2
    user_vectors, bundle_vectors = network()
    torch.testing.assert_close(
        user_vectors @ bundle_vectors.T, users @ bundles.T / 0.25 + bundle_vectors[:, -1]
    )


def test_newton_finds_the_minimum_that_lbfgs_finds():
    random = torch.Generator().manual_seed(0)
    features = torch.randn(300, 20, 3, generator=random) + 50
    picks = torch.multinomial((features @ torch.tensor([2.0, -1, 0])).softmax(1), 1, generator=random)[:, 0]
    choices = (features, torch.zeros(300, 20), F.one_hot(picks, 20).float())
    blocks = [Choices(*block) for block in zip(*(one.split(128) for one in choices), strict=True)]
    found = fit_weights(blocks, torch.ones(3), torch.full((3,), 5.0), start=-torch.ones(3))

    weights = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        total = F.cross_entropy(features.double() @ weights, picks, reduction="sum")
        total = total + 2.5 * (weights - 1).square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    torch.testing.assert_close(found, weights.detach().float(), atol=5e-3, rtol=0)


def test_sampled_candidates_stand_for_all():
    random = torch.Generator().manual_seed(0)
    scores = torch.linspace(-3, 3, 200).repeat(3000, 1)
    scores[:, 199] = -torch.inf
    held_out = torch.arange(3000), torch.zeros(3000, dtype=torch.long)
    columns, offset, chosen = draw_candidates(scores, held_out, 30, random)
    assert torch.equal(chosen, (columns == 0).float())
    assert (chosen.sum(1) == 1).all()
    assert (columns != 199).all()
    # Not only for the scores that drew them: the fitted weights may prefer the opposite.
    for logits in (scores, -scores.nan_to_num(neginf=torch.inf)):
        estimate = (logits.gather(1, columns) + offset).exp().sum(1).mean()
        assert float(estimate) == pytest.approx(float(logits[0].exp().sum()), rel=0.02)


def test_very_many_held_out_pairs_leave_room_and_are_picked_evenly():
    held_out = torch.ones(2000, 10).nonzero(as_tuple=True)
    columns, _, chosen = draw_candidates(torch.zeros(2000, 12), held_out, 8, torch.Generator().manual_seed(0))
    assert (chosen == torch.tensor([0.25] * 4 + [0] * 4)).all()
    assert columns[:, :4].flatten().bincount().tolist() == pytest.approx([800] * 10, rel=0.1)


def test_a_user_who_can_choose_nothing_else_gets_padding():
    scores, held_out = torch.tensor([[-torch.inf, 0]]), (torch.tensor([0]), torch.tensor([1]))
    columns, offset, chosen = draw_candidates(scores, held_out, 3, torch.Generator())
    assert (columns[0, 0], offset.exp().tolist(), chosen.tolist()) == (1, [[1, 0, 0]], [[1, 0, 0]])


def test_few_candidates_find_the_weights_of_many_where_the_priors_are_far_off():
    """Each user uses the items of the bundles they take, so one path deserves nearly all the weight."""
    tables = to_frames(eb.datasets.synthetic(300, 3000, 1500, user_bundle=1500, bundle_item=4500, noise=1))
    tables["user_item"] = tables["user_bundle"].merge(tables["bundle_item"])[["user", "item"]]
    valid = tables["user_bundle"].groupby("user").nth(1)
    graph = eb.from_frames(**tables | {"user_bundle": tables["user_bundle"].drop(valid.index)})

    def loss():
        ranker = eb.PathRanker().fit(graph, valid).ranker
        users = torch.from_numpy(ranker.catalogue.users.positions(valid["user"]))
        scores = ranker.score(users).index_put_(ranker.catalogue.seen.entries_of(users), torch.tensor(-1e9))
        return F.cross_entropy(scores, torch.from_numpy(ranker.catalogue.targets.positions(valid["bundle"])))

    with patch.object(weighing, "_CANDIDATES", 1500):
        best = loss()
    assert loss() < 1.02 * best


def shown(frame, target):
    """Each user saw what they took, and what the next user took."""
    return pd.concat([frame, frame.assign(user=(frame["user"] + 1) % 200)])[["user", target]]


@pytest.mark.parametrize(
    "names",
    [
        *(
            ("user_bundle", *others)
            for size in (0, 1)
            for others in combinations(["user_item", "bundle_item"], size)
        ),
        ("user_item",),
        ("user_item", "bundle_item"),
        ("user_bundle", "user_item", "bundle_item", "item"),
        ("user_bundle", "bundle"),
        ("user_item", "item"),
    ],
    ids="+".join,
)
def test_blend_works_with_whatever_tables_it_gets(planted, names, tmp_path):
    whole = to_frames(planted.train_valid)
    tables = {name: whole[name] for name in names if name in whole}
    if names[-1] not in whole:
        tables["impressions"] = shown(whole[f"user_{names[-1]}"], names[-1])
    split = eb.random_split(eb.from_frames(**tables))
    eb.Blend().fit(split.train_valid, progress=False).save(tmp_path)
    model, floor = eb.load(tmp_path), eb.Popularity().fit(split.train_valid)
    assert eb.evaluate(model, split.test)["ndcg@20"] > 1.1 * eb.evaluate(floor, split.test)["ndcg@20"]
    best = model.recommend([0], k=1)
    assert model.explain(0, best.iloc[0, 1])["contribution"].sum() == pytest.approx(
        best["score"][0], abs=1e-4
    )
    assert (
        len(model.recommend_for(**{name: one for name, one in tables.items() if "user" in one}, k=1)) == 200
    )


def test_recent_popularity_counts_where_there_are_times():
    """Tastes are noise, and each week everyone takes from that week's ten bundles."""
    random = np.random.default_rng(0)
    time = np.sort(random.uniform(0, 8, 3000))
    log = {
        "user": random.integers(300, size=3000),
        "bundle": time.astype(int) * 10 + random.integers(10, size=3000),
    }
    split = eb.time_split(eb.from_frames(pd.DataFrame(log).assign(time=time)), 7.4, 7.7)
    model = eb.PathRanker().fit(split.train, split.valid)
    assert eb.evaluate(model, split.test, k=10)["recall@10"] > 0.95


def test_blend_takes_its_parts_by_name_and_refuses_others(planted, tmp_path):
    eb.Blend(parts="mfbpr,mfbpr", epochs=2).fit(planted.train).save(tmp_path)
    assert eb.load(tmp_path).history.groupby("part").size().to_dict() == {"MFBPR": 2, "MFBPR 2": 2}
    with pytest.raises(eb.InputError, match="scores by a dot product"):
        eb.Blend(parts=[eb.Popularity()])


def test_an_export_date_does_not_hide_the_items_from_validation():
    tables = to_frames(eb.datasets.synthetic(100, 300, 100, user_bundle=2000))
    tables["user_bundle"]["time"] = np.arange(2000) % 97
    untimed = eb.PathRanker().fit(eb.from_frames(**tables))
    tables["user_item"]["time"] = 200
    pd.testing.assert_frame_equal(
        eb.PathRanker().fit(eb.from_frames(**tables)).recommend(), untimed.recommend()
    )


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=8), st.integers(0, 3))
def test_on_a_handful_of_rows_blend_explains_every_score_and_adds_bundles(rows, tables):
    frame = pd.DataFrame(rows, columns=["user", "bundle", "item"])
    given = {"user_item": frame[:1]} if tables & 1 else {}
    given |= {"bundle_item": frame} if tables & 2 else {}
    model = eb.Blend(epochs=1).fit(eb.from_frames(frame, **given), progress=False)
    before = model.recommend(exclude_seen=False)
    if tables & 2:
        model = model.add_bundles(frame[:1].assign(bundle=9))
    after = model.recommend(exclude_seen=False)
    assert len(before.round(3).drop(columns="rank").merge(after.round(3))) == len(before)
    for row in after.itertuples():
        assert model.explain(row.user, row.bundle)["contribution"].sum() == pytest.approx(row.score, abs=1e-4)
