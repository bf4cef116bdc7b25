"""The one training loop, and what it draws."""

from ebrec_pyg.training.loop import Schedule, Trainable, train
from ebrec_pyg.training.sampling import Batch, Batches, NegativeSampler

__all__ = ["Batch", "Batches", "NegativeSampler", "Schedule", "Trainable", "train"]
