"""The base of the models that score by the dot product of learned vectors."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import pandas as pd
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Recommender
from ebrec_pyg.models.controls import without_epochs
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.network import Network
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.models.settings import Share
from ebrec_pyg.models.sharing import divided_loss
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.validation import validator
from ebrec_pyg.nn.dense import score_block, unit
from ebrec_pyg.ranking.ranker import Scorer
from ebrec_pyg.training import Batch, Batches, Schedule, best_lengths, train_stages
from ebrec_pyg.training.loop import CRITERION, Validator

_BYTES_PER_NEGATIVE = 32


@dataclass(frozen=True, eq=False)
class DotProducts:
    users: Tensor
    targets: Tensor

    def __call__(self, users: Tensor) -> Tensor:
        return score_block(self.users[users], self.targets)

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.users, self.targets

    def similarities(self, target: int) -> Tensor:
        directions = unit(self.targets)
        return directions @ directions[target]

    def reasons(self, user: int, target: int) -> list[Reason]:
        return [Reason("embeddings", (self.users[user] @ self.targets[target]).unsqueeze(0))]


class EmbeddingModel(Recommender):
    """A subclass adds its settings and returns its `Network`.

    Args:
        dim: The width of the embedding tables.
        epochs: The most passes over the training pairs.
        patience: Stop after this many epochs without a better validation NDCG@20. `None` never stops.
        batch_size: The most pairs in a step. By default a fixed share of the pairs, which keeps the cost
            of an epoch linear in the data.
        loss: `"bpr"` against sampled negatives, or `"softmax"` over all targets.
        negatives: For BPR, negatives for each pair.
        softmax_limit: With more targets than this, the softmax is sampled.
        lr: Adam's learning rate.
        weight_decay: Adam's coupled L2. By default `prior` divided by the number of pairs.
        prior: The strength of the L2 against the summed loss, which carries over between data sizes.
        averaging: The decay, each step, of the averaged weights that are validated and kept. 0 is off.
    """

    dim: PositiveInt = 64
    epochs: PositiveInt = 100
    patience: PositiveInt | None = 10
    batch_size: PositiveInt | None = None
    loss: Literal["bpr", "softmax"] = "bpr"
    negatives: PositiveInt = 4
    softmax_limit: PositiveInt = 8192
    lr: PositiveFloat = 1e-2
    weight_decay: NonNegativeFloat | None = None
    prior: NonNegativeFloat = 1
    averaging: Share = 0.9

    steps_per_epoch: ClassVar[int] = 16
    vectors_per_node: ClassVar[int] = 12
    """For `memory`: six for the weights, their gradient, Adam, the average and the best, and a step's own."""
    scores: ClassVar[Any] = DotProducts
    """The scorer: a dataclass whose fields are the network's outputs, which are saved under their names."""
    search_space: ClassVar[dict[str, Any]] = {
        "lr": Range(3e-3, 1e-1, log=True),
        "prior": Range(0.01, 30.0, log=True),
    }

    @abstractmethod
    def network(self, job: Job) -> Network:
        """A new network over `job.graph`."""

    def prepare(self, job: Job) -> HeteroData:
        """The training graph with any further relations that the network reads."""
        return job.graph

    def memory(self, job: Job) -> int:
        node_types = {node_type for one in self.relations_read(job) for node_type in one[::2]}
        vectors = self.vectors_per_node * sum(job.graph[node_type].num_nodes for node_type in node_types)
        pairs = job.graph[schema.interacts(job.target)].num_edges
        drawn = pairs * self.negatives * (self.loss == "bpr")
        return super().memory(job) + 4 * self.dim * vectors + _BYTES_PER_NEGATIVE * drawn

    def hides_batch(self) -> bool:
        """Whether a step's own pairs leave the graph. A batch is then at most the default share of them."""
        return False

    def pairs_per_step(self, pairs: int) -> int:
        usual = -(-pairs // self.steps_per_epoch)
        wanted = self.batch_size or usual
        return min(wanted, usual) if self.hides_batch() else wanted

    def stages(self, network: Network, batches: Iterable[Batch]) -> list[Iterable[Batch]]:
        """The batches of each stage of training."""
        return [batches]

    def choices(self) -> list[dict[str, Any]]:
        """Changes to try where there are validation pairs. The history gets a column for each setting."""
        return [{}]

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        inner, valid = job.set_aside()
        validate = None if valid is None else validator(inner, valid, self.scores)
        prepared = replace(inner, graph=self.prepare(inner))
        runs = (self._try(choice, prepared, validate) for choice in (self.choices() if validate else [{}]))
        network, history = max(runs, key=lambda run: run[1][CRITERION].max() if CRITERION in run[1] else -1)
        if history.empty:
            # Ctrl-C came before this part of a larger fit had an epoch. It scores everything 0.
            tensors = self._tensors(network, job)
            return tensors | {"targets": torch.zeros_like(tensors["targets"])}, history
        if validate:
            job.validated[str(self.describe())] = network.state_dict()
        if inner is job:
            return self._tensors(network, job), history
        # The pairs set aside have chosen the number of epochs. Now they are learned from too.
        whole = copy.copy(job.graph)
        for edge_type in set(prepared.graph.edge_types).difference(inner.graph.edge_types):
            whole[edge_type].update(prepared.graph[edge_type])
        del network
        inner, prepared, validate = job, replace(job, graph=whole), None  # Lets the smaller graph go.
        return self.relearn(prepared, history), history

    def found(self, history: pd.DataFrame) -> dict[str, Any]:
        """The settings that a run with validation pairs found. `epochs` are those of the first stage."""
        chosen = {name: history[name].iloc[0].item() for name in self.choices()[0]}
        return chosen | {"epochs": best_lengths(history)[0]}

    def relearn(self, prepared: Job, history: pd.DataFrame) -> dict[str, Tensor]:
        """Train with the choices, and each stage's epochs, that a run with validation pairs found."""
        lengths = best_lengths(history)
        network, refit = self.with_settings(**self.found(history))._train(prepared, lengths=lengths)
        validated = prepared.validated.pop(str(self.describe()), None)
        if validated and len(refit) < sum(lengths):
            network.load_state_dict(validated)
        return self._tensors(network, prepared)

    def run_as(self, job: Job, history: pd.DataFrame) -> Self:
        """Fit on all of the job's pairs, as `relearn` does."""
        tensors = self.relearn(replace(job, graph=self.prepare(job)), history)
        return self._adopt(self.assemble(job, tensors, history))

    def assemble(self, job: Job, tensors: dict[str, Tensor], history: pd.DataFrame) -> Fitted:
        fitted = super().assemble(job, tensors, history)
        # Copies, without the transposes and keys that training has attached to them.
        return replace(fitted, relations={name: one.to(job.device) for name, one in fitted.relations.items()})

    def scorer(self, fitted: Fitted) -> Scorer:
        return self.scores(*(fitted.tensors[field.name] for field in fields(self.scores)))

    def _try(
        self, choice: dict[str, Any], job: Job, validate: Validator | None
    ) -> tuple[Network, pd.DataFrame]:
        network, history = self.with_settings(**choice)._train(job, validate)
        return network, history.assign(**choice)

    def _tensors(self, network: Network, job: Job) -> dict[str, Tensor]:
        with torch.no_grad():
            outputs = dict(zip((field.name for field in fields(self.scores)), network(), strict=True))
            outputs |= network.extras()
        # The vectors of users who are in none of the model's relations are noise.
        cold = job.without_rows(self.relations_read(job))
        return {name: tensor.detach() for name, tensor in outputs.items()} | {"cold": cold}

    def _train(
        self, job: Job, validate: Validator | None = None, lengths: list[int] | None = None
    ) -> tuple[Network, pd.DataFrame]:
        network = self.network(replace(job, graph=self.transformed(job))).to(job.device)
        pairs = network.interactions.pairs
        count = pairs.size(1)
        negatives = self.negatives if self.loss == "bpr" else 0
        batches = Batches(
            pairs, network.interactions.shape, self.pairs_per_step(count), negatives, network.random
        )
        decay = self.prior / count if self.weight_decay is None else self.weight_decay
        schedule = Schedule(self.epochs, self.lr, decay, self.averaging, self.patience)
        label = f"{type(self).__name__} on {'' if validate else 'all '}user-{job.target} pairs"
        control = job.control.named(without_epochs(self), validate is not None)
        stages, shown = self.stages(network, batches), label if job.progress else None
        with divided_loss(network, control.team):
            return network, train_stages(network, stages, schedule, validate, shown, lengths, control)
