"""Save a model so that its folder holds a whole one at every moment, and load it with checks.

Data files are named after their checksums and `model.json` lists them. Replacing that one file therefore
switches from a whole old model to a whole new one.
"""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

import ebrec_pyg
from ebrec_pyg.data.files import check_parents, publish
from ebrec_pyg.data.scratch import names_in, scratch_for
from ebrec_pyg.errors import InputError
from ebrec_pyg.models import encoding
from ebrec_pyg.models.fitted import Fitted
from ebrec_pyg.models.manifest import FORMAT, MANIFEST, Checksums, Manifest, checksum, is_data_file
from ebrec_pyg.models.settings import from_description
from ebrec_pyg.ranking import Ranker

_installed = cache(version)  # Each lookup parses a long file, and every fit asks.


def versions() -> dict[str, str]:
    return {
        "ebrec_pyg": ebrec_pyg.__version__,
        **{name: _installed(name) for name in ("torch", "torch_geometric")},
    }


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would overwrite something other than a model, or the start of one."""
    check_parents(folder)
    if folder.is_file() or not all(map(is_data_file, names_in(folder))):
        try:
            Manifest.read(folder)
        except InputError as error:
            raise InputError(f"Not overwriting {folder}. {error}") from None


def write(folder: Path, description: dict[str, Any], fitted: Fitted) -> None:
    folder = folder.resolve()
    check_destination(folder)
    if not folder.exists():
        with scratch_for(folder) as draft:
            if not folder.exists():  # Another save may have made it while this one waited.
                _draft(draft, description, fitted)
                publish(draft, folder)
                return
    # Within the folder, since it may be a mount point, or the only place that can be written to.
    with scratch_for(folder / MANIFEST) as draft:
        _remove_unlisted(folder)
        try:
            for name in [*_draft(draft, description, fitted), MANIFEST]:
                publish(draft / name, folder / name)
        finally:
            _remove_unlisted(folder)


def read(folder: Path, device: torch.device) -> Any:
    """The model, ready to answer."""
    folder = folder.resolve()
    while True:
        edition = _edition(folder)
        try:
            return _read(folder, device)
        except (InputError, OSError):
            if _edition(folder) == edition:  # Otherwise a save took the files away, and has left new ones.
                raise


def _draft(folder: Path, description: dict[str, Any], fitted: Fitted) -> list[str]:
    """Fill an empty folder. Gives the names of the data files."""
    encoding.encode(fitted, folder)
    manifest = Manifest(
        library="ebrec_pyg",
        format=FORMAT,
        **description,
        target=fitted.target,
        seed=fitted.seed,
        versions=fitted.versions,
        sha256=Checksums(**{file.name: checksum(file) for file in folder.iterdir()}),
    )
    for part, name in manifest.files.items():
        (folder / part).rename(folder / name)
    manifest.write(folder)
    return list(manifest.files.values())


def _remove_unlisted(folder: Path) -> None:
    """The data files of earlier models, and of saves that were cut short."""
    listed = Manifest.read(folder).files.values() if (folder / MANIFEST).exists() else ()
    for name in filter(is_data_file, names_in(folder).difference(listed)):
        (folder / name).unlink()


def _edition(folder: Path) -> tuple[int, int] | None:
    """Changes with every save, even one of the same model."""
    status = (folder / MANIFEST).stat() if (folder / MANIFEST).exists() else None
    return None if status is None else (status.st_ino, status.st_ctime_ns)


def _read(folder: Path, device: torch.device) -> Any:
    manifest = Manifest.read(folder)
    try:
        model = from_description({"model": manifest.model, "settings": manifest.settings})
    except InputError as error:
        raise InputError(
            f"Cannot build the model in {folder}, saved by ebrec_pyg {manifest.versions.get('ebrec_pyg')}. "
            f"{error} A model of your own must be imported first, and a newer one needs an upgrade."
        ) from None
    files = manifest.verified(folder)
    try:
        _try_out(model._adopt(encoding.decode(manifest, files, device)).ranker)
    except torch.OutOfMemoryError:
        raise
    except (LookupError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The files in {folder} do not make a working {manifest.model}: {cause}") from error
    return model


def _try_out(ranker: Ranker) -> None:
    """Only a scorer knows which tensors it needs. Better that it fails now than at the first request."""
    catalogue = ranker.catalogue
    users, targets = catalogue.seen.shape
    scores = ranker.score(torch.tensor([users - 1], device=catalogue.device))
    if scores.shape != (1, targets) or scores.isnan().any():
        raise ValueError(f"its scores are not a number for each of {targets} {catalogue.target}s")
    if ranker.cold is not None and ranker.cold.shape != (users,):
        raise ValueError(f"'cold' is not a mask of {users} users")
