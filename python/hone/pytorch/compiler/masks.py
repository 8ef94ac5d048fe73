"""Drops the masks of attention that hide nothing, and turns causal ones into the flag.

Under a compiler, Hugging Face's models build a dense mask where in eager mode they set `is_causal`. With a mask,
PyTorch's kernels skip no keys, and some cannot run at all.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


class _NotConstantError(Exception):
    pass


class _OnlyConstants(TorchDispatchMode):
    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        is_undefined = "empty" in operator.__name__ or torch.Tag.nondeterministic_seeded in operator.tags
        if is_undefined or operator.namespace not in ("aten", "prims", "prim"):
            raise _NotConstantError
        return operator(*args, **(kwargs or {}))


def simplify_masks(module: fx.GraphModule) -> None:
    """Changes Dynamo's graph, where a mask follows from fixed sizes alone."""
    forms: dict[tuple[fx.Node, int, int], bool | None] = {}
    for node in module.graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
        given: dict[str, Any] = dict(zip(_PARAMETERS, node.args, strict=False)) | dict(node.kwargs)
        mask = given.get("attn_mask")
        lengths = [given[name].meta["example_value"].shape[-2] for name in ("query", "key")]
        if not isinstance(mask, fx.Node) or given.get("is_causal") or not all(isinstance(n, int) for n in lengths):
            continue
        key = (mask, lengths[0], lengths[1])
        if key not in forms:
            forms[key] = _causality_of(*key)
        if forms[key] is not None:
            node.args, node.kwargs = (), given | {"attn_mask": None, "is_causal": forms[key]}
    module.recompile()


def _causality_of(mask: fx.Node, queries: int, keys: int) -> bool | None:
    """True if it is the causal mask, False if it hides nothing, and otherwise None."""
    try:
        with _disable_current_modes():
            with _OnlyConstants():
                seen = _constant(mask, {})
            if seen.dtype != torch.bool or seen.numel() == 0:
                return None
            causal = seen.new_ones(queries, keys).tril()
            return False if seen.all() else True if (seen == causal).all() else None
    except _NotConstantError:
        return None


def _constant(node: fx.Node, known: dict[fx.Node, Any]) -> Any:
    if node not in known:
        example = node.meta.get("example_value")
        is_changed = isinstance(example, Tensor) and (example.is_inference() or example._version > 0)
        is_vmap = "functorch" in (getattr(node.target, "__module__", None) or "")
        if node.op not in ("call_function", "call_method") or is_changed or is_vmap:
            raise _NotConstantError
        args, kwargs = fx.map_arg((node.args, node.kwargs), lambda operand: _constant(operand, known))
        function = getattr(type(args[0]), node.target) if isinstance(node.target, str) else node.target
        known[node] = function(*args, **kwargs)
    return known[node]
