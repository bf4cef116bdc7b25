import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import PositiveInt, field_validator
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.ebrec import EBRec
from ebrec_pyg.models.embedding import DotProducts, EmbeddingModel
from ebrec_pyg.models.fitted import Fitted, nested, under
from ebrec_pyg.models.inductive import InductiveEBRec, InductiveVectors, with_added_bundles
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.mfbpr import MFBPR
from ebrec_pyg.models.mixture import Mixture
from ebrec_pyg.models.pathranker import PathRanker
from ebrec_pyg.models.scorers import ServesNewcomers
from ebrec_pyg.models.settings import as_model
from ebrec_pyg.models.weighing import ungated
from ebrec_pyg.training.loop import CRITERION

# Before validation has its say, the embedding models share this much of the weight.
_EMBEDDING_SHARE = 0.5


class Blend(PathRanker):
    """`PathRanker` with the scores of embedding models as further features. It needs no settings.

    A second set of weights, without the parts that have no vector for a newcomer, serves `recommend_for`.

    Args:
        parts: Models that score by a dot product, or their names. By default `InductiveEBRec` and `EBRec`,
            as far as the tables allow, and matrix factorisation in EBRec's place.
        epochs: The most epochs of any part.
        dim: The width of every part, instead of its own.
    """

    parts: Sequence[EmbeddingModel | str] | None = None
    epochs: PositiveInt | None = None
    dim: PositiveInt | None = None

    @field_validator("parts", mode="before")
    @classmethod
    def _dot_products(cls, parts: Any) -> Any:
        if parts is None:
            return None
        parts = re.split("[,+]", parts) if isinstance(parts, str) else parts
        parts = [as_model(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
        if any(getattr(part, "scores", None) is not DotProducts for part in parts):
            raise ValueError("each part must be a model that scores by a dot product")
        return tuple(parts)

    def relations(self, target: schema.Target) -> list[schema.EdgeType]:
        return [
            *super().relations(target),
            *(one for part in self.parts or () for one in as_model(part).relations(target)),
        ]

    def memory(self, job: Job) -> int:
        """The parts train one after another."""
        return max([super().memory(job), *(part.memory(job) for part in self.parts_for(job).values())])

    def parts_for(self, job: Job) -> dict[str, EmbeddingModel]:
        parts = _default_parts(job) if self.parts is None else map(as_model, self.parts)
        named: dict[str, EmbeddingModel] = {}
        for part in parts:
            name = type(part).__name__
            settings = {"target": job.target, "epochs": min(part.epochs, self.epochs or part.epochs)}
            settings["dim"] = self.dim or part.dim
            named[name if name not in named else f"{name} {len(named) + 1}"] = part.with_settings(**settings)
        return named

    def features(
        self, job: Job, valid: pd.DataFrame | None, earlier: pd.DataFrame | None = None
    ) -> tuple[dict[str, Tensor], pd.DataFrame]:
        tensors, history = super().features(job, valid)
        histories = []
        for place, (name, part) in enumerate(self.parts_for(job).items()):
            part.check(job)
            if earlier is not None and len(rows := earlier[earlier["part"] == name]) and CRITERION in rows:
                learned = part.relearn(replace(job, graph=part.prepare(job)), rows.dropna(axis="columns"))
            else:
                learned, rows = part.learn(replace(job, valid=0 if valid is None else valid))
            tensors |= nested(f"parts/{place:02} {name}", learned)
            histories.append(rows.assign(part=name))
        return tensors, pd.concat(histories, ignore_index=True) if histories else history.assign(part="")

    def with_priors(self, mixture: Mixture) -> Mixture:
        paths, device = super().with_priors(mixture).weights, mixture.device
        parts = [name for name, signal in mixture.signals.items() if isinstance(signal, DotProducts)]

        def shared(among: list[str]) -> dict[str, Tensor]:
            rest = 1 - _EMBEDDING_SHARE * bool(among)
            weights = {name: rest * weight for name, weight in paths.items() if name not in parts}
            return weights | {name: ungated(_EMBEDDING_SHARE / len(among), device) for name in among}

        inductive = [name for name in parts if isinstance(mixture.signals[name], ServesNewcomers)]
        return replace(mixture, weights=shared(parts), newcomer_weights=shared(inductive))

    def scorer(self, fitted: Fitted) -> Mixture:
        mixture = super().scorer(fitted)
        parts = {key.split(" ", 1)[1]: _vectors(fitted, tensors) for key, tensors in _parts(fitted).items()}
        is_chosen = fitted.catalogue.seen.column_sum > 0
        has_record = mixture.traits.named["popular"] > 0
        signals = {name: _centred(part, is_chosen, has_record) for name, part in parts.items()}
        return replace(mixture, signals=mixture.signals | signals, embedding=next(iter(parts.values()), None))

    def extend(self, fitted: Fitted) -> dict[str, Tensor]:
        extended = dict(fitted.tensors)
        for key, tensors in _parts(fitted).items():
            if InductiveVectors.are_in(tensors):
                extended |= nested(f"parts/{key}", with_added_bundles(tensors, fitted))
            else:
                extended[f"parts/{key}/targets"] = fitted.borrowed(tensors["targets"])
        return extended


def _default_parts(job: Job) -> list[EmbeddingModel]:
    if (job.catalogue.seen.row_sum % len(job.catalogue.targets) == 0).all():
        return []  # Every user has everything or nothing, so there is nothing to train.
    has_contents = job.target == "bundle" and schema.has_edges(job.graph, schema.BUNDLE_ITEM)
    # The blend's weights rescale each part, so one temperature serves, and pseudo items add too little.
    parts: list[EmbeddingModel] = [InductiveEBRec(temperature=0.25)] if has_contents else []
    if has_contents and schema.has_edges(job.graph, schema.USER_ITEM):
        return [*parts, EBRec(pseudo_items=0, epochs=30, patience=4)]
    return [*parts, MFBPR(loss="softmax", prior=4, epochs=20, patience=3)]


def _parts(fitted: Fitted) -> dict[str, dict[str, Tensor]]:
    """Each part's tensors, under its place and name."""
    keys = sorted({name.split("/")[0] for name in under("parts", fitted.tensors)})
    return {key: under(f"parts/{key}", fitted.tensors) for key in keys}


def _vectors(fitted: Fitted, tensors: dict[str, Tensor]) -> DotProducts:
    if InductiveVectors.are_in(tensors):
        return InductiveVectors.of(fitted.relations, tensors)
    return DotProducts(tensors["users"] * ~tensors["cold"].unsqueeze(1), tensors["targets"])


def _centred(part: DotProducts, is_chosen: Tensor, has_record: Tensor) -> DotProducts:
    """A part's scores less each user's mean, so that 0 can stand for knowing nothing."""
    targets = part.targets - part.targets[is_chosen].mean(0)
    return replace(
        part, targets=targets if isinstance(part, InductiveVectors) else targets * has_record.unsqueeze(1)
    )
