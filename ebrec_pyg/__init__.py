"""Bundle recommendation on PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `ebrec --help` does not wait for torch.
_SUBPACKAGES = ("data", "datasets", "errors", "models", "nn", "ranking", "training", "transforms")
_NAMES = {
    "data": ("IdMap", "Split", "from_frames", "random_split", "read_graph", "read_split", "read_table"),
    "errors": ("DivergenceError", "EbrecError", "InputError"),
    "models": ("MFBPR", "CrossCBR", "EBRec", "LightGCL", "LightGCN", "Popularity", "load"),
    "ranking": ("evaluate",),
    "training": ("NegativeSampler",),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = [*_HOMES, *_SUBPACKAGES]

if TYPE_CHECKING:
    from ebrec_pyg.data import *  # noqa: F403
    from ebrec_pyg.errors import *  # noqa: F403
    from ebrec_pyg.models import *  # noqa: F403
    from ebrec_pyg.ranking import *  # noqa: F403
    from ebrec_pyg.training import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
