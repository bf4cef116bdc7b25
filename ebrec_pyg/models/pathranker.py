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
from ebrec_pyg.models.weighing import ungated, weigh
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.nn.dense import block_rows
from ebrec_pyg.ranking import HeldOut

# Each counts a target's share of the latest pairs.
_RECENT = {"popular lately": 1 / 4, "popular just now": 1 / 32}
_TRAIT_PRIORS = {"popular": 0.5, "size": -0.1}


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
        mixture = self.with_priors(self.scorer(self.assemble(inner, tensors, history)))
        if held_out is not None:
            with torch.no_grad():
                mixture = weigh(mixture, held_out.new_pairs(), self.prior, inner)
        if inner is not job:
            # The pairs set aside have chosen the weights. Now they lie on the paths too.
            tensors, _ = self.features(job, None, history)
            mixture = _with_weights(
                self.with_priors(self.scorer(self.assemble(job, tensors, history))), mixture
            )
        tensors |= nested("weights", mixture.weights) | nested("newcomer", mixture.newcomer_weights)
        return tensors | {"cold": job.without_rows(self.kept_relations(job.target))}, history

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
        device = mixture.device
        weights = {name: ungated(priors.get(name, 0), device) for name in [*mixture.traits, *mixture.signals]}
        return replace(mixture, weights=weights, newcomer_weights=weights)

    def scorer(self, fitted: Fitted) -> Mixture:
        weights, newcomer = (under(prefix, fitted.tensors) for prefix in ("weights", "newcomer"))
        signals, traits = path_signals(fitted), _traits(fitted)
        popularity = fitted.catalogue.seen.column_sum
        usual_fame = (popularity * popularity.log1p()).sum() / popularity.sum()
        at_once = block_rows(max(map(len, fitted.ids.values())), fitted.catalogue.device)
        return Mixture(
            fitted.target, fitted.relations, signals, traits, usual_fame, weights, newcomer, at_once
        )

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        return fitted.tensors


def _with_weights(mixture: Mixture, weighed: Mixture) -> Mixture:
    """Holding pairs out can empty a small table. The features that validation never saw keep their priors."""
    return replace(
        mixture,
        weights={name: weighed.weights.get(name, prior) for name, prior in mixture.weights.items()},
        newcomer_weights={
            name: weighed.newcomer_weights.get(name, prior)
            for name, prior in mixture.newcomer_weights.items()
        },
    )


def _traits(fitted: Fitted) -> dict[str, Tensor]:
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
    return traits
