import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ebrec_pyg.nn import bpr_loss, dense, info_nce_loss, losses, sampled_softmax_loss, softmax_loss, unit
from tests.dense import assert_same_values_and_gradients, nce

sizes, seeds = st.integers(1, 90), st.integers(0, 999)


def tables(*rows, dtype=torch.float64):
    return [torch.randn(count, 4, dtype=dtype, requires_grad=True) for count in rows]


@pytest.mark.parametrize("shape", [(1,), (4,), (4, 3)])
def test_bpr_of_equal_scores_is_ln_2(shape):
    assert bpr_loss(torch.ones(shape[0]), torch.ones(shape)) == pytest.approx(math.log(2))


def test_bpr_compares_each_positive_with_its_own_negatives():
    positive, negative = torch.randn(5, requires_grad=True), torch.randn(5, 3, requires_grad=True)
    expected = -(positive[:, None] - negative).sigmoid().log().mean()
    assert_same_values_and_gradients(bpr_loss(positive, negative), expected, (positive, negative))


@given(sizes, sizes, sizes, st.sampled_from([torch.float32, torch.float64]), seeds)
def test_softmax_is_cross_entropy(num_users, num_targets, count, dtype, seed):
    torch.manual_seed(seed)
    users, targets = tables(num_users, num_targets, dtype=dtype)
    pairs = torch.stack([torch.randint(num_users, (count,)), torch.randint(num_targets, (count,))])
    expected = F.cross_entropy(users[pairs[0]] @ targets.T, pairs[1])
    assert_same_values_and_gradients(softmax_loss(users, targets, pairs), expected, (users, targets))


def test_softmax_over_several_blocks_and_huge_logits(monkeypatch):
    monkeypatch.setattr(dense, "_CPU_BLOCK", 1)
    users, targets = tables(200, 9)
    pairs = torch.stack([torch.arange(200), torch.arange(200) % 9])
    expected = F.cross_entropy(1000 * users @ targets.T, pairs[1])
    assert_same_values_and_gradients(softmax_loss(1000 * users, targets, pairs), expected, (users, targets))


def test_sampled_softmax_estimates_the_full_one():
    torch.manual_seed(0)
    users, targets = tables(300, 3000)
    pairs = torch.stack([torch.randint(300, (1500,)), torch.randint(3000, (1500,))])
    sampled = sum(sampled_softmax_loss(users / 3, targets, pairs, samples=512) for _ in range(40)) / 40
    full = softmax_loss(users / 3, targets, pairs)
    assert_same_values_and_gradients(sampled, full, (users, targets), atol=0.01, rtol=0)


def test_sampled_softmax_is_exact_when_the_batch_holds_every_target():
    users, targets = tables(3, 4)
    pairs = torch.tensor([[2, 0, 1, 0], [0, 1, 2, 3]])
    sampled, full = sampled_softmax_loss(users, targets, pairs), softmax_loss(users, targets, pairs)
    assert_same_values_and_gradients(sampled, full, (users, targets))


@given(sizes, sizes, seeds)
def test_info_nce_over_distinct_nodes_equals_that_over_all_rows(nodes, count, seed):
    torch.manual_seed(seed)
    (anchors, others), index = tables(nodes, nodes), torch.randint(nodes, (count,))
    expected = nce(anchors[index], others[index], 0.2)
    for loss in (
        info_nce_loss(anchors, others, 0.2, index),
        info_nce_loss(anchors[index], others[index], 0.2),
    ):
        assert_same_values_and_gradients(loss, expected, (anchors, others))


@given(sizes, sizes, sizes, seeds)
def test_the_fixed_shapes_of_a_gpu_give_the_same_losses(num_users, num_targets, count, seed):
    torch.manual_seed(seed)
    users, others, targets = tables(num_users, num_users, num_targets)
    pairs = torch.stack([torch.randint(num_users, (count,)), torch.randint(num_targets, (count,))])

    def total():
        sampled = sampled_softmax_loss(users, targets, pairs, 16, torch.Generator().manual_seed(seed))
        return sampled + softmax_loss(users, targets, pairs) + info_nce_loss(users, others, 0.2, pairs[0])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "tally", losses._padded_tally)
        padded = total()
    assert_same_values_and_gradients(padded, total(), (users, others, targets))


def test_unit_matches_normalize_and_keeps_zero_rows():
    x, plus = tables(5, 5)
    assert_same_values_and_gradients(unit(x, plus), plus + F.normalize(x), (x, plus))
    zeros = torch.zeros(1, 3, requires_grad=True)
    unit(zeros).sum().backward()
    assert unit(zeros).tolist() == zeros.grad.tolist() == [[0, 0, 0]]
