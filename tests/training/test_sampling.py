import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ebrec_pyg as eb
from ebrec_pyg.training import Batches


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 999))
def test_negatives_are_exactly_what_a_user_lacks(users, targets, seed):
    torch.manual_seed(seed)
    has = torch.rand(users, targets) < 0.5
    sampler = eb.NegativeSampler(has.nonzero().T.repeat(1, 2), (users, targets))
    open_users = (~has).any(1).nonzero().flatten()
    for user, negatives in zip(open_users, sampler.sample(open_users, 200), strict=True):
        assert negatives.unique().tolist() == (~has[user]).nonzero().flatten().tolist()


def test_negatives_are_uniform():
    sampler = eb.NegativeSampler(torch.tensor([[0, 0], [1, 2]]), (1, 5))
    drawn = sampler.sample(torch.tensor([0]), 30_000, torch.Generator().manual_seed(0))
    assert (drawn.flatten().bincount() / 30_000).tolist() == pytest.approx(
        [1 / 3, 0, 0, 1 / 3, 1 / 3], abs=0.01
    )


def test_a_user_with_everything_is_named():
    with pytest.raises(eb.InputError, match="User 1 has every target"):
        eb.NegativeSampler(torch.tensor([[1], [0]]), (2, 1)).sample(torch.tensor([0, 1]))


def test_an_epoch_visits_every_pair_once_in_equal_batches():
    pairs = torch.stack([torch.arange(10), torch.arange(10) % 3])
    batches = list(Batches(pairs, (10, 3), 4, 2, torch.Generator().manual_seed(0)))
    assert [batch.negatives.shape for batch in batches] == [(4, 2), (3, 2), (3, 2)]
    drawn = torch.cat([batch.pairs for batch in batches], dim=1)
    assert sorted(drawn.T.tolist()) == sorted(pairs.T.tolist())
