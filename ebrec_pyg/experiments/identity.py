"""Tell whether a stored run is the very run that is asked for."""

import hashlib
import inspect
import json
import pickle
import uuid
from pathlib import Path
from typing import Any

import ebrec_pyg
from ebrec_pyg.models.settings import Settings

_PACKAGE = Path(ebrec_pyg.__file__).parent


def key_of(*facts: Any) -> str:
    """A name that changes with any of the facts: JSON data, models and other objects."""
    return hashlib.sha256(json.dumps(plain(facts), sort_keys=True).encode()).hexdigest()[:24]


def plain(value: Any) -> Any:
    """As JSON data. What the library's version cannot vouch for is pinned by checksums."""
    if isinstance(value, float) and value.is_integer():
        return int(value)  # Checking turns a default of 10 into 10.0.
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [plain(one) for one in value]
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {name: plain(one) for name, one in value.items()}
    if isinstance(value, Settings):
        return {"model": type(value).__name__, "settings": plain(dict(value))} | _own_code(value)
    attributes = getattr(value, "__dict__", {}).items()
    shown = {name: plain(one) for name, one in attributes if isinstance(one, str | int | float | None)}
    return {"model": type(value).__name__, "settings": shown, "state": _state(value)} | _own_code(value)


def _state(value: Any) -> str:
    """The bytes are only hashed, never stored or loaded."""
    try:
        return _checksum(pickle.dumps(value))
    except (pickle.PicklingError, TypeError, AttributeError):
        return _unrepeatable()


def _own_code(value: Any) -> dict[str, str]:
    """A checksum of the files outside this library that define a function, or an object's classes."""
    definitions = [value] if inspect.isfunction(value) or inspect.isclass(value) else type(value).__mro__
    try:
        files = [Path(inspect.getfile(one)) for one in definitions if _is_own(one)]
        own = [file.read_bytes() for file in files if not file.is_relative_to(_PACKAGE)]
    except (OSError, TypeError):  # Typed at a prompt or in a notebook.
        return {"code": _unrepeatable()}
    return {"code": _checksum(b"".join(own))} if own else {}


def _is_own(definition: Any) -> bool:
    return definition.__module__.partition(".")[0] not in ("builtins", "abc", "pydantic")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _unrepeatable() -> str:
    """What cannot be pinned down is never taken for something seen before."""
    return f"unknown-{uuid.uuid4().hex}"
