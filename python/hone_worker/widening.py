"""Runs PyTorch code that was written for narrow types in f64, so that its results can serve as the truth."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def in_f64(work: Callable[[], Any]) -> Any:
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening():
            return work()
    finally:
        torch.set_default_dtype(default)


class ModeWithoutDynamo(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operator imports all of Dynamo. A reference that compiles never runs in such a mode."""
        return False


class _Widening(ModeWithoutDynamo):
    """Widens what each operator reads and makes. A cast to a type below f32 is meant to round, and still does."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        parameters = operator._schema.arguments
        aliased = {parameter.name for parameter in parameters if parameter.alias_info is not None}

        def given(name: str, value: Any) -> Any:
            if name in aliased:
                return value
            if isinstance(value, torch.dtype):
                return value if _rounds(operator, value) else _wide_type(value)
            return tree_map_only(torch.Tensor, _widened, value)

        result = operator(
            *(given(parameter.name, value) for parameter, value in zip(parameters, args, strict=False)),
            **{name: given(name, value) for name, value in (kwargs or {}).items()},
        )
        return result if aliased else tree_map_only(torch.Tensor, _widened, result)


def _rounds(operator: Any, dtype: torch.dtype) -> bool:
    return operator is torch.ops.aten._to_copy.default and dtype.is_floating_point and dtype.itemsize < 4


def _wide_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype.is_floating_point else torch.complex128 if dtype.is_complex else dtype


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(_wide_type(tensor.dtype))
