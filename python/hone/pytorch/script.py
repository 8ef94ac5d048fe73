"""An exported `.py` kernel, imported into this process and called as the judge's worker calls it."""

import re
import sys
from collections.abc import MutableMapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from hone_worker.kernel import Kernel
from hone_worker.modules import provide_modules
from hone_worker.passing import pair_outputs
from hone_worker.signature import Argument, Signature, Step

from ..engine import Json
from ..errors import BadInput, MachineFault
from ..export import Export
from ..expression import read_expression
from ..interface import Interface, read_argument
from .memory import allocate, dtype_of
from .native import Launch
from .variants import Scope, Variant


class ScriptKernel:
    def __init__(self, export: Export, interface: Interface) -> None:
        self._interface = interface
        for plan in export.description["variants"]:
            if re.search(r"^class ModelNew\b", plan["source"], re.MULTILINE) and "def run(" not in plan["source"]:
                name = Path(plan["file"]).name
                raise BadInput(f"{name} defines a whole module; import its ModelNew, and give that your weights")
        self._kernels: dict[tuple[Path, str], Kernel] = {}

    def launch_for(self, variant: Variant, scope: Scope, device: torch.device) -> Launch:
        plan, file = variant.record, Path(variant.record["file"])
        defines = {name: scope[name] for name in variant.defines}
        if (key := (file, str(defines))) not in self._kernels:
            self._kernels[key] = Kernel(file.name, _import(plan, defines, len(self._kernels)))
        kernel = self._kernels[key]

        arguments = [
            Argument(a.name, "in", a.type, None, bool(scope[a.name]) if a.type == "bool" else scope[a.name])
            if a.role == "scalar"
            else Argument(a.name, a.role, a.type, a.shape_at(scope))
            for a in (*self._interface.arguments, *map(read_argument, plan["scratch"]))
        ]
        scratch = [argument for argument in arguments if argument.role == "scratch"]
        sizes = {axis.name: scope[axis.name] for axis in self._interface.axes}
        steps = tuple(_step_at(step, scope) for step in plan["steps"])
        signature = Signature(tuple(arguments), sizes, device.type, device.index or 0, file.parent, steps)

        def launch(tensors: MutableMapping[str, Tensor]) -> None:
            values: dict[str, Any] = {a.name: allocate(a.shape or (), dtype_of(a.dtype), device) for a in scratch}
            if device.type == "cuda":
                values["stream"] = torch.cuda.current_stream(device).cuda_stream
            work, owed = kernel.plan(signature, {**values, **tensors})
            with torch.no_grad():
                returned = [(output, value.detach()) for output, value in pair_outputs(work(), signature.outputs, owed)]
            for output, value in returned:
                if output.role == "out" and value.shape == output.shape and _is_ours(value):
                    tensors[output.name] = value
                else:
                    tensors[output.name].copy_(value)

        def launch_on_arrays(tensors: MutableMapping[str, Tensor]) -> None:
            values = {a.name: allocate(a.shape or (), dtype_of(a.dtype), device) for a in scratch}
            work, owed = kernel.plan(signature, {name: t.detach().numpy() for name, t in {**values, **tensors}.items()})
            for output, value in pair_outputs(work(), signature.outputs, owed):
                tensors[output.name].numpy()[...] = value

        return launch if device.type == "cuda" or plan["uses_pytorch"] else launch_on_arrays


def _step_at(step: Json, scope: Scope) -> Step:
    def value_of(operand: str | Json) -> Any:
        return operand if isinstance(operand, str) else read_expression(operand).evaluate(scope)

    return Step(step["kind"], step["function"], step["operands"] and list(map(value_of, step["operands"])))


def _import(plan: Json, defines: Scope, number: int) -> ModuleType:
    """Once for each value of the `define` lines, which the plan's source looks up in `hone_defines`."""
    module = ModuleType(f"hone_winner_{Path(plan['file']).parent.name}_{number}")
    vars(module).update(hone_defines=defines, __file__=plan["file"])
    sys.modules[module.__name__] = module
    provide_modules(module, plan["modules"], lambda name: Path(plan["file"]).with_name(f"{name}.py"))
    try:
        exec(plan["macros"], vars(module))
        exec(compile(plan["source"], plan["file"], "exec"), vars(module))
    except Exception as error:
        raise MachineFault(f"cannot import the winner {plan['file']} in this process: {error!r}") from error
    return module


def _is_ours(tensor: Tensor) -> bool:
    """Whether it can be handed on: a kernel may return an input, or a buffer that it will use again."""
    if not hasattr(torch._C, "_storage_Use_Count"):  # Older builds for the CPU cannot tell.
        return False
    storage = tensor.untyped_storage()
    holders = torch._C._storage_Use_Count(storage._cdata)
    return tensor.is_contiguous() and tensor.storage_offset() == 0 and holders == len((tensor, storage))
