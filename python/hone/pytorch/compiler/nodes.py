"""What each node of an ATen graph is to a region."""

import math
import operator
from typing import Any

import torch
from torch import Tensor, fx
from torch._inductor import lowering
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from hone_import.aten.lowering import LOWERINGS

_REAL_TYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "convolution", "_int_mm", "_scaled_mm", "_grouped_mm"}
# The first reads memory, not elements, and the others leave theirs undefined.
_OPAQUE = {"as_strided", "empty", "empty_like", "new_empty", "empty_strided"}


def name_of(node: fx.Node) -> str:
    """Of its operator; or "" if that is none of ATen's."""
    target: Any = node.target
    return target.overloadpacket.__name__ if getattr(target, "namespace", "") in ("aten", "prims") else ""


def tensors_of(node: fx.Node) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(node.meta.get("val")) if isinstance(leaf, Tensor)]


def operands_of(node: fx.Node) -> list[fx.Node]:
    return [operand for operand in node.all_input_nodes if tensors_of(operand)]


def example_of(size: int | torch.SymInt) -> int:
    """Its value in the call that is being compiled. Unlike `int`, this does not tie the graph to it."""
    return size if isinstance(size, int) else int(size.node.hint)


def elements_of(node: fx.Node) -> int:
    return sum(math.prod(map(example_of, tensor.shape)) for tensor in tensors_of(node))


def bytes_of(node: fx.Node) -> int:
    return elements_of(node) * tensors_of(node)[0].dtype.itemsize


def memory_order(tensor: Tensor) -> list[int] | None:
    """Its dimensions from the outermost in memory, or None if it has gaps or overlaps."""
    sizes, strides = ([*map(example_of, numbers)] for numbers in (tensor.shape, tensor.stride()))
    long = [dim for dim, size in enumerate(sizes) if size != 1]
    by_stride = sorted(long, key=lambda dim: -strides[dim])
    if any(strides[dim] != math.prod(sizes[d] for d in by_stride[place + 1 :]) for place, dim in enumerate(by_stride)):
        return None
    return [by_stride[long.index(dim)] if dim in long else dim for dim in range(len(sizes))]


def has_formula(node: fx.Node) -> bool:
    """Whole numbers are left out: they may be indices, and no value may be made up for one."""
    if node.target is operator.getitem:
        return has_formula(node.all_input_nodes[0])
    return _is_lowered(node) and has_real_tensors(node)


def has_real_tensors(node: fx.Node) -> bool:
    """Whether its operands and results are ordinary tensors of real numbers or truths, of known sizes and on one
    device."""
    return all(tensor.dtype in (*_REAL_TYPES, torch.bool) for tensor in _tensors_around(node)) and _has_plain_sizes(
        node
    )


def constants_of(graph: fx.Graph) -> set[fx.Node]:
    """The positions and masks that follow from sizes alone, such as a causal one."""
    constants: set[fx.Node] = set()
    for node in graph.nodes:
        if _is_lowered(node) and _has_plain_sizes(node) and constants.issuperset(operands := operands_of(node)):
            is_cheap = not tensors_of(node)[0].is_floating_point() or name_of(node) == "where" or not operands
            constants |= {node} if is_view(node) or (is_cheap and (is_pointwise(node) or not operands)) else set()
    return constants


def is_pointwise(node: fx.Node) -> bool:
    return name_of(node) == "convert_element_type" or torch.Tag.pointwise in getattr(node.target, "tags", ())


def is_reduction(node: fx.Node) -> bool:
    return any(elements_of(operand) > elements_of(node) for operand in operands_of(node))


def _is_lowered(node: fx.Node) -> bool:
    target: Any = node.target
    name = name_of(node)
    if not name or name in _PRODUCTS | _OPAQUE or target._schema.is_mutable or not tensors_of(node):
        return False
    is_known = name in LOWERINGS or torch.Tag.pointwise in target.tags
    return is_known and torch.Tag.nondeterministic_seeded not in target.tags


def _tensors_around(node: fx.Node) -> list[Tensor]:
    return [tensor for one in (node, *node.all_input_nodes) for tensor in tensors_of(one)]


def _has_plain_sizes(node: fx.Node) -> bool:
    tensors = _tensors_around(node)
    numbers = [one.meta.get("val") for one in node.all_input_nodes if not tensors_of(one)]
    return (
        all(tensor.layout == torch.strided and tensor.device == tensors[0].device for tensor in tensors)
        and tensors[0].device.type in ("cpu", "cuda")
        and all(isinstance(number, int | torch.SymInt) for number in numbers)
        and not free_unbacked_symbols([*tensors, *numbers])
        and all(example_of(size) > 0 for tensor in tensors for size in tensor.shape)
    )


def is_attention(node: fx.Node) -> bool:
    return name_of(node).startswith("_scaled_dot_product") and "backward" not in name_of(node)


def is_product(node: fx.Node) -> bool:
    return name_of(node) in _PRODUCTS or is_attention(node)


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """By name, with the defaults."""
    target: Any = node.target
    parameters = target._schema.arguments
    given = dict(zip((one.name for one in parameters), node.args, strict=False)) | dict(node.kwargs)
    return {one.name: given.get(one.name, one.default_value) for one in parameters}


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return bool(name_of(node)) and (getattr(node.target, "is_view", False) or name_of(node) == "_unsafe_view")


def is_widening(node: fx.Node) -> bool:
    return name_of(node) == "convert_element_type" and bytes_of(node) > bytes_of(operands_of(node)[0])


def is_fused_by_inductor(node: fx.Node) -> bool:
    """Whether Inductor writes code for it, which can share a kernel with its neighbours."""
    if node.target is operator.getitem:
        return is_fused_by_inductor(node.all_input_nodes[0])
    is_lowered = node.target in lowering.lowerings and node.target not in lowering.fallbacks
    return is_lowered and name_of(node) not in ("", *_PRODUCTS)
