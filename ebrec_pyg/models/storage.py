"""A fitted model as a folder of JSON, safetensors and Parquet.

Data files are named after their checksums and `model.json` lists them. Replacing that one file therefore
switches from a whole old model to a whole new one.
"""

import hashlib
import io
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
import safetensors.torch
import torch
from pydantic import BaseModel, Field, ValidationError

import ebrec_pyg
from ebrec_pyg.data import IdMap, schema
from ebrec_pyg.data.files import check_parents, draft_of, is_vacant, publish
from ebrec_pyg.data.ids import are_text
from ebrec_pyg.errors import InputError
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.nn import Adjacency

FORMAT = 1
MANIFEST = "model.json"

_Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_installed = cache(version)  # Each lookup parses a long file, and every fit asks.


class _Header(BaseModel):
    library: Literal["ebrec_pyg"]
    format: int


class _Files(BaseModel):
    tensors: _Checksum
    users: _Checksum
    targets: _Checksum
    history: _Checksum
    others: _Checksum | None = None


class _Manifest(_Header):
    model: str
    settings: dict[str, Any]
    target: schema.Target
    seed: int
    versions: dict[str, str]
    sha256: _Files


def versions() -> dict[str, str]:
    return {
        "ebrec_pyg": ebrec_pyg.__version__,
        **{name: _installed(name) for name in ("torch", "torch_geometric")},
    }


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would overwrite something other than a model."""
    check_parents(folder)
    if not is_vacant(folder):
        try:
            _read_manifest(folder)
        except InputError as error:
            raise InputError(f"Not overwriting {folder}. {error}") from None


def write(folder: Path, description: dict[str, Any], fitted: Fitted) -> None:
    folder = folder.resolve()
    check_destination(folder)
    contents = _encode(fitted)
    manifest = _Manifest(
        library="ebrec_pyg",
        format=FORMAT,
        **description,
        target=fitted.target,
        seed=fitted.seed,
        versions=fitted.versions,
        sha256=_Files(**{part: hashlib.sha256(content).hexdigest() for part, content in contents.items()}),
    )
    names, is_new = _file_names(manifest), is_vacant(folder)
    with draft_of(folder if is_new else folder / "draft") as draft:
        draft.mkdir()
        for part, content in contents.items():
            (draft / names[part]).write_bytes(content)
        (draft / MANIFEST).write_text(
            manifest.model_dump_json(indent=2, exclude_defaults=True) + "\n", encoding="utf-8"
        )
        if is_new:
            publish(draft, folder)
            return
        outdated = set(_file_names(_read_manifest(folder)).values()).difference(names.values())
        for name in [*names.values(), MANIFEST]:
            publish(draft / name, folder / name)
        for name in outdated:
            (folder / name).unlink(missing_ok=True)


def read(folder: Path, device: torch.device) -> tuple[dict[str, Any], Fitted]:
    manifest, contents = _read_manifest(folder), {}
    for part, name in _file_names(manifest).items():
        if not (folder / name).is_file():
            raise InputError(f"The model in {folder} is damaged: {name} is missing.")
        contents[part] = (folder / name).read_bytes()
        if hashlib.sha256(contents[part]).hexdigest() != getattr(manifest.sha256, part):
            raise InputError(f"The model in {folder} is damaged: {name} does not match its checksum.")
    tensors = {
        name: tensor.to(device) for name, tensor in safetensors.torch.load(contents["tensors"]).items()
    }
    ids = {
        node_type: _decode_ids(contents[part])
        for part, node_type in _id_parts(manifest.target).items()
        if part in contents
    }
    relations = {
        edge_type: Adjacency.from_pairs(tensors.pop(name), (len(ids[edge_type[0]]), len(ids[edge_type[2]])))
        for edge_type, name in _relation_names(manifest.target).items()
        if name in tensors
    }
    history = pd.read_parquet(io.BytesIO(contents["history"]))
    fitted = Fitted(manifest.target, ids, relations, tensors, history, manifest.seed, manifest.versions)
    return {"model": manifest.model, "settings": manifest.settings}, fitted


def _read_manifest(folder: Path) -> _Manifest:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a saved model: {cause}.")
    text = (folder / MANIFEST).read_bytes()
    try:
        found = _Header.model_validate_json(text).format
        if found != FORMAT:
            raise InputError(f"The model in {folder} has format {found}, not {FORMAT}: upgrade ebrec_pyg.")
        return _Manifest.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(map(str, [*first["loc"], first["msg"]]))
        raise InputError(f"{folder / MANIFEST} is damaged, or not from ebrec_pyg: {cause}.") from None


def _file_names(manifest: _Manifest) -> dict[str, str]:
    return {
        part: f"{part}-{checksum[:12]}.{'safetensors' if part == 'tensors' else 'parquet'}"
        for part, checksum in manifest.sha256
        if checksum
    }


def _id_parts(target: str) -> dict[str, str]:
    return {"users": "user", "targets": target, "others": schema.other_than(target)}


def _relation_names(target: str) -> dict[schema.EdgeType, str]:
    return {edge_type: "-".join(edge_type) for edge_type in schema.RELATIONS} | {
        schema.interacts(target): "seen"
    }


def _encode(fitted: Fitted) -> dict[str, bytes]:
    names = _relation_names(fitted.target)
    pairs = {names[edge_type]: relation.pairs.int() for edge_type, relation in fitted.relations.items()}
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in (fitted.tensors | pairs).items()}
    ids = {
        part: _encode_ids(fitted.ids[node_type])
        for part, node_type in _id_parts(fitted.target).items()
        if node_type in fitted.ids
    }
    return {
        "tensors": safetensors.torch.save(tensors),
        **ids,
        "history": fitted.history.to_parquet(index=False),
    }


def _encode_ids(ids: IdMap) -> bytes:
    """Parquet has no integer type beyond 64 bits, so such ids are saved as their digits."""
    if ids.ids.dtype == object and not are_text(ids.ids):
        return pd.DataFrame({"digits": ids.ids.astype(str)}).to_parquet(index=False)
    return pd.DataFrame({"id": ids.ids}).to_parquet(index=False)


def _decode_ids(content: bytes) -> IdMap:
    frame = pd.read_parquet(io.BytesIO(content))
    return IdMap(frame["id"] if "id" in frame else map(int, frame["digits"]))
