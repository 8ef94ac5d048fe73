"""Inputs for one run of a loaded kernel, and whether its results are about the expected ones.

This is no verdict. It finds an export that was built wrongly, or a task whose formula is not its reference.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOST_COMPARED = 1 << 24


def random_like(tensors: Iterable[Tensor], index_count: int = 1, has_unit_dot_products: bool = False) -> list[Tensor]:
    """Fills each one's memory, without PyTorch's own random numbers. Whole numbers are below `index_count`.

    With unit dot products of their rows, a softmax or an activation behind a product does not saturate.
    """
    filled = list(tensors)
    generator = torch.Generator(filled[0].device).manual_seed(0)
    for tensor in filled:
        memory = tensor.new_empty(0).set_(tensor.untyped_storage())
        if tensor.is_floating_point():
            spread = tensor.shape[-1] ** -0.25 if has_unit_dot_products else 1
            memory.copy_(torch.randn(memory.shape, generator=generator, device=memory.device).mul_(spread))
        else:
            count = 2 if tensor.dtype == torch.bool else index_count
            memory.copy_(torch.randint(count, memory.shape, generator=generator, device=memory.device))
    return filled


def is_near(got: Tensor, expected: Tensor, roundoff: float) -> bool:
    """In the mean, since a rounding may move a few elements across a step."""
    step = 1 + 2 * (got.numel() // _MOST_COMPARED)
    got, expected = (tensor.flatten()[::step].double() for tensor in (got, expected))
    finite = got.isfinite() & expected.isfinite()
    if (got.isfinite() != expected.isfinite()).double().mean() > 0.01:
        return False
    return bool((got - expected)[finite].abs().sum() <= max(8 * roundoff, 1e-4) * expected[finite].abs().sum())
