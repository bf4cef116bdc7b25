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
from ebrec_pyg.errors import DataWarning, InputError
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.nn import Adjacency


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
    if (fitted.ids["item"].positions(given["item"]) < 0).all():
        warnings.warn(
            f"The model knows none of the items {few(given['item'])}, so no taste leads to these bundles. "
            f"Its own are {few(fitted.ids['item'].ids)}.",
            DataWarning,
            stacklevel=3,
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
    return replace(fitted, ids=ids, relations=relations, tensors=fitted.tensors | count)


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
