"""Explanations, similar targets and vectors, as frames in raw ids."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ebrec_pyg.data import IdMap
from ebrec_pyg.data.ids import as_array, few
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.scorers import Reason
from ebrec_pyg.ranking import top_k


def position(fitted: Fitted, node_type: str, wanted: Any) -> int:
    positions = fitted.ids[node_type].positions(as_array(wanted))
    if len(positions) != 1:
        raise InputError(f"Expected one {node_type}, got {len(positions)}.")
    if positions[0] < 0:
        raise InputError(f"Unknown {node_type}: {few(as_array(wanted))}. The model was fitted without it.")
    return int(positions[0])


def reasons_frame(fitted: Fitted, user: int, target: int, reasons: list[Reason]) -> pd.DataFrame:
    rows = [
        (reason.name, reason.node_type, via, value)
        for reason in reasons
        for via, value in zip(_carriers(fitted, reason), reason.values.tolist(), strict=True)
        if value
    ]
    # As objects, or pandas would turn integer ids into floats wherever a row has none.
    frame = pd.DataFrame(rows, columns=["reason", "via_type", "via", "contribution"], dtype=object)
    frame = frame.astype({"reason": str, "contribution": float})
    pair = {"user": user, fitted.target: target}
    ids = {node_type: fitted.ids[node_type].ids[[node] * len(frame)] for node_type, node in pair.items()}
    frame = pd.DataFrame(ids | dict(frame.items()))
    return frame.sort_values("contribution", ascending=False, kind="stable", ignore_index=True)


def similar_frame(
    fitted: Fitted, target: int, similarities: Tensor, k: int, ruled_out: Tensor
) -> pd.DataFrame:
    # Exactly 0 means that nothing connects the two.
    scores = similarities.masked_fill(similarities == 0, -torch.inf).index_fill_(
        0, ruled_out.to(similarities.device), -torch.inf
    )
    scores[target] = -torch.inf
    values, columns = (part[0].cpu().numpy() for part in top_k(scores.unsqueeze(0), k))
    found = columns >= 0
    ids = fitted.ids[fitted.target].ids[columns[found]]
    return pd.DataFrame({fitted.target: ids, "score": values[found], "rank": np.arange(1, len(ids) + 1)})


def vectors_frame(node_type: str, ids: IdMap, vectors: Tensor) -> pd.DataFrame:
    return pd.DataFrame({node_type: ids.ids, "vector": list(vectors.cpu().numpy().copy())})


def _carriers(fitted: Fitted, reason: Reason) -> list[Any]:
    if reason.node_type is None or reason.nodes is None:
        return [None]
    return fitted.ids[reason.node_type].ids[reason.nodes.cpu().numpy()].tolist()
