import math

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import HeteroData
from torch_geometric.metrics import LinkPredNDCG, LinkPredRecall

import ebrec_pyg as eb
from ebrec_pyg.errors import DataWarning
from ebrec_pyg.nn import dense


def graph_of(seen):
    graph = HeteroData()
    graph["user"].num_nodes, graph["bundle"].num_nodes = seen.shape
    graph["user", "interacts", "bundle"].edge_index = seen.nonzero().T
    return graph


def evaluate(pairs, k, **options):
    """Three users have bundle 0, and all rank the rest in the order 1 to 5."""
    scores, seen = -torch.arange(6.0), torch.eye(6)[[0, 0, 0]]
    frame = pd.DataFrame(pairs, columns=["user", "bundle"])
    options = {"metrics": ["recall", "ndcg"]} | options
    result = eb.evaluate(
        lambda users: scores.expand(len(users), -1), frame, k, graph=graph_of(seen), **options
    )
    assert scores[0] == 0
    return result


def test_known_values_at_several_k():
    assert evaluate([(0, 2), (0, 5)], [1, 2, 99]) == pytest.approx(
        {
            **{"recall@1": 0, "ndcg@1": 0, "recall@2": 0.5, "ndcg@2": 1 / (math.log2(3) + 1), "recall@99": 1},
            "ndcg@99": (1 / math.log2(3) + 1 / math.log2(6)) / (1 + 1 / math.log2(3)),
        }
    )


def test_the_ideal_list_is_cut_at_k():
    assert evaluate([(0, 1), (0, 2), (0, 3)], 2)["ndcg@2"] == 1


def test_repeats_count_once_and_users_without_pairs_not_at_all():
    assert evaluate([(1, 1), (1, 1)], 1) == {"recall@1": 1, "ndcg@1": 1}


def test_padding_is_never_a_hit():
    assert evaluate([(0, 5), (1, 5)], 3, allow=[])["recall@3"] == 0


def test_filters_move_pairs_up():
    assert evaluate([(0, 3)], 1, deny=[1, 2])["recall@1"] == 1


@pytest.mark.parametrize(
    ("pair", "cause"), [((9, 1), "never saw"), ((0, 9), "never saw"), ((0, 0), "training")]
)
def test_what_cannot_be_recommended_is_a_reported_miss(pair, cause):
    with pytest.warns(DataWarning, match=f"1 of 2 pairs.*{cause}"):
        assert evaluate([(0, 1), pair], 9)["recall@9"] == 0.5


def test_unclicked_rows_are_not_held_out_pairs(planted):
    model = eb.Popularity().fit(planted.train)
    log = pd.concat([planted.test.assign(clicked=1), planted.valid.assign(clicked=0)])
    assert eb.evaluate(model, log) == eb.evaluate(model, planted.test)


def test_unmasked_training_pairs_are_reported_too():
    with pytest.warns(DataWarning, match="inflate"):
        assert evaluate([(0, 0)], 1, exclude_seen=False)["recall@1"] == 1


def test_per_user_values():
    values = evaluate([(2, 5), (0, 1)], 1, per_user=True)
    assert values["recall@1"].to_dict() == {0: 1, 2: 0}


@pytest.mark.parametrize(
    ("pairs", "k", "message"),
    [
        ([], 1, "is empty"),
        ([("x", "y")], 1, "no pair whose"),
        ([(0, 1)], 0, "k must"),
        ([(0, 1)], [], "k is empty"),
    ],
)
def test_names_what_is_wrong(pairs, k, message):
    with pytest.raises(eb.InputError, match=message):
        evaluate(pairs, k)


@given(st.integers(1, 100), st.integers(1, 20), st.sampled_from([1, 2**22]), st.integers(0, 999))
def test_agrees_with_pyg_at_any_block_size(users, k, block, seed):
    torch.manual_seed(seed)
    scores, part = torch.randn(users, 60), torch.randint(8, (users, 60))
    part[0, :2] = torch.tensor([0, 1])
    labels = (part == 1).nonzero()
    frame = pd.DataFrame(labels.numpy(), columns=["user", "bundle"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dense, "_CPU_BLOCK", block)
        ours = eb.evaluate(scores.__getitem__, frame, k, graph=graph_of(part == 0))
    for name, metric in (("recall", LinkPredRecall(k)), ("ndcg", LinkPredNDCG(k))):
        metric.update(scores.masked_fill(part == 0, -torch.inf).topk(k).indices, labels.T)
        assert ours[f"{name}@{k}"] == pytest.approx(metric.compute().item(), abs=1e-6)
