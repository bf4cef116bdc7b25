"""A folder with one safetensors file for each training of a fit.

A resumed fit runs from its beginning, and each training goes on from its file, or is restored if it had
finished. A file's metadata holds, as JSON, the format number, what the fit was and the history so far.
"""

import hashlib
import json
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ebrec_pyg.data.files import atomic, check_parents
from ebrec_pyg.errors import InputError

FORMAT = 1
_FILES = "training-*.safetensors"
# Training goes on for this many times as long as a write took, before the next one.
_WORK_PER_WRITE = 10

Rows: TypeAlias = list[dict[str, float]]


class Checkpoint:
    """Opening one refuses a folder that belongs to anything else, and writes nothing.

    Args:
        folder: New, empty, or the checkpoint of the same fit.
        fit: JSON data that tells this fit from any other, under names fit for a message.
    """

    def __init__(self, folder: Path, fit: dict[str, Any]) -> None:
        self.folder, self._fit = folder, json.loads(json.dumps(fit))
        self._names: Counter[str] = Counter()
        self._next_write = 0.0
        check_parents(folder)
        files = sorted(folder.glob(_FILES))
        if not files and (folder.is_file() or any(folder.glob("[!.]*"))):
            raise InputError(f"{folder} is not a checkpoint. Give a new or empty folder.")
        for file in files:
            self._check(file)

    def file_for(self, name: Any) -> Path:
        """The file of the next training that has this JSON data for a name."""
        text = json.dumps(json.loads(json.dumps(name), parse_int=float))  # A setting of 1 is one of 1.0.
        self._names[text] += 1
        digest = hashlib.sha256(f"{text} {self._names[text]}".encode()).hexdigest()
        return self.folder / _FILES.replace("*", digest[:16])

    def read(self, file: Path) -> tuple[dict[str, Tensor], Rows]:
        with self._opened(file) as saved:
            tensors = {name: saved.get_tensor(name) for name in saved.keys()}  # noqa: SIM118
            record = saved.metadata()["ebrec_pyg"]
            if saved.metadata()["crc32"] != _checksum(tensors, record):
                raise ValueError("it does not match its checksum")
            return tensors, json.loads(record)["history"]

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_write

    def write(self, file: Path, tensors: dict[str, Tensor], history: Rows) -> None:
        """Replace the file in one step."""
        started = time.monotonic()
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        record = json.dumps({"format": FORMAT, "fit": self._fit, "history": history})
        try:
            with atomic(file) as draft:
                save_file(tensors, draft, {"ebrec_pyg": record, "crc32": _checksum(tensors, record)})
        except SafetensorError as error:
            raise OSError(f"Could not write the checkpoint in {self.folder}: {error}") from None
        self._next_write = started + (1 + _WORK_PER_WRITE) * (time.monotonic() - started)

    def _check(self, file: Path) -> None:
        with self._opened(file) as saved:
            record = json.loads(saved.metadata()["ebrec_pyg"])
            if record["format"] != FORMAT:
                raise InputError(f"{file} has format {record['format']}, not {FORMAT}: upgrade ebrec_pyg.")
            changed = [name for name, value in self._fit.items() if record["fit"].get(name) != value]
        if changed:
            raise InputError(
                f"The checkpoint in {self.folder} is of another fit: it differs in {', '.join(changed)}. "
                "Repeat that fit to resume it, or give a new folder."
            )

    @contextmanager
    def _opened(self, file: Path) -> Iterator[Any]:
        try:
            with safe_open(file, "pt") as saved:
                yield saved
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The checkpoint {file} is damaged: {error}. Delete it to repeat that part of the training."
            ) from None


def _checksum(tensors: dict[str, Tensor], record: str) -> str:
    checksum = zlib.crc32(record.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)
