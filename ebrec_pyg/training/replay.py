"""Run an epoch as one CUDA graph. A step is hundreds of short kernels, and bound by their launches."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replay:
    """Calls `work` once as it is, which fills its caches. The second call records it, and all others replay.

    `work` must use fixed shapes, read no value back, keep its state in tensors that it changes in place,
    and draw only from `generator`, which is on the GPU.
    """

    def __init__(self, work: Callable[[], Tensor], generator: torch.Generator) -> None:
        self._work, self._generator = work, generator
        self._result: Tensor | None = None
        self._graph: torch.cuda.CUDAGraph | None = None
        # Libraries set themselves up for each stream, and must not do so during the recording.
        self._stream = torch.cuda.Stream(generator.device)

    def __call__(self) -> Tensor:
        with torch.cuda.device(self._generator.device):
            if self._result is None:
                self._result = self._warm_up()
                return self._result
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                self._graph.register_generator_state(self._generator)
                # Other threads may go on serving from this GPU meanwhile.
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._result = self._work()
            self._graph.replay()
            return self._result

    def _warm_up(self) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._work()
        self._stream.synchronize()
        return result


def allow_recording(optimizer: torch.optim.Optimizer, *_: object) -> None:
    """A hook before each step. Fused Adam only checks this flag, and warns if it is set in vain."""
    for group in optimizer.param_groups:
        group["capturable"] = torch.cuda.is_current_stream_capturing()
