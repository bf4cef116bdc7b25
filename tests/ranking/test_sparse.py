"""Every shortcut over sparse scores against the plain ranking of all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import ebrec_pyg as eb
from ebrec_pyg.ranking import Catalogue, HeldOut, Ranker, sparse
from tests.dense import graph_of

USERS, ITEMS = 1500, 720  # Enough scores for a shortlist to be used.


@pytest.fixture(scope="module", params=["ties", "distinct", "few", "none"])
def ranker(request):
    random = np.random.default_rng(0)
    clicks = random.random((USERS, ITEMS)) < random.choice([0, 0.002, 0.02], (USERS, 1))
    clicks[1] = True
    density = {"few": 0.005, "none": 0}.get(request.param, 0.1)
    values = (
        random.integers(1, 4, (ITEMS, ITEMS)) if request.param == "ties" else random.random((ITEMS, ITEMS))
    )
    weights = csr_array(np.float32(values * (random.random((ITEMS, ITEMS)) < density)))
    catalogue = Catalogue.of(graph_of(clicks, clicks), "item")
    return Ranker(
        catalogue, sparse.SparseScores(catalogue.seen.to_scipy(), weights), catalogue.seen.row_sum == 0
    )


def plain(ranker):
    return replace(ranker, score=lambda users: ranker.score(users))


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize(("k", "ruled_out"), [(1, 0), (20, 0), (20, 300), (5, ITEMS - 3), (5, ITEMS)])
def test_a_shortlist_equals_the_full_ranking(ranker, k, ruled_out, exclude_seen, monkeypatch):
    random, calls, shortlist = torch.Generator().manual_seed(k), [], sparse.SparseScores.shortlist
    monkeypatch.setattr(sparse.SparseScores, "shortlist", lambda *given: calls.append(1) or shortlist(*given))
    users = torch.randint(-20, USERS, [USERS], generator=random).clamp(min=-1)
    arguments = users, k, torch.randperm(ITEMS, generator=random)[:ruled_out], exclude_seen
    torch.testing.assert_close(ranker.top(*arguments), plain(ranker).top(*arguments), rtol=0, atol=0)
    assert calls


@pytest.mark.parametrize("k", [1, 20, 999])
def test_sparing_hopeless_users_leaves_the_ndcg_as_it_is(ranker, k, monkeypatch):
    monkeypatch.setattr(sparse, "_PAIRS_AT_ONCE", 1000)
    random, users = np.random.default_rng(1), np.arange(2, USERS).repeat(2)
    lists = plain(ranker).top(torch.arange(USERS), 60)[1].numpy()
    items = lists[users, random.integers(60, size=len(users))]
    frame = pd.DataFrame({"user": [*users, 1, -5], "item": [*items, 0, 0]})
    held_out = HeldOut(frame, ranker.catalogue)
    expected = held_out.metrics(plain(ranker), [k], "ndcg")[f"ndcg@{k}"].mean()
    assert held_out.mean_ndcg(ranker, k) == pytest.approx(expected, rel=1e-12)
    assert expected > 0


def test_most_misses_are_found_without_a_list():
    split = eb.leave_last_out(eb.datasets.impression_log(300, 400))
    model = eb.P3alpha().fit(split.train)
    users, items = split.valid.sort_values("user")[["user", "item"]].to_numpy().T
    missed = eb.evaluate(model, split.valid, per_user=True)["recall@20"].to_numpy() == 0
    spared = model.ranker.score.out_of_reach(users, items, 20)
    assert missed[spared].all()
    assert spared[missed].mean() > 0.7


@given(st.integers(0, 99), st.integers(1, 12))
def test_top_products(seed, k):
    random = np.random.default_rng(seed)
    left, right = (np.float32(random.integers(-2, 3, shape).clip(0)) for shape in ((7, 4), (4, 10)))
    product = left @ right
    expected = product * ((-product).argsort(kind="stable").argsort() < k)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "_PLACES_AT_ONCE", 20)
        found = sparse.top_products(csr_array(left), csr_array(right), k).toarray()
    assert (np.sort(found) == np.sort(expected)).all()
    assert (found == product)[found > 0].all()
