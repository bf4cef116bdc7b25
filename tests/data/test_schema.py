import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import EdgeIndex
from torch_geometric.data import HeteroData

import ebrec_pyg as eb
from ebrec_pyg.data.checking import checked_graph
from ebrec_pyg.data.repeats import last_of_each_pair
from ebrec_pyg.data.schema import USER_ITEM, saw


def by_hand(edge_type, pairs, **attributes):
    graph = HeteroData()
    graph["user"].num_nodes = graph["item"].num_nodes = 3
    graph[edge_type].update({"edge_index": pairs, **attributes})
    return graph


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3)))
def test_the_last_of_each_pair_is_the_latest_and_then_the_lowest_row(rows):
    table = torch.tensor(rows, dtype=torch.long).reshape(-1, 3).T
    by_row = {row[:2]: at for at, row in enumerate(rows)}
    assert last_of_each_pair(table[:2], 3).tolist() == [by_row[pair] for pair in sorted(by_row)]
    order = sorted(range(len(rows)), key=lambda at: rows[at][2])
    by_time = {rows[at][:2]: at for at in order}
    assert last_of_each_pair(table[:2], 3, table[2]).tolist() == sorted(by_time.values(), key=order.index)


@pytest.mark.parametrize("form", [torch.Tensor.long, torch.Tensor.int, EdgeIndex])
def test_impressions_built_by_hand_count_once_at_their_first_time(form):
    pairs, time = torch.tensor([[1, 0, 1, 0], [2, 1, 2, 1]]), torch.tensor([7, 5, 3, torch.nan])
    store = checked_graph(by_hand(saw("item"), form(pairs), time=time, place=torch.arange(4)))[saw("item")]
    assert (store.edge_index.tolist(), store.place.tolist()) == ([[0, 1], [1, 2]], [3, 2])


def test_refuses_impressions_that_point_nowhere_and_times_that_do_not_fit():
    with pytest.raises(eb.InputError, match="position 3, out of range for 3 items"):
        checked_graph(by_hand(saw("item"), torch.tensor([[0], [3]])))
    with pytest.raises(eb.InputError, match="one number for each edge"):
        checked_graph(by_hand(USER_ITEM, torch.tensor([[0], [1]]), time=torch.zeros(2)))


def test_a_graph_that_is_already_distinct_is_not_copied(tables):
    taken = tables["user_bundle"].assign(time=[5, 1, None, 2, 7, 3, 4])
    graph = eb.from_frames(**tables | {"user_bundle": taken}, impressions=taken)
    checked = checked_graph(graph)
    assert all(checked[one].edge_index is graph[one].edge_index for one in graph.edge_types)
