"""Experimenting on a module without disturbing it."""

import collections
import copy
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ...errors import BadInput


def require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        advice = "; pass the model itself, or use hone.compile" if callable(model) else ""
        raise BadInput(f"the model must be a torch.nn.Module, not {type(model).__name__}{advice}")


class _DetachedCopies(TorchFunctionMode):
    """PyTorch refuses to copy a tensor that has a history of gradients."""

    def __torch_function__(self, func: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def copy_of_values(values: Any, shared: Any = None) -> Any:
    with _DetachedCopies():
        return copy.deepcopy(values, shared)


def copy_sharing_weights(model: nn.Module) -> nn.Module:
    """It has buffers and attributes of its own, but for those that cannot be copied, such as a lock."""
    shared = {id(weight): weight for weight in model.parameters()}
    structure = {id(one): one for one in (*model.modules(), *model.parameters(), *model.buffers())}
    for value in (value for module in model.modules() for value in vars(module).values() if value is not None):
        try:
            copy_of_values(value, collections.ChainMap({}, structure))
        except Exception:
            shared[id(value)] = value
    twin: nn.Module = copy_of_values(model, shared)
    return twin


def members_of(module: nn.Module) -> dict[str, Any]:
    """Its attributes, parameters and buffers."""
    return {**vars(module), **module._parameters, **module._buffers}


def has_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks)
