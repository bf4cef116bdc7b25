"""Torch's random layers, drawing from a given generator instead of the caller's global state."""

import torch
from torch import Tensor


def linear(inputs: int, outputs: int, generator: torch.Generator, bias: bool = True) -> torch.nn.Linear:
    """A layer on the generator's device, with Xavier weights and a bias of zero."""
    layer = torch.nn.utils.skip_init(torch.nn.Linear, inputs, outputs, bias, device=generator.device)
    torch.nn.init.xavier_uniform_(layer.weight, generator=generator)
    if bias:
        torch.nn.init.zeros_(layer.bias)
    return layer


def dropout(x: Tensor, share: float, generator: torch.Generator) -> Tensor:
    """Inverted dropout, with `share` rounded down to 256ths.

    One 64-bit draw decides eight entries. On a CPU that is six times faster than `bernoulli_`.
    """
    dropped = int(share * 256)
    if not dropped:
        return x
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    draws = words.random_(-(2**63), None, generator=generator).view(torch.uint8)[: x.numel()]
    return x * draws.ge_(dropped).view(x.shape).to(x.dtype).mul_(256 / (256 - dropped))
