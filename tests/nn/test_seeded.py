import pytest
import torch

from ebrec_pyg.nn import seeded


@pytest.mark.parametrize("share", [0, 0.3, 0.999])
def test_dropout_drops_its_share_of_each_column_and_keeps_the_mean(share):
    dropped = seeded.dropout(torch.ones(400_001, 8), share, torch.Generator())
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([share] * 8, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.03)


def test_only_the_generator_is_drawn_from():
    state = torch.get_rng_state()
    first, second = (
        seeded.dropout(seeded.linear(3, 5, generator).weight, 0.5, generator)
        for generator in (torch.Generator().manual_seed(1), torch.Generator().manual_seed(1))
    )
    assert torch.equal(first, second)
    assert torch.equal(state, torch.get_rng_state())
