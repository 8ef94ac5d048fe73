"""Inputs for one run of a loaded kernel, and whether its results are about the expected ones.

This is no verdict. It finds an export that was built wrongly, or a task whose formula is not its reference.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOST_COMPARED = 1 << 24


def random_like(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Fills each one's memory, without PyTorch's own random numbers. Whole numbers are 0, which is a valid index."""
    filled = list(tensors)
    generator = torch.Generator(filled[0].device).manual_seed(0)
    for tensor in filled:
        memory = tensor.new_empty(0).set_(tensor.untyped_storage())
        values = torch.randn(memory.shape, generator=generator, device=memory.device)
        memory.copy_(values if tensor.is_floating_point() else (values > 0) & (tensor.dtype == torch.bool))
    return filled


def is_near(got: Tensor, expected: Tensor, roundoff: float) -> bool:
    """In the mean, since a rounding may move a few elements across a step."""
    step = 1 + 2 * (got.numel() // _MOST_COMPARED)
    got, expected = (tensor.flatten()[::step].double() for tensor in (got, expected))
    finite = got.isfinite() & expected.isfinite()
    if (got.isfinite() != expected.isfinite()).double().mean() > 0.01:
        return False
    return bool((got - expected)[finite].abs().sum() <= max(8 * roundoff, 1e-4) * expected[finite].abs().sum())
