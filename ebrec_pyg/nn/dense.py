"""The dense steps that most of a training step's time goes to."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

_ROW_STEP = 64
_CPU_BLOCK, _GPU_BLOCK = 3 * 2**20, 2**27


def unit(x: Tensor, plus: Tensor | None = None, length: float = 1) -> Tensor:
    """Each row scaled to `length`, and added to `plus` in the same pass. Zero rows stay zero."""
    return _Unit.apply(x, plus, length)


def rows_at(table: Tensor, positions: Tensor) -> Tensor:
    """`table[positions]`, with a far cheaper backward pass."""
    return table.index_select(0, positions.flatten()).unflatten(0, positions.shape)


def block_rows(columns: int, device: torch.device) -> int:
    """How many rows of a wide matrix to work on at once: on a CPU, about what stays in the cache."""
    entries = _CPU_BLOCK if device.type == "cpu" else _GPU_BLOCK
    return max(1, entries // columns // _ROW_STEP) * _ROW_STEP


def dot_products(block: Tensor, table: Tensor, bias: Tensor | None = None) -> Tensor:
    """`block @ table.T + bias`, for a block of rows against a whole table.

    On a CPU a 1x1 convolution is the same product through oneDNN, which picks its kernel by instruction
    set. The BLAS behind `@` goes by vendor, and takes twice as long on AMD's processors. oneDNN compiles
    and keeps a kernel for every shape that it meets, so it is given only whole blocks.
    """
    if not _suits_onednn(block):
        return F.linear(block, table, bias)
    return _convolve(block, table, bias)


def score_block(block: Tensor, table: Tensor) -> Tensor:
    """`dot_products`, laid out by column: the table is not repacked, and maxima along rows vectorise."""
    return (_convolve(table, block) if _suits_onednn(block) else table @ block.T).T


def transposed_product(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`, for two blocks with the same rows."""
    if not _suits_onednn(left):
        return left.T @ right
    return _pointwise(right[None, :, :, None], left.T.contiguous())[0, :, :, 0]


def _suits_onednn(block: Tensor) -> bool:
    return block.is_cpu and block.dtype == torch.float32 and len(block) > 0 and len(block) % _ROW_STEP == 0


def _convolve(pixels: Tensor, filters: Tensor, bias: Tensor | None = None) -> Tensor:
    image = pixels.contiguous().view(1, len(pixels), 1, -1).permute(0, 3, 1, 2)
    return _pointwise(image, filters, bias).permute(0, 2, 3, 1).reshape(len(pixels), -1)


def _pointwise(image: Tensor, filters: Tensor, bias: Tensor | None = None) -> Tensor:
    # Dilation does nothing to a 1x1 kernel, but without it torch goes back to the BLAS on a single thread.
    return F.conv2d(image, filters[:, :, None, None], bias, dilation=2)


class _Unit(torch.autograd.Function):
    """Autograd's own backward pass for this goes over the table three times as often."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, plus: Tensor | None, length: float) -> Tensor:
        norm = torch.linalg.vector_norm(x, dim=1, keepdim=True)
        inverse = torch.where(norm > 1e-12, 1 / norm, 0)
        scale = length * inverse
        ctx.save_for_backward(x, inverse, scale)
        return x * scale if plus is None else torch.addcmul(plus, x, scale)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        x, inverse, scale = ctx.saved_tensors
        buffer = grad * x
        along = buffer.sum(1, keepdim=True) * inverse.square()
        grad_x = torch.addcmul(grad, x, along, value=-1, out=buffer).mul_(scale)
        return grad_x, grad if ctx.needs_input_grad[1] else None, None
