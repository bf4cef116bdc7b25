"""`model.json`, which describes a saved model and names its data files by their checksums."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from ebrec_pyg.data import schema
from ebrec_pyg.errors import InputError

FORMAT = 1
MANIFEST = "model.json"

_Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Header(BaseModel):
    """What every format has."""

    library: Literal["ebrec_pyg"]
    format: PositiveInt


class Checksums(BaseModel):
    tensors: _Checksum
    users: _Checksum
    targets: _Checksum
    history: _Checksum
    others: _Checksum | None = None


class Manifest(_Header):
    model: str
    settings: dict[str, Any]
    target: schema.Target
    seed: int
    versions: dict[str, str]
    sha256: Checksums

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        if not (folder / MANIFEST).is_file():
            cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
            raise InputError(f"{folder} is not a saved model: {cause}.")
        text = (folder / MANIFEST).read_bytes()
        try:
            if (found := _Header.model_validate_json(text).format) > FORMAT:
                raise InputError(
                    f"The model in {folder} has format {found}, not {FORMAT}: upgrade ebrec_pyg."
                )
            return cls.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join(map(str, [*first["loc"], first["msg"]]))
            raise InputError(f"{folder / MANIFEST} is damaged, or not from ebrec_pyg: {cause}.") from None

    def write(self, folder: Path) -> None:
        text = self.model_dump_json(indent=2, exclude_defaults=True)
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")

    @property
    def files(self) -> dict[str, str]:
        """The name of each part's file."""
        return {
            part: f"{part}-{checksum[:12]}.{'safetensors' if part == 'tensors' else 'parquet'}"
            for part, checksum in self.sha256
            if checksum
        }

    def verified(self, folder: Path) -> dict[str, Path]:
        """Each part's file, once all are known to be as they were written."""
        for part, name in self.files.items():
            if not (folder / name).is_file():
                raise InputError(f"The model in {folder} is damaged: {name} is missing.")
            if checksum(folder / name) != getattr(self.sha256, part):
                raise InputError(f"The model in {folder} is damaged: {name} does not match its checksum.")
        return {part: folder / name for part, name in self.files.items()}


def checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def is_data_file(name: str) -> bool:
    parts = "|".join(Checksums.model_fields)
    return bool(re.fullmatch(rf"({parts})-[0-9a-f]{{12}}\.(safetensors|parquet)", name))
