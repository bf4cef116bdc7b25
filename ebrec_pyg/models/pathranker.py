from dataclasses import replace

import pandas as pd
import torch
from pydantic import PositiveFloat
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.base import Recommender, untrained
from ebrec_pyg.models.fitted import Fitted, nested, under
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.mixture import Mixture
from ebrec_pyg.models.paths import path_signals, paths_to
from ebrec_pyg.models.space import Range
from ebrec_pyg.models.traits import traits_of
from ebrec_pyg.models.weighing import ungated, weigh
from ebrec_pyg.nn.dense import block_rows
from ebrec_pyg.ranking import HeldOut

# Each counts a target's share of the latest pairs.
_RECENT = {"popular lately": 1 / 4, "popular just now": 1 / 32}
_TRAIT_PRIORS = {"popular": 0.5, "size": -0.1}
_FEWEST_USERS = 16


class PathRanker(Recommender):
    """Scores a target by the walks that reach it from the user, and by its own traits. Nothing is trained.

    Each kind of walk is a chain of sparse products, and gives one feature. The weights of the features are
    fitted to validation pairs. It reads every table that it is given, and serves new users and bundles.

    Args:
        prior: How firmly the weights are held near their priors, in users' worth of evidence.
    """

    prior: PositiveFloat = 10

    search_space = {"prior": Range(1.0, 1000.0, log=True)}

    def kept_relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return list(schema.RELATIONS)

    def learn(self, job: Job) -> tuple[dict[str, Tensor], pd.DataFrame]:
        inner, valid = job.set_aside()
        held_out = None if valid is None else HeldOut.checked(valid, inner.catalogue)
        tensors, history = self.features(inner, valid)
        weights = self._weights(inner, tensors, history, held_out)
        if inner is not job:
            # The pairs set aside have chosen the weights. Now they lie on the paths too.
            del inner, held_out, tensors
            tensors, _ = self.features(job, None, history)
            # Holding pairs out can empty a small table. Features that validation never saw keep their priors.
            priors = self._weights(job, tensors, history, None)
            weights = {name: weights.get(name, prior) for name, prior in priors.items()}
        return tensors | weights | {"cold": job.without_rows(self.kept_relations(job.target))}, history

    def features(
        self, job: Job, valid: pd.DataFrame | None, earlier: pd.DataFrame | None = None
    ) -> tuple[dict[str, Tensor], pd.DataFrame]:
        """What the features need beside the relations, and a history. `earlier` is that of a first run."""
        edge_type, tensors = schema.interacts(job.target), {}
        if schema.has_times(job.graph, edge_type):
            time, targets = schema.times(job.graph, edge_type), schema.edges(job.graph, edge_type)[1]
            for name, share in _RECENT.items():
                since = time.kthvalue(max(1, round((1 - share) * len(time)))).values
                counts = targets[time >= since].bincount(minlength=len(job.ids(job.target)))
                tensors[name] = counts.float().log1p().to(job.device)
        return nested("traits", tensors), untrained()

    def with_priors(self, mixture: Mixture) -> Mixture:
        priors = _TRAIT_PRIORS | {name: path.prior for name, path in paths_to(mixture.target).items()}
        names = [*mixture.traits.named, *mixture.signals]
        weights = {name: ungated(priors.get(name, 0), mixture.device) for name in names}
        return replace(mixture, weights=weights, newcomer_weights=weights)

    def scorer(self, fitted: Fitted) -> Mixture:
        weights, newcomer = (under(prefix, fitted.tensors) for prefix in ("weights", "newcomer"))
        signals, traits = path_signals(fitted), traits_of(fitted)
        return Mixture(fitted.target, fitted.relations, signals, traits, weights, newcomer, _at_once(fitted))

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        return fitted.tensors

    def _weights(
        self, job: Job, tensors: dict[str, Tensor], history: pd.DataFrame, held_out: HeldOut | None
    ) -> dict[str, Tensor]:
        """Both sets of weights, under the names that they are saved by."""
        mixture = self.with_priors(self.scorer(self.assemble(job, tensors, history)))
        if held_out is not None:
            with torch.no_grad():
                mixture = weigh(mixture, held_out.new_pairs(), self.prior, job)
        return nested("weights", mixture.weights) | nested("newcomer", mixture.newcomer_weights)


def _at_once(fitted: Fitted) -> int:
    """How many users to score together. A path's tables can have far more nodes than there are targets."""
    device = fitted.catalogue.device
    users = block_rows(max(map(len, fitted.ids.values())), device)
    # Even the shortest block can far exceed the bound on entries. Each of its tables is then memory fresh
    # from the system, which costs more than the arithmetic.
    entries, bound = users * len(fitted.catalogue.targets), block_rows(1, device)
    return users if entries <= 2 * bound else _FEWEST_USERS
