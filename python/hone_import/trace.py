"""Runs a KernelBench problem at some sizes, mostly on the meta device, and records the shape of all that it touches."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import nn

from hone_import.flop_counter import count_flops
from hone_import.sizes import Point
from hone_import.survey import Origin, Slot, Trace
from hone_worker.module_kernel import outputs_in
from hone_worker.problem import OnDevice, Problem, tensors_of


class WatchDraws(OnDevice):
    """Learns which tensors come straight from `rand`, `randn` or `randint`."""

    CONVERSIONS = frozenset({"to", "cuda", "contiguous", "float", "double", "half", "bfloat16", "long", "int", "bool"})

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._bounds: dict[int, tuple[torch.Tensor, int | None]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], kinds: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = super().__torch_function__(func, kinds, args, kwargs)
        if func is torch.rand or func is torch.randn:
            self._bounds[id(result)] = (result, None)
        elif func is torch.randint:
            ends = [*(value for value in args if type(value) is int), *map((kwargs or {}).get, ("low", "high"))]
            *low, high = (end for end in ends if end is not None)
            if not any(low):
                self._bounds[id(result)] = (result, high)
        elif func is torch.Tensor.mul and self._is_scaled_draw(*args):
            self._bounds[id(result)] = (result, None)
        elif getattr(func, "__name__", "") in self.CONVERSIONS and self.origin_of(args[0])[0] != "computed":
            bound = self._bounds[id(args[0])][1]
            if result.is_floating_point() or (bound is not None and (bound == 2 or result.dtype != torch.bool)):
                self._bounds[id(result)] = (result, bound)
        return result

    def _is_scaled_draw(self, *factors: object) -> bool:
        """A random scale gives random numbers no structure."""
        tensors = [factor for factor in factors if isinstance(factor, torch.Tensor)]
        are_random = all(self.origin_of(tensor)[0] == "random" for tensor in tensors)
        return are_random and len(tensors) == len(factors) and any(tensor.dim() == 0 for tensor in tensors)

    def origin_of(self, tensor: torch.Tensor) -> tuple[Origin, tuple[int, ...]]:
        if id(tensor) not in self._bounds or tensor._version > 0:
            return "computed", ()
        bound = self._bounds[id(tensor)][1]
        return ("random", ()) if bound is None else ("index", (bound,))


def trace(problem: Problem, sizes: Point, device: str) -> Trace:
    """Raises whatever the problem's code does."""
    numbers: dict[Slot, tuple[int, ...]] = {}
    with torch.no_grad(), WatchDraws(device) as draws:
        problem.resize(sizes)
        model = problem.build(problem.module.Model)
        inputs = problem.module.get_inputs()
        for place, value in enumerate(inputs):
            if isinstance(value, torch.Tensor):
                origin, bound = draws.origin_of(value)
                numbers[Slot("input", place, value.dtype, value.dim(), origin)] = (*value.shape, *bound)
            elif type(value) is int:
                numbers[Slot("input", place, int)] = (value,)
            else:
                numbers[
                    Slot("input", place, type(value), constant=value if isinstance(value, float | bool) else None)
                ] = ()
        for path, tensor in tensors_of(model).items():
            kind: Literal["parameter", "buffer"] = "parameter" if isinstance(tensor, nn.Parameter) else "buffer"
            numbers[Slot(kind, path, tensor.dtype, tensor.dim())] = tuple(tensor.shape)
        model.requires_grad_(False)
        returned, flops = count_flops(lambda: model(*inputs))
    for place, output in enumerate(outputs_in(returned)):
        if isinstance(output, torch.Tensor):
            numbers[Slot("output", place, output.dtype, output.dim())] = tuple(output.shape)
        else:
            numbers[Slot("output", place, type(output))] = ()
    return Trace(numbers, flops)
