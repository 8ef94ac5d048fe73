"""Tensors as a kernel was checked on them: contiguous, and aligned."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hone_import.draft import TYPES

from ..interface import Shape

FULL_ALIGNMENT = 256


@dataclass(frozen=True)
class Spec:
    """A tensor without its values."""

    shape: Shape
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: Tensor) -> "Spec":
        return Spec(tuple(tensor.shape), tensor.dtype, tensor.device)

    def on_meta(self) -> Tensor:
        return torch.empty(self.shape, dtype=self.dtype, device="meta")


def dtype_of(type_name: str) -> torch.dtype:
    return getattr(torch, TYPES[type_name])


def allocate(shape: Shape, dtype: torch.dtype, device: torch.device, alignment: int = FULL_ALIGNMENT) -> Tensor:
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if tensor.data_ptr() % alignment == 0:
        return tensor
    size = math.prod(shape) * dtype.itemsize
    room = torch.empty(size + alignment, dtype=torch.uint8, device=device).untyped_storage()
    start = -room.data_ptr() % alignment
    # A slice of the storage, not of a tensor: torch.compile counts on an output's offset being zero.
    return tensor.set_(room[start : start + size], 0, shape)


def allocator(shape: Shape, dtype: torch.dtype, device: torch.device, is_zeroed: bool = False) -> Callable[[], Tensor]:
    """For many calls. A GPU must be the current one: there it allocates as Inductor does, in a third of the time."""
    make: Callable[[], Tensor] = functools.partial(allocate, shape, dtype, device)
    if device.type == "cuda":
        strides = torch.empty(shape, device="meta").stride()
        make = functools.partial(torch._C._dynamo.guards._empty_strided_cuda, tuple(shape), strides, dtype)
    return (lambda: make().zero_()) if is_zeroed else make


def is_ordinary(tensor: Tensor) -> bool:
    """Whether its memory simply holds its elements, unlike a sparse, nested, quantised or sharded tensor's."""
    return type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided and not tensor.is_nested


def is_permuted(tensor: Tensor) -> bool:
    """Whether its dimensions lie in another order in memory. PyTorch's results for it may then do so too."""
    if tensor.is_contiguous():
        return False
    strides = [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1 and stride > 0]
    return any([strides[place - 1] < strides[place] for place in range(1, len(strides))])


def dense_and_aligned(tensor: Tensor, alignment: int) -> Tensor:
    """The tensor itself, or else a copy."""
    if tensor.is_contiguous() and tensor.data_ptr() % alignment == 0:
        return tensor
    return allocate(tuple(tensor.shape), tensor.dtype, tensor.device, alignment).copy_(tensor)


def outputs_of(returned: object) -> list[Any]:
    # The torch.compile of PyTorch 2.4 cannot follow a union here.
    return list(returned) if isinstance(returned, (tuple, list)) else [returned]  # noqa: UP038
