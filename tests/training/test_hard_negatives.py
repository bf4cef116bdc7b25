import pytest
import torch

from ebrec_pyg.nn import Adjacency
from ebrec_pyg.training import Batches, HardNegatives


def test_negatives_come_from_both_kinds_of_overlap_and_are_never_owned():
    """The user took bundle 0, which overlaps bundle 1. Their own item is in bundles 2 and 3."""
    taken = Adjacency.from_pairs(torch.tensor([[0], [0]]), (1, 11))
    used = Adjacency.from_pairs(torch.tensor([[0], [1]]), (1, 2))
    contents = Adjacency.from_pairs(torch.tensor([[0, 1, 2, 3], [0, 0, 1, 1]]), (11, 2))
    generator = torch.Generator().manual_seed(0)
    batches = Batches(taken.pairs, taken.shape, 1, 20_000, generator)
    (batch,) = HardNegatives(batches, taken, used, contents, 0.8, 2 / 11, generator)
    shares = batch.negatives[0].bincount() / 20_000
    # A draw of bundle 0 itself falls back to the uniform negative.
    assert shares[0] == 0
    assert shares[1:].tolist() == pytest.approx([0.24] * 3 + [0.04] * 7, abs=0.01)
