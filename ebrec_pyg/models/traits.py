"""The features of a target alone, such as its popularity and its size."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.fitted import Fitted, under
from ebrec_pyg.nn import Adjacency


@dataclass(frozen=True, eq=False)
class Traits:
    named: dict[str, Tensor]
    usual_fame: Tensor
    """The trait `popular` of the usual choice."""

    @cached_property
    def table(self) -> Tensor:
        """`[traits, targets]`."""
        return torch.stack(list(self.named.values()))

    @cached_property
    def gates(self) -> Tensor:
        """`[2, targets]`: the log of the popularity beyond the usual, and whether nobody took the target."""
        return torch.stack([(self.named["popular"] - self.usual_fame) / 2, self.named["not yet chosen"]])


def traits_of(fitted: Fitted) -> Traits:
    seen = fitted.catalogue.seen
    popularity = seen.column_sum

    def beyond_usual(values: Tensor, is_known: Tensor) -> Tensor:
        """0 for the usual choice, and where nothing is known: a new bundle is neither helped nor hurt."""
        weight = popularity * is_known
        return (values - (values * weight).sum() / weight.sum().clamp(min=1)) * is_known

    def mean_over(relation: Adjacency, counts: Tensor) -> Tensor:
        total = (relation @ counts.log1p().unsqueeze(1))[:, 0]
        return beyond_usual(total / relation.row_sum.clamp(min=1), relation.row_sum > 0)

    traits = {
        "popular": popularity.log1p(),
        "chosen by active users": mean_over(seen.T, seen.row_sum),
    }
    if (shown := fitted.relations.get(schema.saw(fitted.target))) is not None:
        traits["often shown"] = shown.column_sum.log1p()
    traits = {
        name: fitted.borrowed(trait) for name, trait in (traits | under("traits", fitted.tensors)).items()
    }
    traits["not yet chosen"] = (traits["popular"] == 0).float()
    contents = fitted.relations.get(schema.BUNDLE_ITEM)
    if contents is not None and fitted.target == "bundle":
        traits["size"] = beyond_usual(contents.row_sum.log1p(), contents.row_sum > 0)
        traits["common items"] = mean_over(contents, fitted.column_sum(schema.BUNDLE_ITEM))
        if (used := fitted.relations.get(schema.USER_ITEM)) is not None:
            traits["popular items"] = mean_over(contents, used.column_sum)
    return Traits(traits, (popularity * popularity.log1p()).sum() / popularity.sum())
