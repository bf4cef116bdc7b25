import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ebrec_pyg.nn import Adjacency, AttentionPool, edge_dots
from ebrec_pyg.nn.attention import candidate_dots
from tests.dense import assert_same_values_and_gradients

# Bundle 1 is empty, and item 3 is in no bundle.
CONTENTS = Adjacency.from_pairs(torch.tensor([[0, 0, 2, 2], [0, 1, 1, 2]]), (3, 4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("repeats", [0, 1, 5])
def test_edge_dots_are_entries_of_the_dense_product(dtype, repeats):
    edges = Adjacency.from_pairs(CONTENTS.pairs.repeat(1, repeats), (3, 4))
    rows, columns = (torch.randn(count, 5, dtype=dtype, requires_grad=True) for count in edges.shape)
    expected = (rows @ columns.T)[tuple(edges.pairs)]
    assert_same_values_and_gradients(edge_dots(edges, rows, columns), expected, [rows, columns])


@pytest.mark.parametrize(("query", "expected"), [(0, [15, 0, 25]), (1, [17.5, 0, 22.5]), (1e4, [20, 0, 20])])
def test_attention_has_known_values_for_some_bundles_and_for_all(query, expected):
    items, keys = torch.tensor([[10.0], [20], [30], [40]]), torch.tensor([[1.0], [3], [1], [9]]).log()
    pool, queries = AttentionPool(), torch.full((3, 1), float(query))
    assert pool(items, keys, CONTENTS, queries, torch.arange(3))[:, 0].tolist() == pytest.approx(expected)
    assert pool.every_bundle(items, keys, CONTENTS, queries)[:, 0, 0].tolist() == pytest.approx(expected)


@given(st.integers(1, 20), st.integers(1, 9), st.integers(1, 6), st.integers(0, 999))
def test_candidates_may_repeat_and_come_in_any_order(count, targets, each, seed):
    torch.manual_seed(seed)
    queries, table = (torch.randn(rows, 4, requires_grad=True) for rows in (count, targets))
    candidates = torch.randint(targets, (count, each))
    expected = (queries @ table.T).gather(1, candidates)
    assert_same_values_and_gradients(candidate_dots(queries, table, candidates), expected, (queries, table))
