"""What only a GPU runs: cuSPARSE, replayed epochs and NCCL. `test_host` runs every model's calls on one."""

import pandas as pd
import pytest
import torch
import torch.distributed as dist

import ebrec_pyg as eb
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.nn.attention import candidate_dots
from ebrec_pyg.ranking import top_k
from ebrec_pyg.training import loop
from tests.dense import assert_same_values_and_gradients

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

REPLAYED = {
    "MFBPR": eb.MFBPR(),
    "LightGCN": eb.LightGCN(),
    "CrossCBR": eb.CrossCBR(),
    "EBRec": eb.EBRec(pseudo_items=0),
    "sampled softmax": eb.EBRec(pseudo_items=0, softmax_limit=10),
    "InductiveEBRec": eb.InductiveEBRec(temperature=0.3),
}


def tables(*rows):
    return [torch.randn(count, 8, device="cuda", dtype=torch.float64, requires_grad=True) for count in rows]


@pytest.mark.parametrize(("rows", "columns", "entries"), [(70, 31, 400), (2, 3, 50), (5, 4, 0), (1, 1, 1)])
def test_the_sparse_product_is_the_dense_one(rows, columns, entries):
    pairs = torch.stack([torch.randint(rows, (entries,)), torch.randint(columns, (entries,))]).cuda()
    weight, (x,) = torch.rand(entries, device="cuda", dtype=torch.float64), tables(columns)
    dense = weight.new_zeros(rows, columns).index_put_(tuple(pairs), weight, accumulate=True)
    assert_same_values_and_gradients(
        Adjacency.from_pairs(pairs, (rows, columns), weight) @ x, dense @ x, (x,)
    )


@pytest.mark.parametrize(("count", "targets"), [(300, 50), (4, 2)])
def test_candidates_may_repeat_and_come_in_any_order(count, targets):
    (queries, table), candidates = tables(count, targets), torch.randint(targets, (count, 5)).cuda()
    expected = (queries @ table.T).gather(1, candidates)
    assert_same_values_and_gradients(candidate_dots(queries, table, candidates), expected, (queries, table))


def test_ties_rank_as_on_a_cpu():
    scores = torch.randint(40, (64, 5000)).float()
    for on_gpu, on_cpu in zip(top_k(scores.cuda(), 20), top_k(scores, 20), strict=True):
        assert torch.equal(on_gpu.cpu(), on_cpu)


def fitted(model, planted, epochs=5, **options):
    model = model.with_settings(epochs=epochs, patience=None)
    return model.fit(planted.train, planted.valid, device="cuda", progress=False, **options)


def assert_same_course(model, other):
    """Sums on a GPU come in no fixed order, so the two agree only up to rounding."""
    pd.testing.assert_series_equal(model.history["loss"], other.history["loss"], rtol=1e-3)
    pd.testing.assert_series_equal(model.history["ndcg@20"], other.history["ndcg@20"], atol=0.005)


@pytest.mark.parametrize("model", REPLAYED.values(), ids=REPLAYED)
def test_replayed_epochs_are_the_ordinary_ones(model, planted, monkeypatch):
    replayed = fitted(model, planted)
    monkeypatch.setattr(loop, "Replay", lambda work, generator: work)
    assert_same_course(replayed, fitted(model, planted))


def test_a_replayed_training_resumes(planted, tmp_path):
    model = REPLAYED["EBRec"]
    fitted(model, planted, 3, checkpoint=tmp_path / "state")
    assert_same_course(fitted(model, planted, 6, checkpoint=tmp_path / "state"), fitted(model, planted, 6))


def test_a_group_trains_through_nccl(planted, tmp_path):
    dist.init_process_group("nccl", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        in_group = fitted(REPLAYED["CrossCBR"], planted, group=dist.group.WORLD)
    finally:
        dist.destroy_process_group()
    assert in_group.history["ndcg@20"].max() == pytest.approx(
        fitted(REPLAYED["CrossCBR"], planted).history["ndcg@20"].max(), rel=0.1
    )
