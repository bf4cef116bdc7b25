"""Public data sets by name, and generated ones of any size."""

from ebrec_pyg.datasets.generated import impression_log, stand_in, synthetic
from ebrec_pyg.datasets.public import fetch, load, locate

__all__ = ["fetch", "impression_log", "load", "locate", "stand_in", "synthetic"]
