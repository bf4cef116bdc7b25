"""A sparse matrix that is sorted once and multiplied many times."""

from functools import cached_property
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.errors import InputError
from ebrec_pyg.nn.kernels import sampled_product, sparse_product

Size: TypeAlias = tuple[int | None, int | None]


class Pattern:
    """Where a matrix's entries are, sorted by row, in 32 bits. Reweighted matrices share one."""

    def __init__(self, row: Tensor, column: Tensor, shape: tuple[int, int]) -> None:
        if max(*shape, len(row)) >= 2**31:
            raise InputError(f"A relation holds under 2^31 nodes and pairs; got {shape} and {len(row)}.")
        self.shape = shape
        # Messages flow from columns to rows, so PyG's order is (column, row).
        ends = torch.stack([column.int(), row.int()])
        self.column, self.row = ends
        self.edge_index = EdgeIndex(ends, sparse_size=shape[::-1], sort_order="col")
        starts = torch.arange(shape[0] + 1, dtype=torch.int32, device=row.device)
        self.row_start = torch.searchsorted(self.row, starts, out_int32=True)

    def entries_of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For every entry of the given rows: the index of its row in `rows`, and its own index."""
        start = self.row_start[rows].long()
        count = self.row_start[rows + 1] - start
        owner = torch.repeat_interleave(count)
        shift = (start + count - count.cumsum(0)).index_select(0, owner)
        return owner, shift.add_(torch.arange(len(owner), device=rows.device))

    @cached_property
    def keys(self) -> Tensor:
        return schema.pair_keys(torch.stack([self.row, self.column]), self.shape[1])

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The pattern of the transpose, and for each of its entries the index here."""
        order = self.column.argsort(stable=True)
        pattern = Pattern(self.column[order], self.row[order], self.shape[::-1])
        return pattern, order.int()


class Adjacency:
    """A sparse matrix with a fast, differentiable `adjacency @ x`.

    The layers take one wherever they take edges. Build it once, outside the training loop: it then keeps
    its sorted form, its transpose and its normalised forms. Dropping edges only rewrites the weights.
    """

    def __init__(self, pattern: Pattern, weight: Tensor) -> None:
        self.pattern, self.weight = pattern, weight

    @classmethod
    def from_pairs(cls, pairs: Tensor, shape: tuple[int, int], weight: Tensor | None = None) -> "Adjacency":
        """The matrix with an entry at row `pairs[0]` and column `pairs[1]`. Repeated pairs add up."""
        schema.check_positions(pairs, shape)
        if weight is not None and weight.shape != pairs.shape[1:]:
            raise InputError(f"Got weights of shape {list(weight.shape)} for {pairs.size(1)} edges.")
        keys = schema.pair_keys(pairs, shape[1])
        weight = pairs.new_ones(len(keys), dtype=torch.float32) if weight is None else weight
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort(stable=True)
            pairs, weight = pairs[:, order], weight[order]
        return cls(Pattern(pairs[0], pairs[1], shape), weight)

    @classmethod
    def of(
        cls, graph: HeteroData, edge_type: schema.EdgeType, device: torch.device | str = "cpu"
    ) -> "Adjacency":
        """One relation of a graph. `("user", "interacts", "item")` has a row for each user."""
        return cls.from_pairs(schema.edges(graph, edge_type).to(device), schema.size(graph, edge_type))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def pairs(self) -> Tensor:
        """`[2, entries]`: the row and column of each weight."""
        return torch.stack([self.pattern.row, self.pattern.column]).long()

    @cached_property
    def T(self) -> "Adjacency":
        pattern, order = self.pattern.transposed
        return Adjacency(pattern, self.weight.index_select(0, order))

    @cached_property
    def row_sum(self) -> Tensor:
        return self.weight.new_zeros(self.shape[0]).index_add_(0, self.pattern.row, self.weight)

    @cached_property
    def column_sum(self) -> Tensor:
        return self.weight.new_zeros(self.shape[1]).index_add_(0, self.pattern.column, self.weight)

    @cached_property
    def row_mean(self) -> "Adjacency":
        """Each row divided by its sum. Empty rows stay zero."""
        return self.scaled(_power(self.row_sum, -1).index_select(0, self.pattern.row))

    @cached_property
    def symmetric(self) -> "Adjacency":
        """Each entry divided by the square roots of its row's sum and its column's."""
        return self.rescaled(_power(self.row_sum, -0.5), _power(self.column_sum, -0.5))

    def rescaled(self, by_row: Tensor, by_column: Tensor) -> "Adjacency":
        """Each entry times a factor of its row and one of its column."""
        pattern = self.pattern
        return self.scaled(by_row.index_select(0, pattern.row) * by_column.index_select(0, pattern.column))

    def to(self, device: torch.device | str) -> "Adjacency":
        """The same matrix on this device."""
        pattern = Pattern(self.pattern.row.to(device), self.pattern.column.to(device), self.shape)
        return Adjacency(pattern, self.weight.to(device))

    def to_scipy(self) -> sparse.csr_array:
        """A copy, on the CPU."""
        parts = (self.weight.detach(), self.pattern.column, self.pattern.row_start)
        return sparse.csr_array(tuple(part.cpu().numpy() for part in parts), shape=self.shape, copy=True)

    def scaled(self, factor: Tensor) -> "Adjacency":
        """Each entry times its own factor, given in the order of `pairs`."""
        return Adjacency(self.pattern, self.weight * factor)

    def dropout(self, share: float, generator: torch.Generator | None = None) -> "Adjacency":
        """Each entry zeroed with probability `share`. The rest are not rescaled: normalising does that."""
        if share == 0:
            return self
        return self.scaled(
            torch.rand(len(self.weight), generator=generator, device=self.weight.device) >= share
        )

    def without(self, pairs: Tensor | None) -> "Adjacency":
        """With the entries at these `[2, n]` rows and columns zeroed, where there are any."""
        if pairs is None or not len(self.weight):
            return self
        place, found = schema.look_up(self.pattern.keys, schema.pair_keys(pairs, self.shape[1]))
        # A pair with no entry hits a spare place at the end, which keeps the shapes fixed.
        entries = torch.where(found, place, len(self.weight))
        return Adjacency(self.pattern, F.pad(self.weight, (0, 1)).index_fill_(0, entries, 0)[:-1])

    def entries_of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For every entry of the given rows: the index of its row in `rows`, and its column."""
        owner, entries = self.pattern.entries_of(rows)
        return owner, self.pattern.column[entries].long()

    def __matmul__(self, x: Tensor) -> Tensor:
        if x.dim() != 2 or len(x) != self.shape[1]:
            raise InputError(f"Expected features of shape [{self.shape[1]}, dim]; got {list(x.shape)}.")
        return _Product.apply(x, self.weight, self)


Edges: TypeAlias = Tensor | Adjacency


def as_adjacency(edges: Edges, shape: Size, dtype: torch.dtype, weight: Tensor | None = None) -> Adjacency:
    """From an `Adjacency`, a torch sparse matrix, or `[2, n]` rows and columns as a tensor or `EdgeIndex`.

    A count that `shape` and the edges both leave open is one more than the largest position.
    """
    if is_matrix(edges) and weight is not None:
        raise InputError("A sparse matrix carries its own weights: leave edge_weight out.")
    if isinstance(edges, Adjacency):
        # Cached forms of learned weights would be stale after one step.
        reusable = edges.weight.dtype == dtype and not edges.weight.requires_grad
        return edges if reusable else Adjacency(edges.pattern, edges.weight.to(dtype))
    if is_matrix(edges):
        matrix = edges.to_sparse_coo().coalesce()
        return Adjacency.from_pairs(
            matrix.indices(), (edges.size(0), edges.size(1)), matrix.values().to(dtype)
        )
    stated = edges.sparse_size() if isinstance(edges, EdgeIndex) else (None, None)
    pairs: Tensor = schema.checked_edges(edges.as_tensor() if isinstance(edges, EdgeIndex) else edges)
    rows, columns = (
        given or known or (int(positions.max()) + 1 if positions.numel() else 0)
        for given, known, positions in zip(shape, stated, pairs, strict=True)
    )
    weight = pairs.new_ones(pairs.size(-1), dtype=dtype) if weight is None else weight.to(dtype)
    return Adjacency.from_pairs(pairs, (rows, columns), weight)


def is_matrix(edges: Edges) -> bool:
    return isinstance(edges, Adjacency) or edges.layout != torch.strided


def _power(degree: Tensor, exponent: float) -> Tensor:
    """Zero where the degree is zero, with a finite gradient."""
    return torch.where(degree == 0, 1, degree).pow(exponent) * (degree != 0)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, adjacency: Adjacency) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(x if weight.requires_grad else None)
        return sparse_product(adjacency.pattern.row_start, adjacency.pattern.column, weight, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x,), pattern = ctx.saved_tensors, ctx.adjacency.pattern
        grad_x = ctx.adjacency.T @ grad if ctx.needs_input_grad[0] else None
        grad_weight = (
            sampled_product(pattern.row_start, pattern.column, grad, x) if ctx.needs_input_grad[1] else None
        )
        return grad_x, grad_weight, None
