"""Runs PyTorch code so that its result shows how much it magnifies the rounding of its products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.addmv, aten.convolution}


def with_moved_products(work: Callable[[], Any]) -> Any:
    with _MovingProducts():
        return work()


class _MovingProducts(TorchDispatchMode):
    """Moves the elements of each product in f32 up and down by an ulp or two, as another order of its terms could."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operator imports all of Dynamo."""
        return False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if (
            operator.overloadpacket in _PRODUCTS
            and operator._overloadname == "default"
            and result.dtype == torch.float32
        ):
            elements = result.as_strided([result.numel()], [1])
            elements[0::2] *= 1 + 2**-23
            elements[1::2] *= 1 - 2**-23
        return result
