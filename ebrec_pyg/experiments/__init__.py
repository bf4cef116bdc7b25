"""Work that takes many fits."""

from ebrec_pyg.experiments.tuning import Tuning, tune

__all__ = ["Tuning", "tune"]
