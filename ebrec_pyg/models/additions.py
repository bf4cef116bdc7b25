"""Widen a fitted model's ids and relations by bundles that are known from their contents alone."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from ebrec_pyg.data import IdMap, from_frames, schema
from ebrec_pyg.data.columns import Columns
from ebrec_pyg.data.ids import are_text, few
from ebrec_pyg.data.nodes import check_spellings
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.nn import Adjacency
from ebrec_pyg.ranking.sparse import top_products

_KIN = 10


def with_bundles(fitted: Fitted, bundle_item: pd.DataFrame, columns: Columns) -> Fitted:
    """New bundles and items come after the fitted ones. The tensors are left for the model to extend."""
    if fitted.target != "bundle" or schema.BUNDLE_ITEM not in fitted.relations:
        raise InputError("To add bundles, a model must rank bundles and be fitted with a bundle_item table.")
    graph = from_frames(bundle_item=bundle_item, columns=columns)
    given = {node_type: IdMap.of(graph, node_type).ids for node_type in ("bundle", "item")}
    if (is_known := fitted.ids["bundle"].positions(given["bundle"]) >= 0).any():
        raise InputError(
            f"The model already has the bundles {few(given['bundle'][is_known])}. "
            "Leave them out, or fit again to change their contents."
        )
    places = fitted.ids["item"].positions(given["item"])
    others = np.delete(fitted.ids["item"].ids, places[places >= 0])
    check_spellings(
        "item", {"bundle_item": given["item"][places < 0], "the model": others}, (places >= 0).sum()
    )
    ids = fitted.ids | {kind: _joined(fitted.ids[kind], new, kind) for kind, new in given.items()}
    ends = zip(given, schema.edges(graph, schema.BUNDLE_ITEM).numpy(), strict=True)
    added = torch.from_numpy(np.stack([ids[kind].positions(given[kind])[end] for kind, end in ends]))

    pairs = {edge_type: relation.pairs for edge_type, relation in fitted.relations.items()}
    pairs[schema.BUNDLE_ITEM] = torch.cat([pairs[schema.BUNDLE_ITEM], added.to(fitted.catalogue.device)], 1)
    relations = {
        edge_type: Adjacency.from_pairs(one, (len(ids[edge_type[0]]), len(ids[edge_type[2]])))
        for edge_type, one in pairs.items()
    }
    count = {"fitted_bundles": torch.tensor(fitted.count("bundle"))}
    wider = replace(fitted, ids=ids, relations=relations, tensors=fitted.tensors | count)
    if len(strange := np.setdiff1d(added[0], added[0, added[1] < len(fitted.ids["item"])])):
        warnings.warn(
            f"The model knows none of the items of the bundles {few(ids['bundle'].ids[strange])}, so no "
            f"taste leads to them. Its items are {few(fitted.ids['item'].ids)}.",
            DataWarning,
            stacklevel=3,
        )
    return replace(wider, tensors=wider.tensors | _kin(wider))


def _kin(fitted: Fitted) -> dict[str, torch.Tensor]:
    """A new bundle has no record because it is new, not because nobody wants it. Its kin lend it theirs."""
    count, contents = fitted.count("bundle"), fitted.relations[schema.BUNDLE_ITEM]
    rarity = fitted.column_sum(schema.BUNDLE_ITEM).clamp(min=1) ** -0.25
    rows = contents.rescaled(contents.row_sum.clamp(min=1).rsqrt(), rarity).to_scipy()
    likeness = top_products(rows[count:], rows[:count].T.tocsr(), _KIN).tocoo()
    pairs = torch.from_numpy(np.stack([likeness.row, likeness.col])).long()
    kin = Adjacency.from_pairs(pairs, likeness.shape, torch.from_numpy(likeness.data) ** 2).row_mean
    return {"kin": kin.pairs.to(fitted.catalogue.device), "kinship": kin.weight.to(fitted.catalogue.device)}


def _joined(known: IdMap, ids: np.ndarray, node_type: str) -> IdMap:
    """New ids take the kind of the known ones, since files spell every id as text."""
    new = ids[known.positions(ids) < 0].tolist()
    if are_text(known.ids):
        return IdMap([*known.ids, *map(str, new)])
    if odd := [one for one in new if not re.fullmatch(r"0|-?[1-9][0-9]*", str(one))]:
        raise InputError(
            f"The model's {node_type} ids are integers, and these are not: {few(np.array(odd))}."
        )
    return IdMap([*known.ids.tolist(), *map(int, new)])
