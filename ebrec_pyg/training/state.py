"""All that a training carries from one epoch to the next."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ebrec_pyg.training.checkpoint import Rows
from ebrec_pyg.training.trainable import Schedule, Trainable

_STATISTICS = ("running_mean", "running_var")


class Average:
    """An exponential average of the weights over steps. With a decay of 0 it is the weights themselves."""

    def __init__(self, network: Trainable, decay: float) -> None:
        self._live = {name: weight.detach() for name, weight in network.named_parameters()}
        self.weights = _copies(self._live) if decay else self._live
        self.decay = decay
        # On the device, so that a replayed epoch counts too.
        self.steps = next(network.parameters()).new_zeros((), dtype=torch.float64)

    def update(self) -> None:
        if self.decay:
            self.steps += 1
            rate = (1 - self.decay) / (1 - self.decay**self.steps)  # The random start gets no share.
            for name, weight in self.weights.items():
                weight.lerp_(self._live[name], rate.to(weight.dtype))


class State:
    """`best` holds the weights of the best whole epoch, or before any, those that the network came with."""

    def __init__(self, network: Trainable, schedule: Schedule) -> None:
        self.network = network
        self.optimizer = torch.optim.Adam(
            network.parameters(), schedule.lr, weight_decay=schedule.weight_decay, fused=True
        )
        self.average = Average(network, schedule.averaging)
        # A norm layer's statistics belong to the epoch as much as its weights do.
        statistics = {name: one for name, one in network.named_buffers() if name.endswith(_STATISTICS)}
        self._validated = self.average.weights | statistics
        self.best = _copies(self._validated)
        self.history: Rows = []

    def keep_as_best(self) -> None:
        for name, weight in self._validated.items():
            self.best[name].copy_(weight)

    def tensors(self) -> dict[str, Tensor]:
        moments = {
            f"adam/{place}/{name}": tensor
            for place, entries in self.optimizer.state_dict()["state"].items()
            for name, tensor in entries.items()
        }
        return self._own_tensors() | moments | {"random": self.network.random.get_state()}

    def fits(self, tensors: dict[str, Tensor]) -> bool:
        """Whether these `tensors` came from a network with the same parameters and buffers."""
        theirs = {
            name: one.shape for name, one in tensors.items() if not name.startswith(("adam/", "random"))
        }
        return theirs == {name: one.shape for name, one in self._own_tensors().items()}

    def restore(self, tensors: dict[str, Tensor], history: Rows) -> None:
        """Undoes `tensors`."""
        with torch.no_grad():
            for name, tensor in self._own_tensors().items():
                tensor.copy_(tensors[name])
        adam = self.optimizer.state_dict()
        for key, tensor in tensors.items():
            if key.startswith("adam/"):
                _, place, name = key.split("/")
                adam["state"].setdefault(int(place), {})[name] = tensor.clone()
        self.optimizer.load_state_dict(adam)
        self.network.random.set_state(tensors["random"].clone())
        self.history = history

    def _own_tensors(self) -> dict[str, Tensor]:
        groups: dict[str, Mapping[str, Tensor]] = {
            "live": dict(self.network.named_parameters()),
            "buffer": dict(self.network.named_buffers()),
            "average": self.average.weights if self.average.decay else {},
            "best": self.best,
        }
        named = {f"{group}/{name}": one for group, tensors in groups.items() for name, one in tensors.items()}
        return named | {"steps": self.average.steps}


def _copies(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: weight.clone() for name, weight in weights.items()}
