"""The two ways in which EBRec builds a bundle out of items.

Relations are given as the graph stores them: `bundle_item` is `[2, pairs]` with bundles first, or a matrix
with a row for each bundle. A bundle that reaches no item gets zeros.
"""

from torch import Tensor

from ebrec_pyg.nn.adjacency import Edges, as_adjacency
from ebrec_pyg.nn.conv import SparseConv


class BundleItemPool(SparseConv):
    r"""The B-I path: a bundle is the mean of the items that it contains.

    .. math:: x'_b = \operatorname{mean}_{i \in b} x_i
    """

    def forward(self, x: Tensor, bundle_item: Edges, num_bundles: int | None = None) -> Tensor:
        """From `[items, dim]` to `[bundles, dim]`. Give `num_bundles` if the last could be empty."""
        return self.weighted_sum(x, as_adjacency(bundle_item, (num_bundles, len(x)), x.dtype).row_mean)


class BundleUserItemPool(SparseConv):
    r"""The B-U-I path: a bundle is the mean of its users, and each user the mean of their items.

    .. math:: x'_b = \operatorname{mean}_{u \in \mathcal{N}(b)} \operatorname{mean}_{i \in \mathcal{N}(u)} x_i

    The two means run one after the other, so the nearly dense bundle-by-item matrix never exists.
    """

    def forward(  # type: ignore[override]
        self, x: Tensor, user_item: Edges, user_bundle: Edges, size: tuple[int, int] | None = None
    ) -> Tensor:
        """From `[items, dim]` to `[bundles, dim]`. `size` is the numbers of users and bundles."""
        users, bundles = size or (None, None)
        items_of = as_adjacency(user_item, (users, len(x)), x.dtype)
        bundles_of = as_adjacency(user_bundle, (users, bundles), x.dtype)
        if items_of.shape[0] != bundles_of.shape[0]:  # Plain tensors whose last users differ.
            users = max(items_of.shape[0], bundles_of.shape[0])
            items_of = as_adjacency(user_item, (users, len(x)), x.dtype)
            bundles_of = as_adjacency(user_bundle, (users, bundles), x.dtype)
        return self.weighted_sum(self.weighted_sum(x, items_of.row_mean), bundles_of.T.row_mean)
