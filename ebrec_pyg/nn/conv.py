"""The one sparse operator, and LightGCN's layer on top of it."""

from torch import Tensor
from torch_geometric.nn import MessagePassing

from ebrec_pyg.nn.adjacency import Adjacency, Edges, Size, as_adjacency, is_matrix


class SparseConv(MessagePassing):
    r"""The weighted sum of each node's neighbours, :math:`x'_i = \sum_j A_{ij} x_j`.

    `message` is the definition, and `message_and_aggregate` the fused form that normally runs.
    """

    SUPPORTS_FUSED_EDGE_INDEX = True

    def __init__(self) -> None:
        super().__init__(aggr="sum")

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyG would generate code for TorchScript here, and leave it in the temp folder of every process."""

    def forward(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        """From `[columns, dim]` features to `[rows, dim]`."""
        return self.weighted_sum(x, adjacency)

    def weighted_sum(self, x: Tensor, adjacency: Adjacency) -> Tensor:
        return self.propagate(
            adjacency.pattern.edge_index, x=(x, None), edge_weight=adjacency.weight, adjacency=adjacency
        )

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight.view(-1, 1) * x_j

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        # With a 32-bit index, the backward pass of torch's scatter_add gives wrong gradients.
        return super().aggregate(inputs, index.long(), dim_size=dim_size)

    def message_and_aggregate(
        self, edge_index: Tensor, x: tuple[Tensor, None], adjacency: Adjacency
    ) -> Tensor:
        return adjacency @ x[0]


class LightGCNConv(SparseConv):
    r"""One hop of LightGCN (https://arxiv.org/abs/2002.02126), on any directed or bipartite graph.

    .. math:: x'_i = \sum_{j \to i} \frac{e_{ji}}{\sqrt{\deg_{in}(i) \deg_{out}(j)}} x_j

    On an undirected graph it equals PyG's `LGConv`. A node with no incoming edge gets zeros.
    """

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor | None],
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        size: Size | None = None,
    ) -> Tensor:
        """Send the sources' features to the receivers, giving `[receivers, dim]`.

        Args:
            x: `[sources, dim]`, or the features of sources and receivers as a pair.
            edge_index: `[2, edges]` from source to receiver, as a tensor or an `EdgeIndex`; or a matrix
                with a row for each receiver, as an `Adjacency` or a torch sparse tensor.
            edge_weight: `[edges]`, by default ones.
            size: The numbers of sources and receivers. A plain tensor with a single `x` and no `size`
                is a graph of one node type.
        """
        x, x_receivers = x if isinstance(x, tuple) else (x, None)
        receivers = (size or (None, None))[1] if x_receivers is None else len(x_receivers)
        if isinstance(edge_index, Tensor) and not is_matrix(edge_index):
            receivers = receivers or getattr(edge_index, "num_cols", None) or len(x)
            edge_index = edge_index.flip(0)
        adjacency = as_adjacency(edge_index, (receivers, len(x)), x.dtype, edge_weight)
        return self.weighted_sum(x, adjacency.symmetric)
