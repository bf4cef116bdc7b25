import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import EdgeIndex
from torch_geometric.nn import LGConv

import ebrec_pyg as eb
from ebrec_pyg.nn import Adjacency, BundleItemPool, BundleUserItemPool, LightGCNConv
from tests.dense import assert_same_values_and_gradients, row_mean, sym

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

FORMS = {
    "tensor": lambda dense: dense.nonzero().T.flip(1),
    "EdgeIndex": lambda dense: EdgeIndex(dense.nonzero().T.contiguous(), sparse_size=tuple(dense.shape)),
    "csr": lambda dense: dense.to_sparse_csr(),
    "coo": lambda dense: dense.to_sparse_coo(),
    "Adjacency": lambda dense: Adjacency.from_pairs(dense.nonzero().T, tuple(dense.shape)),
}
sizes, seeds = st.integers(1, 7), st.integers(0, 999)
forms, dtypes = st.sampled_from(list(FORMS)), st.sampled_from([torch.float32, torch.float64])


def random_graph(rows, columns, dtype):
    return (torch.rand(rows, columns) < 0.4).to(dtype)


def layer(kind, fused):
    module = kind()
    module.fuse = fused
    return module


def test_known_values_with_an_isolated_node():
    edge_index = torch.tensor([[0, 1, 1], [0, 0, 1]])
    out = LightGCNConv()(torch.tensor([[2.0], [4.0]]), edge_index, size=(2, 3))
    torch.testing.assert_close(out, torch.tensor([[2 / 2**0.5 + 4 / 2], [4 / 2**0.5], [0]]))


@given(sizes, sizes, forms, dtypes, st.booleans(), seeds)
def test_conv_is_the_dense_product(receivers, sources, form, dtype, fused, seed):
    torch.manual_seed(seed)
    dense, x = (
        random_graph(receivers, sources, dtype),
        torch.randn(sources, 3, dtype=dtype, requires_grad=True),
    )
    edges = FORMS[form](dense.T if form in ("tensor", "EdgeIndex") else dense)
    out = layer(LightGCNConv, fused)((x, torch.empty(receivers, 3)), edges)
    assert_same_values_and_gradients(out, sym(dense) @ x, x)


@given(sizes, sizes, sizes, forms, dtypes, st.booleans(), seeds)
def test_pools_are_the_dense_products(users, items, bundles, form, dtype, fused, seed):
    torch.manual_seed(seed)
    contains, uses, takes = (
        random_graph(*shape, dtype) for shape in [(bundles, items), (users, items), (users, bundles)]
    )
    x, edges = torch.randn(items, 3, dtype=dtype, requires_grad=True), FORMS[form]
    out = layer(BundleItemPool, fused)(x, edges(contains), bundles)
    assert_same_values_and_gradients(out, row_mean(contains) @ x, x)
    out = layer(BundleUserItemPool, fused)(x, edges(uses), edges(takes), (users, bundles))
    assert_same_values_and_gradients(out, row_mean(takes.T) @ row_mean(uses) @ x, x)


def test_sizes_are_inferred_when_the_last_user_has_no_bundle():
    out = BundleUserItemPool()(
        torch.tensor([[1.0], [3.0]]), torch.tensor([[0, 0, 1], [0, 1, 1]]), torch.tensor([[0], [0]])
    )
    assert out.tolist() == [[2.0]]


def test_conv_equals_lgconv_with_learned_edge_weights():
    edge_index = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    x, strength = torch.randn(4, 5, requires_grad=True), torch.tensor([0.5, 2.0], requires_grad=True)
    weight = strength.repeat_interleave(2)
    ours, stock = LightGCNConv()(x, edge_index, weight), LGConv()(x, edge_index, weight)
    assert_same_values_and_gradients(ours, stock, (x, strength))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_takes_the_fused_path(form):
    conv, calls = LightGCNConv(), []
    conv.register_message_and_aggregate_forward_hook(lambda *_: calls.append("fused"))
    conv.register_message_forward_hook(lambda *_: calls.append("edge by edge"))
    conv(torch.ones(3, 2), FORMS[form](torch.eye(3)))
    assert calls == ["fused"]


def test_dropout_renormalises_with_the_new_degrees():
    full = Adjacency.from_pairs(torch.ones(40, 50).nonzero().T, (40, 50))
    dropped = full.dropout(0.3, torch.Generator().manual_seed(0))
    dense = dropped.weight.view(40, 50)
    assert dense.mean() == pytest.approx(0.7, abs=0.03)
    assert dropped.pattern is full.pattern
    torch.testing.assert_close(dropped.T.symmetric @ torch.eye(40), sym(dense).T)


def test_an_adjacency_with_learned_weights_serves_every_step():
    weight = torch.ones(2, requires_grad=True)
    adjacency = Adjacency(Adjacency.from_pairs(torch.tensor([[0, 0], [0, 1]]), (1, 2)).pattern, weight)
    for _ in range(2):
        BundleItemPool()(torch.tensor([[0.0], [4.0]]), adjacency).backward()
    assert weight.grad.tolist() == [-2, 2]


def test_a_position_out_of_range_is_named():
    with pytest.raises(eb.InputError, match="position 5, out of range for 2"):
        BundleItemPool()(torch.ones(2, 3), torch.tensor([[0], [5]]))
