"""Bundle recommendation on PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `ebrec --help` does not wait for torch.
_NAMES = {
    "data": (
        "IdMap Split from_frames leave_last_out random_split time_split "
        "read_contentwise read_graph read_kuairand read_log read_mind read_split read_table"
    ),
    "datasets": "",
    "errors": "DivergenceError EbrecError InputError",
    "experiments": "audit compare draw_explanation explanation_graph tune",
    "models": (
        "BGCN Blend BundleNet CrossCBR DAM EBRec InductiveEBRec LightGCL LightGCN MFBPR MIDGN MultiCBR "
        "OverlapLookup P3alpha PathRanker Popularity RP3beta Range SGL UltraGCN load"
    ),
    "nn": "",
    "ranking": "evaluate",
    "training": "NegativeSampler",
    "transforms": "",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__all__ = [*_HOMES, *_NAMES]

if TYPE_CHECKING:
    from ebrec_pyg.data import *  # noqa: F403
    from ebrec_pyg.errors import *  # noqa: F403
    from ebrec_pyg.experiments import *  # noqa: F403
    from ebrec_pyg.models import *  # noqa: F403
    from ebrec_pyg.ranking import *  # noqa: F403
    from ebrec_pyg.training import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
