"""Fit a mixture's weights to validation pairs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from ebrec_pyg.data import schema
from ebrec_pyg.models.job import Job
from ebrec_pyg.models.mixture import TARGET_GATES, USER_GATES, Mixture
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.training.weights import Choices, draw_candidates, fit_weights

_USERS, _PILOT_USERS, _CANDIDATES = 4096, 384, 128
_SELDOM = 0.05
# How much more evidence it takes to move each of a feature's gated weights than its own.
_STRENGTH = (1.0, *[3.0] * (USER_GATES + TARGET_GATES - 1))


class _Sample(NamedTuple):
    """Some candidates of each user in a block. Every tensor starts with `[users, candidates]`."""

    features: dict[str, Tensor]
    gates: Tensor
    offset: Tensor
    chosen: Tensor

    def choices(self, names: Iterable[str]) -> Choices:
        """With each of these features once for each gate."""
        features = torch.stack([self.features[name] for name in names], dim=2)
        return Choices((features.unsqueeze(3) * self.gates.unsqueeze(2)).flatten(2), self.offset, self.chosen)


def ungated(weight: float, device: torch.device) -> Tensor:
    return torch.tensor([weight, *[0.0] * (len(_STRENGTH) - 1)], dtype=torch.float32, device=device)


def weigh(mixture: Mixture, held_out: Adjacency, strength: float, job: Job) -> Mixture:
    """The mixture with both sets of weights moved from their priors, as far as the pairs warrant."""
    device = mixture.device
    random = torch.Generator(device).manual_seed(job.seed)
    users = held_out.row_sum.nonzero().squeeze(1)
    users = users[torch.randperm(len(users), generator=random, device=device)[:_USERS]]
    if not len(users):
        return mixture
    closed = _never_held_out(job, held_out)

    def sampled(guide: Mixture, users: Tensor) -> list[_Sample]:
        return [_sample(guide, block, held_out, closed, random) for block in users.split(guide.at_once)]

    # So few candidates stand for all only if they are drawn by nearly the right weights. A pilot finds those.
    prior = mixture.weights
    pilot = _fitted(sampled(mixture, users[:_PILOT_USERS]), prior, strength, start=prior)
    samples = sampled(replace(mixture, weights=pilot), users)
    weights = newcomer = _fitted(samples, prior, strength, start=pilot)
    if set(mixture.newcomer_weights) != set(prior):
        newcomer = _fitted(samples, mixture.newcomer_weights, strength, start=weights)
    return replace(mixture, weights=weights, newcomer_weights=newcomer)


def _fitted(
    samples: list[_Sample], prior: dict[str, Tensor], strength: float, start: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The weights of the features that `prior` names."""
    centre, first = (torch.cat([weights[name] for name in prior]) for weights in (prior, start))
    strengths = strength * centre.new_tensor(_STRENGTH * len(prior))
    weights = fit_weights([sample.choices(prior) for sample in samples], centre, strengths, first)
    return {name: row.clone() for name, row in zip(prior, weights.view(len(prior), -1), strict=True)}


def _never_held_out(job: Job, held_out: Adjacency) -> list[Adjacency]:
    """The relations whose pairs are no candidates.

    A split takes a held-out pair's impression away, so nothing that is still shown can be held out. Left
    among the candidates, those would teach that nobody takes what they were shown before. They stay only
    where the split kept such impressions, or where the times show that this lesson is true.
    """
    taken, saw = job.catalogue.seen, schema.saw(job.target)
    if not schema.has_edges(job.graph, saw) or _share_shown_earlier(job) < _SELDOM:
        return [taken]
    shown = job.relation(saw)
    return [taken] if torch.isin(held_out.pattern.keys, shown.pattern.keys).any() else [taken, shown]


def _share_shown_earlier(job: Job) -> float:
    """Of the training pairs, those shown before the moment they were taken. Without times, all may be."""
    graph, count = job.graph, len(job.ids(job.target))
    saw, took = schema.saw(job.target), schema.interacts(job.target)
    if not (schema.has_times(graph, saw) and schema.has_times(graph, took)):
        return 1
    shown, taken = (
        pd.Series(schema.times(graph, one).numpy(), schema.pair_keys(schema.edges(graph, one), count).numpy())
        for one in (saw, took)
    )
    first = shown.reindex(taken.index)
    return float((first < taken).sum() / max(first.count(), 1))


def _sample(
    mixture: Mixture, users: Tensor, held_out: Adjacency, closed: list[Adjacency], random: torch.Generator
) -> _Sample:
    signals = {name: signal(users) for name, signal in mixture.signals.items()}
    rough = mixture.combined(users, signals.values()).contiguous()
    for relation in closed:
        rough[relation.entries_of(users)] = -torch.inf
    columns, offset, chosen = draw_candidates(rough, held_out.entries_of(users), _CANDIDATES, random)

    features = {name: trait[columns] for name, trait in mixture.traits.named.items()}
    features |= {name: feature.gather(1, columns) for name, feature in signals.items()}
    user_gates = mixture.user_gates(users).unsqueeze(1).expand(-1, _CANDIDATES, -1)
    return _Sample(features, torch.cat([user_gates, mixture.traits.gates.T[columns]], dim=2), offset, chosen)
