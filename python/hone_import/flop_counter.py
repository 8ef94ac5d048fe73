"""Counts the operations in PyTorch's matrix products, convolutions, attention and recurrent layers."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.flop_counter import FlopCounterMode

from hone_import.flops import Counts

ATTENTION_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
RECURRENCES = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
CONVOLUTIONS = [getattr(torch, f"{kind}{rank}d") for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)]


def count_flops(work: Callable[[], Any]) -> tuple[Any, Counts]:
    """What `work` returns, and the counts."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter, CountOthers() as others:
        returned = work()
    return returned, counts_in(counter) | others.flops


def counts_in(counter: FlopCounterMode) -> Counts:
    """For each layer and operator, without what the layers inside it did. Each is mostly one product of sizes."""
    totals = counter.get_flop_counts()
    own: dict[str, Counter[str]] = {}
    for layer in sorted(totals, key=lambda name: (name == "Global", -name.count("."))):
        counts = Counter({str(operator): count for operator, count in totals[layer].items()})
        for inner in own:
            if layer == "Global" or inner.startswith(layer + "."):
                counts.subtract(own[inner])
        own[layer] = counts
    return {f"{layer} {operator}": count for layer in own for operator, count in own[layer].items() if count}


class CountOthers(TorchFunctionMode):
    """Counts what PyTorch does not count well.

    It has nothing for attention on a CPU, and elsewhere includes the half that a causal mask skips. On the meta device
    it takes each step of an LSTM and its like in Python, so those are answered at once.
    """

    def __init__(self) -> None:
        super().__init__()
        self.flops: Counts = {}

    def __torch_function__(
        self, func: Callable[..., Any], kinds: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.nn.functional.scaled_dot_product_attention:
            given = {**dict(zip(ATTENTION_PARAMETERS, args, strict=False)), **(kwargs or {})}
            query, key, value = given["query"], given["key"], given["value"]
            pairs = query.shape[:-1].numel() * key.shape[-2] * (1 if given.get("is_causal") else 2)
            self.flops[f"attention {len(self.flops)}"] = pairs * (query.shape[-1] + value.shape[-1])
            with _disable_current_modes():
                return func(*args, **kwargs or {})
        match args:
            case (torch.Tensor(is_meta=True) as sequence, state, [*weights], bool(), _, _, _, both_ways, _) if (
                func in RECURRENCES
            ):
                states = state if isinstance(state, tuple | list) else [state]
                steps = sequence.shape[:-1]
                for matrix in (weight for weight in weights if weight.dim() == 2):
                    self.flops[f"recurrence {len(self.flops)}"] = 2 * steps.numel() * matrix.numel()
                return sequence.new_empty(*steps, states[0].shape[-1] * (1 + both_ways)), *map(torch.empty_like, states)
        return func(*args, **kwargs or {})


class ListFilters(TorchFunctionMode):
    """Adds the size of each convolution's window to a list."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes

    def __torch_function__(
        self, func: Callable[..., Any], kinds: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in CONVOLUTIONS:
            self.sizes += (args[1] if len(args) > 1 else (kwargs or {})["weight"]).shape[2:]
        return func(*args, **kwargs or {})
