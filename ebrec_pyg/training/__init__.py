"""The one training loop, and what it draws."""

from ebrec_pyg.training.hard_negatives import HardNegatives
from ebrec_pyg.training.loop import Schedule, Trainable, train
from ebrec_pyg.training.sampling import Batch, Batches, NegativeSampler, SideTask
from ebrec_pyg.training.stages import best_lengths, train_stages

__all__ = [
    "Batch",
    "Batches",
    "HardNegatives",
    "NegativeSampler",
    "Schedule",
    "SideTask",
    "Trainable",
    "best_lengths",
    "train",
    "train_stages",
]
