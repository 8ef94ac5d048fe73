"""Runs an export on PyTorch's tensors, at the sizes for which it was checked."""

import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import BadInput
from ..export import Export
from ..interface import Interface, Shape, Sizes, read_interface
from .cubin import CubinKernel
from .memory import Spec, allocator, dense_and_aligned, dtype_of
from .native import Launch, NativeKernel
from .script import ScriptKernel
from .variants import Scope, Variant, fixed_numbers, read_variant, with_scalars

LIBRARY = torch.library.Library("hone", "FRAGMENT")
"""`torch.ops.hone`."""
_REMEMBERED_SHAPES = 1024


@dataclass(frozen=True)
class _Plan:
    """All that a call needs which follows from its inputs' shapes, types and device."""

    launch: Launch
    alignment: int
    outputs: list[tuple[str, Callable[[], Tensor]]]
    gpu: int | None


def _kernel_of(export: Export, interface: Interface) -> ScriptKernel | CubinKernel | NativeKernel:
    if export.manifest["language"] == "py":
        return ScriptKernel(export, interface)
    has_steps = all(variant["steps"] for variant in export.description["variants"])
    return CubinKernel(export, interface) if has_steps else NativeKernel(export)


class Launcher:
    def __init__(self, export: Export, named_axes: Sequence[str] | None = None) -> None:
        """A call gives the `named_axes` beside its tensors. By default they are those that no shape shows."""
        manifest = export.manifest
        if manifest["language"] == "cl":
            raise BadInput(f"the winner of {manifest['task']} is an OpenCL kernel, which PyTorch cannot call")
        self.interface = read_interface(export.description)
        self.backend: str = manifest["device"]["backend"]
        self.named_axes = self.interface.axes_hidden_from_inputs() if named_axes is None else named_axes
        self.dtypes = [dtype_of(argument.type) for argument in self.interface.inputs]
        self._variants = list(map(read_variant, export.description["variants"]))
        self._fixed_numbers = fixed_numbers(self.interface, self.backend)
        self._names = [argument.name for argument in self.interface.inputs]
        self._changed = [place for place, argument in enumerate(self.interface.inputs) if argument.role == "inout"]
        self._kernel = _kernel_of(export, self.interface)
        self._plan = functools.lru_cache(_REMEMBERED_SHAPES)(self._make_plan)

    def run(self, inputs: Sequence[Tensor], axes: tuple[int, ...] = ()) -> list[Tensor] | None:
        """The outputs, or None if it does not take the inputs."""
        plan = self._plan_for(inputs, axes)
        return self._follow(plan, inputs) if plan else None

    def for_calls_like(
        self, inputs: Sequence[Tensor], axes: tuple[int, ...]
    ) -> Callable[[Sequence[Tensor]], list[Tensor]] | None:
        """A quicker `run`, for a caller that vouches for the shapes, the types and the device."""
        plan = self._plan_for(inputs, axes)
        return functools.partial(self._follow, plan) if plan else None

    def takes_types(self, inputs: Sequence[Tensor] | Sequence[Spec]) -> bool:
        return [tensor.dtype for tensor in inputs] == self.dtypes and all(
            [tensor.device == inputs[0].device and tensor.device.type == self.backend for tensor in inputs]
        )

    def sizes_for(self, shapes: Sequence[Shape], axes: Sizes) -> Sizes | None:
        """Every axis, or None if no kernel takes these shapes."""
        sizes = self.interface.sizes_for(shapes, axes)
        is_taken = sizes is not None and (self._variant_at(sizes) is not None or self.interface.writes_nothing(sizes))
        return sizes if is_taken else None

    def named(self, axes: Sequence[int]) -> Sizes:
        return dict(zip(self.named_axes, axes, strict=True))

    def _plan_for(self, inputs: Sequence[Tensor], axes: tuple[int, ...]) -> _Plan | None:
        return self._plan(tuple([(tensor.shape, tensor.dtype, tensor.device) for tensor in inputs]), axes)

    def _follow(self, plan: _Plan, inputs: Sequence[Tensor]) -> list[Tensor]:
        if plan.gpu is not None and plan.gpu != torch._C._cuda_getDevice():
            with torch.cuda.device(plan.gpu):
                return self._follow(plan, inputs)
        tensors = {name: dense_and_aligned(t, plan.alignment) for name, t in zip(self._names, inputs, strict=True)}
        for name, make in plan.outputs:
            tensors[name] = make()
        plan.launch(tensors)
        for place in self._changed:
            if tensors[self._names[place]] is not inputs[place]:
                inputs[place].copy_(tensors[self._names[place]])
            torch.autograd.graph.increment_version(inputs[place])
        return [tensors[output[0]] for output in plan.outputs]

    def _make_plan(self, kinds: Sequence[tuple[Shape, torch.dtype, torch.device]], axes: Sequence[int]) -> _Plan | None:
        specs = [Spec(*kind) for kind in kinds]
        sizes = self.sizes_for([spec.shape for spec in specs], self.named(axes)) if self.takes_types(specs) else None
        if sizes is None:
            return None
        device = specs[0].device
        gpu = device.index if device.type == "cuda" else None
        outputs = [
            (out.name, allocator(out.shape_at(sizes), dtype_of(out.type), device, out.zeroed))
            for out in self.interface.outputs
        ]
        if self.interface.writes_nothing(sizes):
            return _Plan(lambda _: None, 1, outputs, gpu)
        chosen = self._variant_at(sizes, exact=True)
        if chosen is None:
            return None
        with torch.cuda.device(gpu) if gpu is not None else nullcontext():
            return _Plan(self._kernel.launch_for(*chosen, device), chosen[0].alignment, outputs, gpu)

    def _variant_at(self, sizes: Sizes, exact: bool = False) -> tuple[Variant, Scope] | None:
        numbers = with_scalars(self.interface, {**self._fixed_numbers, **sizes}, exact)
        for variant in self._variants:
            scope = variant.scope_at(numbers)
            if scope is not None:
                return variant, scope
        return None
