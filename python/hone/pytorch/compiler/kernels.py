"""A region's winner as a custom operator, and that operator in the region's place."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._guards import detect_fake_mode
from torch._inductor import ir, lowering
from torch._inductor.pattern_matcher import fwd_only
from torch._inductor.select_algorithm import extern_kernels
from torch._inductor.virtualized import V
from torch.utils._pytree import tree_map_only

from ...export import Export
from .. import custom_op
from ..launcher import LIBRARY, Launcher
from ..tracing import run_of
from .program import Program
from .regions import Region
from .substitute import Substitute

aten = torch.ops.aten
_REMEMBERED_SIZES = 1024


def operator_of(program: Program, export: Export) -> Callable[..., Any]:
    """It takes the program's inputs and sizes. At sizes that were not checked, it runs the program itself."""
    if program.substitute:
        return functools.partial(_substituted, program, program.substitute, custom_op.operator_of(export))
    name, count = f"hone_region_{program.key}", len(program.inputs)
    launcher, reference = Launcher(export, list(program.sizes)), run_of(program.source)
    launches: dict[tuple[int, ...], Callable[[Sequence[Tensor]], list[Tensor]] | None] = {}

    def run(*values: Any) -> list[Tensor]:
        inputs, sizes = values[:count], (values[0].get_device(), *values[count:])
        launch = launches.get(sizes)
        if launch is None:
            if len(launches) == _REMEMBERED_SIZES:
                launches.clear()
            launch = launches[sizes] = launcher.for_calls_like(inputs, values[count:])
        if launch is None:
            return [output.clone(memory_format=torch.contiguous_format) for output in reference(*values)]
        return launch(inputs)

    is_new = not hasattr(extern_kernels, name)
    setattr(extern_kernels, name, run)
    if is_new:
        _define(name, program)
    return getattr(torch.ops.hone, name).default


def _substituted(program: Program, substitute: Substitute, kernel: Callable[..., Any], *inputs: Tensor) -> list[Tensor]:
    """Inductor compiles the copies around the task's operator, so they count in the race."""
    given = [x.permute(one.inverse_order) if one.order else x for x, one in zip(inputs, program.inputs, strict=True)]
    results = zip(substitute.call(kernel, *given), program.outputs, strict=True)
    return [y.permute(one.order).contiguous() if one.order else y.view(1) for y, one in results]


def _define(name: str, program: Program) -> None:
    """Inductor's code calls the function itself, since PyTorch's dispatcher takes longer than a launch."""

    def run_fake(*values: Any) -> list[Tensor]:
        sizes = dict(zip(program.sizes, values[len(program.inputs) :], strict=True))
        return [values[0].new_empty(one.shape_at(sizes), dtype=one.dtype) for one in program.outputs]

    def lower(*values: Any) -> Any:
        dense = tree_map_only(ir.IRNode, ir.ExternKernel.require_contiguous, values)
        outputs = lowering.fallback_handler(target, add_to_fallback_set=False)(*dense)
        call = next(one for one in reversed(V.graph.operations) if getattr(one, "op_overload", None) is target)
        call.python_kernel_name = f"extern_kernels.{name}"
        return outputs

    parameters = [*(f"Tensor {one.name}" for one in program.inputs), *(f"SymInt {axis}" for axis in program.sizes)]
    LIBRARY.define(f"{name}({', '.join(parameters)}) -> Tensor[]")
    LIBRARY.impl(name, lambda *values: getattr(extern_kernels, name)(*values), program.device.type.upper())
    torch.library.register_fake(f"hone::{name}", run_fake, lib=LIBRARY)
    target = getattr(torch.ops.hone, name).default
    lowering.register_lowering(target, type_promotion_kind=None)(lower)


def replace(region: Region, program: Program, sizes: Sequence[fx.Node], kernel: Callable[..., Any]) -> None:
    """The region's outputs become views of the kernel's. The graph then needs sorting, and its dead nodes removed."""
    graph = region.outputs[0].graph

    def call(target: Callable[..., Any], *operands: Any) -> fx.Node:
        node = graph.call_function(target, operands)
        node.meta["val"] = target(*tree_map_only(fx.Node, lambda operand: operand.meta["val"], operands))
        return node

    with graph.inserting_before(region.outputs[0]), detect_fake_mode([region.outputs[0].meta["val"]]):
        inputs = [
            call(aten.permute.default, node, list(one.order)) if one.order else call(aten.view.default, node, [1])
            for node, one in zip(region.inputs, program.inputs, strict=True)
        ]
        if program.substitute:
            traced = fwd_only(kernel, [node.meta["val"] for node in inputs]).graph
            results: Any = graph.graph_copy(traced, dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True)))
        else:
            launch = call(kernel, *inputs, *sizes)
            results = [call(operator.getitem, launch, place) for place in range(len(program.outputs))]
    # Each output is changed in place, since other regions hold it as an input.
    for node, result, one in zip(region.outputs, results, program.outputs, strict=True):
        node.target = aten.permute.default if one.order else aten.view.default
        node.args, node.kwargs = (result, one.inverse_order), {}
