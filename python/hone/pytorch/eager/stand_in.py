"""What runs at a site that has winners: one of them, or the original."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from ..custom_op import Operator
from ..memory import is_ordinary
from ..stopwatch import times_us
from .forms import Form
from .matching import outline_of
from .sites import Forward, Host, Site

_ROUNDS = 5
_ROUND_US = 100
_LEAST_SAVING_US = 25
"""In a model a launch's Python runs from cold caches, and takes about that much longer than in a race."""
_SLOWER = "the original is faster on tensors of this size"


@dataclass
class Replacement:
    """A place in the model that has a winner. The counts leave out calls under torch.compile."""

    place: str
    tasks: list[str]
    calls: int = 0  # that ran a winner
    fallbacks: int = 0  # that ran the original


@dataclass(frozen=True)
class Route:
    form: Form
    operator: Operator
    devices: Sequence[torch.device]

    def call(self, tensors: Sequence[Tensor]) -> Any:
        return self.form.call(self.operator.attempt, tensors) if tensors[0].device in self.devices else None


class Reasons:
    """Warns once of each reason for which winners do not run."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def tell(self, replacement: Replacement, reason: str, detail: Callable[[], str] = str) -> None:
        replacement.fallbacks += 1
        if reason not in self._told:
            self._told.add(reason)
            warnings.warn(f"hone's winner does not run at {replacement.place}: {reason}{detail()}", stacklevel=1)


class Chooser:
    """The stand-in for one site."""

    def __init__(self, routes: Sequence[Route], replacement: Replacement, reasons: Reasons) -> None:
        self.replacement = replacement
        self.was_slower = False  # in its last call
        self._routes, self._reasons = routes, reasons
        self._is_faster: dict[int, bool] = {}  # by the first tensor's size, to within a factor of 2

    def __call__(self, tensors: tuple[Tensor, ...], original: Callable[[], Any]) -> Any:
        if torch.compiler.is_compiling():
            returned = None if _obstacle(tensors) else self._by_winner(tensors)
            return original() if returned is None else returned
        size, is_captured = tensors[0].numel().bit_length(), _is_captured(tensors[0])
        self.was_slower = not (is_captured or self._is_faster.get(size, True))
        obstacle = _SLOWER if self.was_slower else _obstacle(tensors)
        returned = None if obstacle else self._by_winner(tensors)
        if returned is not None and size not in self._is_faster and not is_captured:
            self._is_faster[size] = _beats(lambda: self._by_winner(tensors), original, tensors[0].device)
            return self(tensors, original)
        if returned is not None:
            self.replacement.calls += 1
            return returned
        if obstacle:
            self._reasons.tell(self.replacement, obstacle)
        else:
            detail = functools.partial(_described, tensors, self._routes[0].operator)
            self._reasons.tell(self.replacement, "it does not take these tensors", detail)
        return original()

    def _by_winner(self, tensors: Sequence[Tensor]) -> Any:
        for route in self._routes:
            if (returned := route.call(tensors)) is not None:
                return returned
        return None


def forward_of(host: Host, choosers: Mapping[Site, Chooser], reasons: Reasons) -> Forward:
    """The original runs if the module has changed, and at once for a shape at which all its winners were slower."""
    original, rewritten = type(host.module).forward, host.rewrite(choosers)
    own = list(choosers.values())
    small_shapes: set[torch.Size] = set()

    def forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return (rewritten if host.is_as_traced(module) else original)(module, *args, **kwargs)
        first = args[0] if args else next(iter(kwargs.values()), None)
        shape = first.shape if type(first) is Tensor and not first.is_nested and not _is_captured(first) else None
        if shape in small_shapes:
            for chooser in own:
                chooser.replacement.fallbacks += 1
        elif not host.is_as_traced(module):
            for chooser in own:
                reasons.tell(chooser.replacement, "its module has changed since hone.apply")
        else:
            returned = rewritten(module, *args, **kwargs)
            if shape is not None and all(chooser.was_slower for chooser in own):
                small_shapes.add(shape)
            return returned
        return original(module, *args, **kwargs)

    return forward


def _is_captured(tensor: Tensor) -> bool:
    """A CUDA graph is replayed without the time of its launches."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def _beats(winner: Callable[[], Any], original: Callable[[], Any], device: torch.device) -> bool:
    if outline_of(winner()) != outline_of(original()):
        return False
    ours_us, theirs_us = map(min, times_us([winner, original], device, _ROUNDS, _ROUND_US))
    return ours_us + _LEAST_SAVING_US < theirs_us


def _described(tensors: Sequence[Tensor], operator: Operator) -> str:
    given = ", ".join(f"{t.dtype}{list(t.shape)} with strides {list(t.stride())} on {t.device}" for t in tensors)
    return f", {given}; it was checked for {operator.interface.inputs[0].type} {operator.interface}"


def _obstacle(tensors: Sequence[Tensor]) -> str:
    if torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors]):
        return "a gradient is needed; use torch.no_grad(), or hone.compile for training"
    # In PyTorch 2.10, `is_exporting()` holds under torch.compile too.
    if getattr(torch.compiler, "_is_exporting_flag", False) if torch.compiler.is_compiling() else _is_watched():
        return "a tracer or a transform must see each operator"
    if torch.is_autocast_enabled("cuda" if tensors[0].is_cuda else "cpu"):
        return "autocast may change the original's types; turn it off, or use hone.compile"
    return "" if all(map(is_ordinary, tensors)) else "a tensor is sparse, nested or of a subclass"


def _is_watched() -> bool:
    """Whether something follows each operator, as jvp, vmap and tracers do. They would not see a kernel's work."""
    transformed = forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()
    return transformed or torch._C._len_torch_dispatch_stack() > 0 or torch.jit.is_tracing()
