"""Runs PyTorch code so that its result shows how much it magnifies the rounding of its products and means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hone_worker.widening import ModeWithoutDynamo

aten = torch.ops.aten
_GOLDEN_RATIO = 0x61C88647
"""Multiples of it spread evenly over 32 bits."""
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.addmv, aten.convolution}
_BATCH_NORMS = {aten.native_batch_norm.default, aten.cudnn_batch_norm.default}


def with_moved_sums(work: Callable[[], Any]) -> Any:
    with _MovingSums():
        return work()


class _MovingSums(ModeWithoutDynamo):
    """Moves each product and each mean in f32 up or down, as another order of its terms could."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if operator.overloadpacket in _PRODUCTS and operator._overloadname == "default":
            _move(result, 2**-23, parts_equals=True)
        elif operator in (aten.mean.default, aten.mean.dim):
            _move_mean(result, args[0])
        elif operator is aten.var_mean.correction:
            _move_mean(result[1], args[0])
        elif operator is aten.native_layer_norm.default:
            _add_scaled(result[0], _shift_of_norm(*result[:3]), weight=args[2])
        elif operator is aten.native_group_norm.default or (operator in _BATCH_NORMS and args[5]):
            normalised, shift = result[0], _shift_of_norm(*result[:3])
            of_channels = shift.repeat_interleave(normalised.shape[1] // shift.shape[-1], -1)
            _add_scaled(normalised.movedim((0, 1), (-2, -1)), of_channels, weight=args[1])
        return result


def _move(sums: Tensor, share: float, parts_equals: bool) -> Tensor:
    if sums.dtype == torch.float32:
        elements = sums.as_strided([sums.numel()], [1])
        # A hash of its bits decides, so that other inputs give other moves. With its place, equal neighbours part.
        places = torch.arange(len(elements), dtype=torch.int32, device=elements.device) if parts_equals else 0
        goes_up = (places + elements.view(torch.int32)) * _GOLDEN_RATIO < 0
        elements *= torch.where(goes_up, 1 + share, 1 - share)
    return sums


def _move_mean(mean: Tensor, terms: Tensor) -> Tensor:
    """By an eighth of what the tolerance allows a sum so long, since a sample counts eightfold. Equal rows err
    alike, so their moves must not cancel in a later sum."""
    length = min(terms.numel() / max(mean.numel(), 1), 65536)
    return _move(mean, (32 + 4 * length**0.5) * 2**-24 / 8, parts_equals=False)


def _shift_of_norm(normalised: Tensor, mean: Tensor, inverse_deviation: Tensor) -> Tensor:
    """What a moved mean adds to the results. PyTorch finds a constant row's mean exactly, and a plain sum does not."""
    return (mean - _move_mean(mean.clone(), normalised)) * inverse_deviation


def _add_scaled(results: Tensor, shift: Tensor, weight: Tensor | None) -> None:
    results += shift if weight is None else shift * weight
