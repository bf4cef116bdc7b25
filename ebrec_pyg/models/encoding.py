"""A fitted model's tensors, ids and history as safetensors and Parquet files."""

from collections import Counter
from pathlib import Path

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.ids import are_text
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.manifest import Manifest
from ebrec_pyg.nn import Adjacency


def encode(fitted: Fitted, folder: Path) -> None:
    """Write a file for each part, under the part's name."""
    for part, node_type in _id_parts(fitted.target).items():
        if node_type in fitted.ids:
            _write_ids(fitted.ids[node_type], folder / part)
    fitted.history.to_parquet(folder / "history", index=False)
    names = _relation_names(fitted.target)
    pairs = {
        names[edge_type]: torch.stack([relation.pattern.row, relation.pattern.column])
        for edge_type, relation in fitted.relations.items()
    }
    _write_tensors(fitted.tensors | pairs, folder / "tensors")


def decode(manifest: Manifest, files: dict[str, Path], device: torch.device) -> Fitted:
    target, tensors = manifest.target, _read_tensors(files["tensors"], device)
    ids = {kind: _read_ids(files[part]) for part, kind in _id_parts(target).items() if part in files}
    relations = {
        edge_type: Adjacency.from_pairs(tensors.pop(name), (len(ids[edge_type[0]]), len(ids[edge_type[2]])))
        for edge_type, name in _relation_names(target).items()
        if name in tensors
    }
    history = pd.read_parquet(files["history"])
    return Fitted(target, ids, relations, tensors, history, manifest.seed, manifest.versions)


def _id_parts(target: str) -> dict[str, str]:
    return {"users": "user", "targets": target, "others": schema.other_than(target)}


def _relation_names(target: str) -> dict[schema.EdgeType, str]:
    names = {edge_type: "-".join(edge_type) for edge_type in schema.RELATIONS}
    return names | {schema.interacts(target): "seen"}


def _write_tensors(tensors: dict[str, Tensor], file: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    # safetensors refuses tensors that share their memory.
    holders = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    for name, tensor in tensors.items():
        if holders[tensor.untyped_storage().data_ptr()] > 1:
            tensors[name] = tensor.clone()
    file.touch()
    usual = file.stat().st_mode
    try:
        safetensors.torch.save_file(tensors, file)
    except safetensors.SafetensorError as error:
        raise OSError(f"Cannot write the model's tensors: {error}") from None
    file.chmod(usual)  # safetensors makes it private, and another account may serve the model.


def _read_tensors(file: Path, device: torch.device) -> dict[str, Tensor]:
    """Copies, so that the file can go. Mapping it anew for each keeps one tensor's pages at a time."""

    def read(name: str) -> Tensor:
        with safetensors.safe_open(file, "pt") as mapped:
            return mapped.get_tensor(name).to(device, copy=True)

    with safetensors.safe_open(file, "pt") as mapped:
        return {name: read(name) for name in mapped.keys()}  # noqa: SIM118


def _write_ids(ids: IdMap, file: Path) -> None:
    """Parquet has no integer type beyond 64 bits, so such ids are saved as their digits."""
    are_huge = ids.ids.dtype == object and not are_text(ids.ids)
    pd.DataFrame({"digits": ids.ids.astype(str)} if are_huge else {"id": ids.ids}).to_parquet(
        file, index=False
    )


def _read_ids(file: Path) -> IdMap:
    frame = pd.read_parquet(file)
    return IdMap(frame["id"] if "id" in frame else map(int, frame["digits"]))
