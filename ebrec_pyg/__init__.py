"""Bundle recommendation on PyTorch Geometric."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

__all__ = [
    "BGCN",
    "DAM",
    "MFBPR",
    "MIDGN",
    "SGL",
    "Blend",
    "BundleNet",
    "CrossCBR",
    "DataWarning",
    "DivergenceError",
    "EBRec",
    "EbrecError",
    "IdMap",
    "InductiveEBRec",
    "InputError",
    "LightGCL",
    "LightGCN",
    "MultiCBR",
    "NegativeSampler",
    "OverlapLookup",
    "P3alpha",
    "PathRanker",
    "Popularity",
    "RP3beta",
    "Range",
    "Split",
    "UltraGCN",
    "audit",
    "compare",
    "data",
    "datasets",
    "draw_explanation",
    "errors",
    "evaluate",
    "experiments",
    "explanation_graph",
    "from_frames",
    "leave_last_out",
    "load",
    "models",
    "nn",
    "random_split",
    "ranking",
    "read_contentwise",
    "read_graph",
    "read_kuairand",
    "read_log",
    "read_mind",
    "read_split",
    "read_table",
    "time_split",
    "training",
    "transforms",
    "tune",
]

if TYPE_CHECKING:
    from ebrec_pyg import data, datasets, errors, experiments, models, nn, ranking, training, transforms
    from ebrec_pyg.data import (
        IdMap,
        Split,
        from_frames,
        leave_last_out,
        random_split,
        read_contentwise,
        read_graph,
        read_kuairand,
        read_log,
        read_mind,
        read_split,
        read_table,
        time_split,
    )
    from ebrec_pyg.errors import DataWarning, DivergenceError, EbrecError, InputError
    from ebrec_pyg.experiments import audit, compare, draw_explanation, explanation_graph, tune
    from ebrec_pyg.models import (
        BGCN,
        DAM,
        MFBPR,
        MIDGN,
        SGL,
        Blend,
        BundleNet,
        CrossCBR,
        EBRec,
        InductiveEBRec,
        LightGCL,
        LightGCN,
        MultiCBR,
        OverlapLookup,
        P3alpha,
        PathRanker,
        Popularity,
        Range,
        RP3beta,
        UltraGCN,
        load,
    )
    from ebrec_pyg.ranking import evaluate
    from ebrec_pyg.training import NegativeSampler
else:
    # Names load on first use, so that `ebrec --help` does not wait for torch.
    # A type checker that saw this function would accept any misspelt name.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        lowest_first = "errors", "data", "ranking", "training", "models", "experiments"
        homes = (import_module(f"{__name__}.{home}") for home in lowest_first)
        return next(getattr(home, name) for home in homes if hasattr(home, name))


def __dir__() -> list[str]:
    return sorted(__all__)
