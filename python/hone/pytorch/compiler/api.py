"""`hone.compile`, and the functions that take its result."""

import functools
import weakref
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import nn

from ...engine import PathLike
from ...errors import BadInput
from . import bundle
from .backend import DEFAULT_BUDGET_S, Backend, backend
from .report import Report

_backends: weakref.WeakKeyDictionary[Callable[..., Any], Backend] = weakref.WeakKeyDictionary()


def compile(
    model: Callable[..., Any] | None = None,
    *,
    budget: float = DEFAULT_BUDGET_S,
    quiet: bool = False,
    cuda_graphs: bool = True,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    **flags: Any,
) -> Any:
    """As `torch.compile`, whose flags it takes. The first call tunes, and starts no search after `budget` seconds."""
    own_options: dict[str, Any] = {"budget": budget, "quiet": quiet, "cuda_graphs": cuda_graphs}
    if model is None:
        return functools.partial(compile, mode=mode, options=options, **own_options, **flags)
    if not callable(model):
        raise BadInput(f"hone.compile takes a module or a function, not {type(model).__name__}")
    if isinstance(budget, bool) or not isinstance(budget, int | float) or not budget >= 0:
        raise BadInput(f"the budget is a number of seconds, not {budget!r}")
    settings = {**torch._inductor.list_mode_options(mode or "default"), **(options or {}), **own_options}
    with_hone = functools.partial(torch.compile, backend=(own := Backend()), options=settings, **flags)
    compiled = with_hone(model)
    if isinstance(model, nn.Module) and hasattr(model, "generate"):
        vars(compiled)["generate"] = _generate_with(model, with_hone(model.forward))
    _backends[compiled] = own
    return compiled


def report(compiled: Callable[..., Any]) -> Report:
    """The regions of all graphs that have been compiled for it so far."""
    own = _backends.get(compiled, backend).report
    return Report(list(own.regions), list(own.calls))


def save(compiled: Callable[..., Any], file: PathLike) -> None:
    """Writes its decisions and its built kernels as one file, for `hone.load` on another machine."""
    keys = {region.key for region in report(compiled) if region.key}
    if not keys:
        raise BadInput("nothing has been tuned for it; call what hone.compile returned first")
    bundle.write(file, sorted(keys))


def _generate_with(model: nn.Module, forward: Callable[..., Any]) -> Callable[..., Any]:
    """Hugging Face's `generate` calls the model itself, and would pass the compiled one by."""

    @functools.wraps(model.generate)
    def generate(*args: Any, **kwargs: Any) -> Any:
        with mock.patch.object(model, "forward", forward):
            return model.generate(*args, **kwargs)

    return generate
