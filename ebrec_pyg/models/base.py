"""The base of every model: `fit` and `load`."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
import torch
from pydantic import field_validator
from torch import Tensor
from torch.distributed import ProcessGroup
from torch_geometric.data import HeteroData

from ebrec_pyg.data import schema
from ebrec_pyg.data.files import PathLike
from ebrec_pyg.errors import InputError
from ebrec_pyg.limits import require
from ebrec_pyg.models import storage
from ebrec_pyg.models.controls import controlled
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.heap import heap_gap
from ebrec_pyg.models.job import Job, usable
from ebrec_pyg.models.serving import Serving
from ebrec_pyg.nn.modes import usual_modes
from ebrec_pyg.training import Interrupted
from ebrec_pyg.transforms.impressions import reaches
from ebrec_pyg.transforms.naming import as_transform

_FOLLOWERS = "P3alpha, RP3beta, LightGCN, CrossCBR and EBRec"
_SMALLER = (
    "Lower the settings that size it (dim, negatives, neighbors), drop old pairs or rare items, "
    "choose a lighter model such as PathRanker or RP3beta, or use a machine with more memory."
)
_BYTES_PER_PAIR = 64


class Recommender(Serving):
    """The base of all models. A subclass declares its settings, and fills in `learn` and `scorer`.

    Args:
        target: What to rank. By default bundles where users took any, else items.
        transform: Applied to the training graph, after any pairs are held out: one of the impression
            transforms, or its name (`"up"`, `"dg"`, `"weighted:0.3,0.1"`), or any other PyG transform.
    """

    target: schema.Target | None = None
    transform: Any = None

    follows_impressions: ClassVar[bool] = False
    """Whether the model's messages follow the directions that an impression transform sets."""

    @field_validator("transform", mode="before")
    @classmethod
    def _not_ignored(cls, transform: Any) -> Any:
        transform = as_transform(transform)
        if transform is not None and not cls.follows_impressions:
            raise ValueError(f"this model would ignore it; {_FOLLOWERS} take a transform")
        return transform

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        """The relations that the model cannot do without."""
        return [schema.interacts(target)]

    def kept_relations(self, target: schema.Target) -> list[schema.EdgeType]:
        """The relations that the scorer reads, where the graph has them. They are saved with the model."""
        return [schema.interacts(target)]

    @abstractmethod
    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        """All the tensors that `scorer` needs, and the training history.

        A tensor named `cold` marks the users whom the model knows nothing of. Popularity serves them.
        """

    def memory(self, job: Job) -> int:
        """About how many bytes a fit takes beside the graph. One that has no room is refused at once."""
        return _BYTES_PER_PAIR * sum(job.graph[one].num_edges for one in self.relations_read(job))

    def relations_read(self, job: Job) -> set[schema.EdgeType]:
        wanted = [*self.relations(job.target), *self.kept_relations(job.target)]
        return {one for one in wanted if schema.has_edges(job.graph, one)}

    def transformed(self, job: Job) -> HeteroData:
        """The job's graph after `transform`."""
        if self.transform is None:
            return job.graph
        graph = job.transformed(self.transform)
        self._refuse_ignored(set(graph.edge_types), job.target)
        return graph

    @usual_modes()
    def fit(
        self,
        graph: HeteroData,
        valid: pd.DataFrame | float = 0.1,
        *,
        seed: int = 0,
        device: torch.device | str = "cpu",
        progress: bool = True,
        checkpoint: PathLike | None = None,
        group: ProcessGroup | None = None,
    ) -> Self:
        """Train from scratch, and return the model.

        Args:
            graph: The training data. It is not changed.
            valid: The pairs that choose the best epoch. A frame stays outside the graph. A share is held
                out (each user's latest where there are times, never their only pair); the model is then
                trained again on all pairs, for the number of epochs found. 0 trains for all epochs.
            seed: On a CPU, the same seed gives the same model.
            device: Where to train and rank.
            progress: Show a progress bar on stderr.
            checkpoint: A folder that keeps the state of the training. The same call resumes from it, also
                with more `epochs`.
            group: The processes that train this model together, such as `torch.distributed.group.WORLD`.
                Each makes this same call, with its own device. By default no process group is used.

        Raises:
            Interrupted: A `KeyboardInterrupt`, after a Ctrl-C that found a finished epoch to keep.
        """
        job = Job.of(graph, self.target, valid, seed, device, progress)
        return self.run(controlled(job, self, checkpoint, group))

    def run(self, job: Job) -> Self:
        """`fit`, on arguments that are already checked. Fits of one job share its sorted relations."""
        self.check(job)
        needed = self.memory(job)
        require(needed, job.device, f"Fitting {type(self).__name__} on this data", _SMALLER)
        with job.control.ctrl_c.watched(announce=job.progress), heap_gap(needed * (job.device.type == "cpu")):
            self._adopt(self.assemble(job, *self.learn(job)))
        job.validated.clear()
        if job.control.should_stop():
            raise Interrupted(self)
        return self

    def fit_for(self, outer: Job, graph: HeteroData, valid: pd.DataFrame | float) -> Self:
        """`fit`, as a step towards another model, with that one's seed, device, checkpoint and processes."""
        job = Job.of(graph, self.target, valid, outer.seed, outer.device, outer.progress)
        job = replace(job, control=replace(outer.control, is_preliminary=True))
        self.check(job)
        return self._adopt(self.assemble(job, *self.learn(job)))

    def check(self, job: Job) -> None:
        """Refuse a graph that lacks a table, or whose transform the model would ignore."""
        if table := self.missing_table(job.graph, job.target):
            raise InputError(f"{type(self).__name__} needs a {table} table, and the data has none.")
        self._refuse_ignored(set(job.graph.edge_types), job.target)

    def missing_table(self, graph: HeteroData, target: schema.Target) -> str | None:
        for table, edge_type in schema.PAIR_TABLES.items():
            if edge_type in self.relations(target) and not schema.has_edges(graph, edge_type):
                return table
        return None

    def assemble(self, job: Job, tensors: dict[str, Tensor], history: pd.DataFrame) -> Fitted:
        kept = [one for one in self.kept_relations(job.target) if schema.has_edges(job.graph, one)]
        relations = {edge_type: job.relation(edge_type) for edge_type in kept}
        ids = {node_type: job.ids(node_type) for edge_type in kept for node_type in edge_type[::2]}
        return Fitted(job.target, ids, relations, tensors, history, job.seed, storage.versions())

    def _refuse_ignored(self, edge_types: set[schema.EdgeType], target: schema.Target) -> None:
        directed = [one for one in schema.TARGETS if edge_types.intersection(reaches(one))]
        name = type(self).__name__
        if directed and not self.follows_impressions:
            raise InputError(
                f"{name} would ignore this graph's impression transform; {_FOLLOWERS} follow it."
            )
        if directed and not any(schema.interacts(one) in self.relations(target) for one in directed):
            raise InputError(
                f"{name} ranks {target}s here, and would ignore a transform of {directed[0]} impressions. "
                f"Pass target={directed[0]!r}, or use CrossCBR or EBRec, which read both."
            )


@usual_modes()
def load(folder: PathLike, device: torch.device | str = "cpu") -> Recommender:
    """Read a model that `save` wrote. No code from the folder runs."""
    return storage.read(Path(folder), usable(device))


def untrained() -> pd.DataFrame:
    """The history of a model that has no epochs."""
    return pd.DataFrame(columns=["epoch", "loss", "seconds"])
