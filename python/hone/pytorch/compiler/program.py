"""A region as PyTorch source code of its own, and as a task. Regions that compute the same give the same text."""

import hashlib
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, fx

from hone_import import draft as drafts
from hone_import.aten import Node, Tracer, formula_of
from hone_import.aten.text import NotCoveredError, number_text

from ..tracing import run_of
from .nodes import arguments_of, example_of, is_attention, is_product, memory_order, name_of, tensors_of
from .regions import Region, has_convolution
from .substitute import Substitute

_CUDNNS_MASKING_SCORE = -65536.0


@dataclass(frozen=True)
class Operand:
    """A tensor as the kernel sees it: with its dimensions in the order that they have in memory."""

    name: str
    dtype: torch.dtype
    extents: tuple[str, ...]
    order: tuple[int, ...]
    strides: tuple[int, ...]  # in the call that is being compiled

    @property
    def inverse_order(self) -> list[int]:
        return sorted(range(len(self.order)), key=self.order.__getitem__)

    def shape_at(self, sizes: Mapping[str, Any]) -> list[Any]:
        return [eval(extent, {"__builtins__": {"min": min, "max": max}}, dict(sizes)) for extent in self.extents]


@dataclass(frozen=True)
class Program:
    inputs: list[Operand]
    outputs: list[Operand]
    sizes: dict[str, int]  # each dynamic size in the call that is being compiled
    ranges: dict[str, range]
    source: str  # defines `run`, which takes the inputs and then the sizes
    device: torch.device
    precision: str
    substitute: Substitute | None

    @property
    def key(self) -> str:
        """The same for all calls that one kernel serves."""
        kinds = [(one.dtype, one.extents) for one in (*self.inputs, *self.outputs)]
        device = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        return hashlib.sha256(repr((self.source, kinds, self.ranges, device)).encode()).hexdigest()[:16]

    @property
    def bytes_moved(self) -> int:
        return sum(math.prod(one.shape_at(self.sizes)) * one.dtype.itemsize for one in (*self.inputs, *self.outputs))

    def task_files(self, description: str) -> dict[str, str]:
        """Raises NotCoveredError if it has no formula."""
        if self.substitute:
            return self.substitute.task_files()
        operands = [*(("out", one) for one in self.outputs), *(("in", one) for one in self.inputs)]
        task = drafts.TaskFile(description, nan="match", shapes=[dict(self.sizes)])
        task.precision = self.precision
        for role, one in operands:
            extents = [extent.replace("//", "/") for extent in one.extents]
            task.args.append(drafts.tensor_argument(role, one.dtype, one.name, extents))
        for axis, values in self.ranges.items():
            task.axes[axis] = {"min": values[0], "max": values[-1]}
            task.args.append(drafts.size_argument(axis, values[-1]))

        def traced(tracer: Tracer, sizes: Mapping[str, Any]) -> dict[str, Node]:
            inputs = [tracer.name(torch.empty(one.shape_at(sizes), dtype=one.dtype), one.name) for one in self.inputs]
            results = tracer.results_of(run_of(self.source), *inputs, *sizes.values())
            return {one.name: result for one, result in zip(self.outputs, results, strict=True)}

        formula = formula_of(traced, self.sizes, [*self.sizes, *(one.name for _, one in operands)])
        task.formula = "formula.txt"
        return {"task.toml": task.text(), "reference.py": self.source, task.formula: formula}


def program_of(region: Region) -> tuple[Program, list[fx.Node]]:
    """With the graph's node for each dynamic size. Raises NotCoveredError."""
    printer = _Printer(region)
    inputs = [printer.operand(f"x{place}", node) for place, node in enumerate(region.inputs)]
    outputs = [printer.operand(f"y{place}", node) for place, node in enumerate(region.outputs)]
    lines = []
    for node, one in zip(region.inputs, inputs, strict=True):
        printer.names[node] = _reordered(one.name, one.inverse_order, "()")
    for place, node in enumerate(region.nodes):
        lines.append(f"t{place} = {printer.call(node)}")
        printer.names[node] = f"t{place}"
    results = [
        _reordered(printer.names[node], one.order, "1") for node, one in zip(region.outputs, outputs, strict=True)
    ]
    lines.append(f"return [{', '.join(results)}]")
    axes = {symbol.name: printer.size_node(original) for original, symbol in printer.axes.items()}
    parameters = ", ".join([*(one.name for one in inputs), *axes])
    source = f"import torch\n\naten = torch.ops.aten\n\n\ndef run({parameters}):\n"
    source += "".join(f"    {line}\n" for line in lines)
    sizes = {axis: example_of(node.meta["val"]) for axis, node in axes.items()}
    ranges = {axis: _range_of(node.meta["val"]) for axis, node in axes.items()}
    device = tensors_of(region.outputs[0])[0].device
    # A product in f32 stays in f32, whatever types stand around it.
    products = [tensors_of(node)[0].dtype for node in region.nodes if is_product(node)]
    precision = "" if torch.float32 in products else drafts.precision_of(one.dtype for one in (*inputs, *outputs))
    return Program(inputs, outputs, sizes, ranges, source, device, precision, region.substitute), list(axes.values())


def _reordered(tensor: str, order: Sequence[int], lone_shape: str) -> str:
    """A task's tensors have at least one dimension."""
    if not order:
        return f"{tensor}.reshape({lone_shape})"
    return tensor if list(order) == sorted(order) else f"{tensor}.permute({', '.join(map(str, order))})"


def _range_of(size: torch.SymInt) -> range:
    """Up to a power of 16 that leaves room to grow, so that calls of about one size share a kernel."""
    most = 16 ** math.ceil(math.log2(max(2 * example_of(size), 256)) / 4)
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    return range(int(max(bounds.lower, 1)), int(min(bounds.upper, most)) + 1)


class _Printer:
    def __init__(self, region: Region) -> None:
        self.names: dict[fx.Node, str] = {}
        self.axes: dict[sympy.Symbol, sympy.Symbol] = {}
        self._graph = region.outputs[0].graph
        self._has_convolution = has_convolution(region.nodes)

    def operand(self, name: str, node: fx.Node) -> Operand:
        tensor: Tensor = node.meta["val"]
        order: Sequence[int] = memory_order(tensor) or range(tensor.dim())
        if self._has_convolution and tensor.dim() == 4:  # Inductor will put the channels last.
            order, tensor = (0, 2, 3, 1), torch.empty_like(tensor, memory_format=torch.channels_last)
        extents = tuple(self._text(tensor.shape[dim]) for dim in order) or ("1",)
        strides = tuple(example_of(tensor.stride(dim)) for dim in order) or (1,)
        return Operand(name, tensor.dtype, extents, tuple(order), strides)

    def call(self, node: fx.Node) -> str:
        if is_attention(node):
            return f"[torch.nn.functional.scaled_dot_product_attention({self._attention_operands(node)})]"
        operands = [*map(self._text, node.args), *(f"{name}={self._text(v)}" for name, v in node.kwargs.items())]
        if node.target is operator.getitem:
            return f"{operands[0]}[{operands[1]}]"
        if name_of(node) == "convert_element_type":
            return f"{operands[0]}.to({operands[1]})"
        if name_of(node) in ("view", "_unsafe_view"):  # An input with gaps arrives without, which changes strides.
            return f"{operands[0]}.reshape({operands[1]})"
        return f"{'' if str(node.target).startswith('aten.') else 'torch.ops.'}{node.target}({', '.join(operands)})"

    def _attention_operands(self, node: fx.Node) -> str:
        """For the public function, since a backend's own operator has no version in f64."""
        given = arguments_of(node)
        mask = given.get("attn_bias", given.get("attn_mask"))
        if mask is not None and name_of(mask) == "where" and mask.args[0] in self.names:
            scores = [arguments_of(one).get("fill_value") for one in mask.args[1:] if name_of(one) == "full"]
            if scores == [0, _CUDNNS_MASKING_SCORE]:  # It stands for a mask of truths, whose keys may be skipped.
                lowest = torch.finfo(mask.meta["val"].dtype).min
                self.names[mask] = f"{self.names[mask]}.masked_fill(~{self.names[mask.args[0]]}, {lowest})"
        query, key = (given[name].meta["val"] for name in ("query", "key"))
        is_grouped = example_of(query.shape[1]) != example_of(key.shape[1])
        options = {"is_causal": given["is_causal"], "scale": given["scale"], "enable_gqa": is_grouped}
        tensors = map(self._text, (given["query"], given["key"], given["value"], mask))
        return ", ".join([*tensors, *(f"{name}={value}" for name, value in options.items())])

    def size_node(self, symbol: sympy.Symbol) -> fx.Node:
        for node in self._graph.find_nodes(op="placeholder"):
            if isinstance(size := node.meta.get("val"), torch.SymInt) and size.node.expr == symbol:
                return node
        raise NotCoveredError("one of its sizes is no input of the graph")

    def _text(self, value: Any) -> str:
        if isinstance(value, fx.Node):
            return self.names[value] if tensors_of(value) else self._text(value.meta["val"])
        if isinstance(value, torch.SymInt):
            for symbol in sorted(value.node.expr.free_symbols - set(self.axes), key=str):
                self.axes[symbol] = sympy.Symbol(f"n{len(self.axes)}", integer=True, positive=True)
            return number_text(value.node.expr.xreplace(self.axes))
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self._text, value))}]"
        if isinstance(value, torch.device):
            return "x0.device"
        return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)
