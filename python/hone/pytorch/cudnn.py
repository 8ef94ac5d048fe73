"""Whether a function has work for cuDNN, which rounds f32 to TF32 under PyTorch's defaults."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _Watch(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen = False

    def __torch_function__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        self.seen = self.seen or getattr(func, "__name__", "").startswith(("conv", "lstm", "gru", "rnn_"))
        return func(*args, **(kwargs or {}))


def uses_cudnn(function: Callable[..., Any], values: Sequence[Any]) -> bool:
    with torch.no_grad(), _Watch() as watch:
        function(*values)
    return watch.seen
