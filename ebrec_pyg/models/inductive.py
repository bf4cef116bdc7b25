from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.data.schema import BUNDLE_ITEM, USER_BUNDLE, USER_ITEM
from ebrec_pyg.models.embedding import DotProducts, EmbeddingModel
from ebrec_pyg.models.fitted import Fitted, Profiles
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.space import Range
from ebrec_pyg.nn import Adjacency, LightGCNConv, unit
from ebrec_pyg.training import Batch
from ebrec_pyg.training.sampling import is_replayable

_TEMPERATURES = (0.3, 0.15)
_PASSES_PER_EPOCH = 3
_HALF = 0.5  # The weight of a user's items beside their bundles, and of each of a bundle's two paths.
_BIAS_SCALE = 10  # Adam moves every weight at one pace, and the biases have further to go.


class InductiveEBRec(EmbeddingModel):
    """EBRec with no table of users or bundles: both are built from items, so new ones need no training.

        content = unit(sym(Z) Q)
        user    = unit(sym(X) content) + unit(sym(Y) Q) / 2
        bundle  = content / 2 + unit(sym(X)^T user) / 2
        score   = <user, bundle> / temperature + bias

    Each step hides half of X and learns to find it. An epoch is three passes over the pairs. Y is optional.

    Args:
        temperature: By default the better of .3 and .15 on the validation pairs, or .3 without any.
        user_item_dropout, bundle_item_dropout: Shares of edges dropped each step.
    """

    target: Literal["bundle"] = "bundle"
    temperature: PositiveFloat | None = None
    user_item_dropout: Share = 0.3
    bundle_item_dropout: Share = 0.1

    loss: Literal["bpr", "softmax"] = "softmax"
    lr: PositiveFloat = 2e-2
    prior: NonNegativeFloat = 6
    epochs: PositiveInt = 15
    patience: PositiveInt | None = 2

    steps_per_epoch = 2
    search_space = {
        "lr": Range(5e-3, 5e-2, log=True),
        "prior": Range(1.0, 30.0, log=True),
        "temperature": Range(0.1, 0.8, log=True),
        "user_item_dropout": Range(0.0, 0.7),
    }

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return [USER_BUNDLE, BUNDLE_ITEM]

    def kept_relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return [USER_BUNDLE, USER_ITEM, BUNDLE_ITEM]

    def choices(self) -> list[dict[str, Any]]:
        return [{}] if self.temperature else [{"temperature": one} for one in _TEMPERATURES]

    def hides_batch(self) -> bool:
        return True

    def stages(self, network: Network, batches: Iterable[Batch]) -> list[Iterable[Batch]]:
        return [_Passes(batches)]

    def network(self, job: Job) -> Network:
        return InductiveNetwork(self, job)

    def scorer(self, fitted: Fitted) -> "InductiveVectors":
        return InductiveVectors.of(fitted.relations, fitted.tensors)

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        return with_added_bundles(fitted.tensors, fitted)


def with_added_bundles(tensors: dict[str, Tensor], fitted: Fitted) -> dict[str, Tensor]:
    """An added bundle has its own contents, and the B-U-I term and the bias of its kin."""
    tensors, contents, count = dict(tensors), fitted.relations[BUNDLE_ITEM], fitted.count("bundle")
    for name in ("as_content", "as_used"):  # An item that was never seen says nothing.
        if name in tensors:
            tensors[name] = F.pad(tensors[name], (0, 0, 0, contents.shape[1] - len(tensors[name])))
    content = unit(contents @ tensors["as_content"])
    own, old = F.pad(_HALF * content, (0, 1)), tensors["targets"][:count]
    added = (own + fitted.borrowed(old - own[:count]))[count:]
    added[fitted.kinship.row_sum == 0, -1] = tensors["new_bias"]
    tensors["targets"] = torch.cat([old, added])
    tensors["as_taken"] = torch.cat([tensors["as_taken"][:count], content[count:]])
    return tensors


@dataclass(frozen=True, eq=False)
class _Passes:
    batches: Iterable[Batch]

    @property
    def replayable(self) -> bool:
        return is_replayable(self.batches)

    def __iter__(self) -> Iterator[Batch]:
        for _ in range(_PASSES_PER_EPOCH):
            yield from self.batches


class InductiveNetwork(Network, replayable=True):
    def __init__(self, settings: InductiveEBRec, job: Job) -> None:
        super().__init__(settings, job, tables=False)
        self.contents = job.relation(BUNDLE_ITEM)
        self.used = job.relation(USER_ITEM) if schema.has_edges(job.graph, USER_ITEM) else None
        start = torch.randn(self.contents.shape[1], settings.dim, generator=self.random, device=job.device)
        self.items = torch.nn.Parameter(0.02 * start)
        # Starting near popularity saves the first third of the training.
        fame = self.interactions.column_sum.log1p().unsqueeze(1)
        self.bias = torch.nn.Parameter(0.8 * (fame - fame.mean()) / _BIAS_SCALE)
        self.conv, self.temperature = LightGCNConv(), settings.temperature or _TEMPERATURES[0]
        self.is_chosen = self.interactions.column_sum.unsqueeze(1) > 0

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.encode(self.interactions, self.used, self.contents, self.new_bias())

    def loss(self, batch: Batch) -> Tensor:
        used = self.used and self.used.dropout(self.settings.user_item_dropout, self.random)
        contents = self.contents.dropout(self.settings.bundle_item_dropout, self.random)
        # Bundles that nobody took stay out of the softmax. It would learn to shun their items.
        users, bundles = self.encode(self.interactions.without(batch.pairs), used, contents, -30)
        return self.ranking_loss(users, bundles, batch)

    def encode(
        self, taken: Adjacency, used: Adjacency | None, contents: Adjacency, new_bias: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The vectors of users and bundles. A last column carries the bias."""
        content = unit(self.conv(self.items, contents))
        users = unit(self.conv(content, taken))
        if used is not None:
            users = users.add(unit(self.conv(self.items, used)), alpha=_HALF)
        bundles = _HALF * unit(self.conv(users, taken.T), plus=content)
        bias = torch.where(self.is_chosen, _BIAS_SCALE * self.bias, new_bias)
        return F.pad(users / self.temperature, (0, 1), value=1), torch.cat([bundles, bias], dim=1)

    def new_bias(self) -> Tensor:
        """That of the least chosen bundles."""
        popularity = self.interactions.column_sum
        return _BIAS_SCALE * self.bias[popularity == popularity[popularity > 0].min()].mean()

    def extras(self) -> dict[str, Tensor]:
        """What each node adds to a newcomer. `unit` cancels the newcomer's own degree."""

        def by_degree(vectors: Tensor, relation: Adjacency) -> Tensor:
            return vectors * relation.column_sum.clamp(min=1).rsqrt().unsqueeze(1)

        tensors = {
            "as_content": by_degree(self.items, self.contents),
            "as_taken": by_degree(unit(self.conv(self.items, self.contents)), self.interactions),
            "new_bias": self.new_bias(),
            "temperature": torch.tensor(self.temperature, device=self.items.device),
        }
        return tensors if self.used is None else tensors | {"as_used": by_degree(self.items, self.used)}


@dataclass(frozen=True, eq=False)
class InductiveVectors(DotProducts):
    profiles: Profiles
    sources: dict[schema.EdgeType, tuple[Tensor, Tensor]]
    """For each of a user's relations, what each node adds and the length that their sum is given."""

    @staticmethod
    def are_in(tensors: dict[str, Tensor]) -> bool:
        return "as_taken" in tensors

    @classmethod
    def of(cls, profiles: Profiles, tensors: dict[str, Tensor]) -> "InductiveVectors":
        sources = {USER_BUNDLE: (tensors["as_taken"], 1 / tensors["temperature"])}
        if "as_used" in tensors:
            sources[USER_ITEM] = (tensors["as_used"], _HALF / tensors["temperature"])
        return cls(tensors["users"], tensors["targets"], profiles, sources)

    def for_users(self, profiles: Profiles) -> "InductiveVectors":
        parts = [length * unit(profiles[one] @ table) for one, (table, length) in self.sources.items()]
        return replace(self, users=F.pad(torch.stack(parts).sum(0), (0, 1), value=1), profiles=profiles)

    def reasons(self, user: int, target: int) -> list[Reason]:
        bundle, bias = self.targets[target].split(self.targets.size(1) - 1)
        reasons = [Reason("bias", bias)]
        for edge_type, (table, length) in self.sources.items():
            _, own = self.profiles[edge_type].entries_of(torch.tensor([user], device=table.device))
            total = table[own].sum(0).norm()
            shares = table[own] @ bundle * torch.where(total > 1e-12, length / total, 0)
            reasons.append(Reason(f"your {edge_type[2]}s", shares, edge_type[2], own))
        return reasons

    def similarities(self, target: int) -> Tensor:
        return DotProducts(self.users, self.targets[:, :-1]).similarities(target)
