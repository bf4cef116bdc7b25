"""The one training loop, and what it draws."""

from ebrec_pyg.training.hard_negatives import HardNegatives
from ebrec_pyg.training.interrupts import Interrupted
from ebrec_pyg.training.loop import train
from ebrec_pyg.training.sampling import Batch, Batches, NegativeSampler, SideTask
from ebrec_pyg.training.stages import best_lengths, train_stages
from ebrec_pyg.training.trainable import Schedule, Trainable

__all__ = [
    "Batch",
    "Batches",
    "HardNegatives",
    "Interrupted",
    "NegativeSampler",
    "Schedule",
    "SideTask",
    "Trainable",
    "best_lengths",
    "train",
    "train_stages",
]
