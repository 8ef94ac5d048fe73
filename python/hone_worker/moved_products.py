"""Runs PyTorch code so that its result shows how much it magnifies the rounding of its products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from hone_worker.widening import ModeWithoutDynamo

aten = torch.ops.aten
_GOLDEN_RATIO = 0x61C88647
"""Multiples of it spread evenly over 32 bits."""
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.addmv, aten.convolution}


def with_moved_products(work: Callable[[], Any]) -> Any:
    with _MovingProducts():
        return work()


class _MovingProducts(ModeWithoutDynamo):
    """Moves the elements of each product in f32 up and down by an ulp or two, as another order of its terms could."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if (
            operator.overloadpacket in _PRODUCTS
            and operator._overloadname == "default"
            and result.dtype == torch.float32
        ):
            elements = result.as_strided([result.numel()], [1])
            # A hash of its place and bits decides, so that equal neighbours part, and other inputs give other moves.
            places = torch.arange(len(elements), dtype=torch.int32, device=elements.device)
            goes_up = (places + elements.view(torch.int32)) * _GOLDEN_RATIO < 0
            elements *= torch.where(goes_up, 1 + 2**-23, 1 - 2**-23)
        return result
