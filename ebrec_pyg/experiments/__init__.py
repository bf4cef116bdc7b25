"""Work that takes many fits."""

from ebrec_pyg.experiments.auditing import Audit, audit
from ebrec_pyg.experiments.comparing import compare
from ebrec_pyg.experiments.comparison import Comparison
from ebrec_pyg.experiments.explanations import draw_explanation, explanation_graph
from ebrec_pyg.experiments.tuning import Tuning, tune

__all__ = [
    "Audit",
    "Comparison",
    "Tuning",
    "audit",
    "compare",
    "draw_explanation",
    "explanation_graph",
    "tune",
]
