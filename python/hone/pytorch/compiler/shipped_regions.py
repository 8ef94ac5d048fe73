"""The regions of an ATen graph that a shipped task computes: attention's backward pass, and a layer of experts."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, fx

from . import products
from .nodes import arguments_of, bytes_of, is_view, name_of, operands_of, tensors_of
from .regions import LEAST_BYTES, Region
from .substitute import Substitute

_ATTENTION_BACKWARDS = [
    f"_scaled_dot_product_{kind}_backward" for kind in ("cudnn_attention", "flash_attention", "flash_attention_for_cpu")
]
_HOPPER = (9, 0)
_ROUTING = {
    "sort",
    "histc",
    "searchsorted",
    "cumsum",
    "iota",
    "empty",
    "full",
    "index",
    "index_put",
    "scatter",
    "where",
}
_ARITHMETIC = {"_grouped_mm", "convert_element_type", "neg", "exp", "sigmoid", "add", "mul", "div", "sum"}


def shipped_regions_of(graph: fx.Graph) -> list[Region]:
    found = list(map(_attention_backward, graph.nodes))
    if any(name_of(node) == "_grouped_mm" for node in graph.nodes):
        found += [_experts(node) for node in graph.nodes if name_of(node) == "sum"]
    return [region for region in found if region and suits_its_task(region)]


def suits_its_task(region: Region) -> bool:
    """The shipped tasks are in bf16, and are checked at the one size that a region has."""
    tensors = [tensor for node in (*region.inputs, *region.outputs) for tensor in tensors_of(node)]
    device = tensors[0].device
    return (
        device.type in products.DEVICES
        and (device.type == "cpu" or torch.cuda.get_device_capability(device) == _HOPPER)
        and tensors[0].dtype == torch.bfloat16
        and all(tensor.device == device and all(isinstance(n, int) for n in tensor.shape) for tensor in tensors)
        and sum(map(bytes_of, region.inputs)) >= LEAST_BYTES[device.type]
        and region.substitute is not None
        and region.substitute.takes_its_sizes()
    )


def _attention_backward(node: fx.Node) -> Region | None:
    if name_of(node) not in _ATTENTION_BACKWARDS:
        return None
    given = arguments_of(node)
    used = [given[name] for name in ("grad_out", "query", "key", "value", "out", "logsumexp")]
    query, key, value = (one.meta["val"] for one in used[1:4])
    if any(isinstance(size, torch.SymInt) for size in (*query.shape, *key.shape, *value.shape)):
        return None
    (batch, heads, seq, dim), kv_heads = query.shape, key.shape[1]
    has_mask = given.get("attn_bias", given.get("attn_mask")) is not None
    if has_mask or given["dropout_p"] or not key.shape == value.shape == (batch, kv_heads, seq, dim):
        return None
    inputs, results = list(dict.fromkeys([*used, *operands_of(node)])), list(node.users)
    places = list(map(inputs.index, used))
    wanted: list[Any] = [result.args[1] for result in results]

    def call(kernel: Callable[..., Any], *tensors: Tensor) -> list[Tensor]:
        dy, q, k, v, y, lse = (tensors[place] for place in places)
        dy, q, y = (tensor.unflatten(1, (kv_heads, -1)).contiguous() for tensor in (dy, q, y))
        dq, dk, dv = kernel(dy, q, k.contiguous(), v.contiguous(), y, lse.reshape(q.shape[:-1]).contiguous())
        return [(dq.flatten(1, 2), dk, dv)[place] for place in wanted]

    sizes = {"batch": batch, "kv_heads": kv_heads, "queries": heads // kv_heads, "seq": seq, "dim": dim}
    scale = dim**-0.5 if given["scale"] is None else given["scale"]
    substitute = Substitute(
        "attention_backward", sizes | {"causal": int(given["is_causal"])}, call, scalars={"scale": scale}
    )
    return Region([node, *results], inputs, results, "attention", "", substitute)


def _experts(total: fx.Node) -> Region | None:
    """Two grouped products between a `topk` and the sum over each token's choices.

    This finds which tensor is which. Whether the region computes the task is tried in its race. That settles it, since
    all operators that it may have are smooth: none can set rare values or a crowded expert apart.
    """
    end = next((user for user in total.users if name_of(user) == "convert_element_type"), total)
    end = total if total.meta["val"].dtype == torch.bfloat16 else end
    if end.meta["val"].dtype != torch.bfloat16:
        return None
    members, inputs = _cut_at_routing(end)
    grouped = [node for node in members if name_of(node) == "_grouped_mm"]
    routed = [node for node in inputs if _is_choice(node)]
    if len(grouped) != 2 or len(routed) != 1 or len(inputs) != 5:
        return None
    gated, down = (node.all_input_nodes[1] for node in grouped)
    x, shares = sorted(inputs - {gated, down, *routed}, key=lambda node: -tensors_of(node)[0].dim())
    ordered = [x, routed[0], shares, gated, down]
    if [tensors_of(node)[0].dim() for node in (*ordered, end)] != [2, 2, 1, 3, 3, 2]:
        return None
    if any(isinstance(size, torch.SymInt) for node in ordered for size in tensors_of(node)[0].shape):
        return None
    (tokens, top), (experts, ffn, hidden) = routed[0].meta["val"].shape, down.meta["val"].shape
    scores = routed[0].all_input_nodes[0].all_input_nodes[0].meta["val"]
    expected = [(tokens, hidden), (tokens * top,), (experts, hidden, 2 * ffn), (tokens, hidden)]
    if [node.meta["val"].shape for node in (x, shares, gated, end)] != expected or scores.shape != (tokens, experts):
        return None
    is_closed = all(set(members).issuperset(node.users) for node in members[:-1] if operands_of(node))
    if not is_closed or not all(_is_smooth(node, experts) for node in members):
        return None

    def call(kernel: Callable[..., Any], *tensors: Tensor) -> list[Tensor]:
        x, choices, shares, gated, down = tensors
        operands = x, choices.int(), shares.float().view(tokens, top), gated.mT.unflatten(1, (2, ffn)), down.mT
        return [kernel(*(operand.contiguous() for operand in operands))]

    sizes = {"tokens": tokens, "top": top, "experts": experts, "hidden": hidden, "ffn": ffn}
    return Region(members, ordered, [end], "experts", "", Substitute("moe", sizes, call, index_count=experts))


def _cut_at_routing(end: fx.Node) -> tuple[list[fx.Node], set[fx.Node]]:
    """What `end` is computed from, in the graph's order: back to the choices, the weights and what is gathered."""
    members: set[fx.Node] = set()
    inputs: set[fx.Node] = set()
    waiting = [end]
    while waiting:
        node = waiting.pop()
        if _is_choice(node) or not _may_be_member(node):
            inputs.add(node)
        elif node not in members:
            members.add(node)
            own = set(_inputs_at(node))
            inputs |= own
            waiting += [operand for operand in operands_of(node) if operand not in own]
    return [node for node in end.graph.nodes if node in members], inputs


def _inputs_at(node: fx.Node) -> Iterator[fx.Node]:
    operands = node.all_input_nodes
    if name_of(node) == "_grouped_mm":
        yield operands[1]
    elif name_of(node) == "index" and not _is_experts_result(operands[0]):
        yield operands[0]


def _is_experts_result(node: fx.Node) -> bool:
    """A grouped product, perhaps masked and scaled."""
    is_scaled = name_of(node) in ("convert_element_type", "mul", "where")
    return name_of(node) == "_grouped_mm" or (is_scaled and any(map(_is_experts_result, operands_of(node))))


def _is_choice(node: fx.Node) -> bool:
    return node.target is operator.getitem and node.args[1] == 1 and name_of(node.all_input_nodes[0]) == "topk"


def _may_be_member(node: fx.Node) -> bool:
    return node.target is operator.getitem or is_view(node) or name_of(node) in {*_ROUTING, *_ARITHMETIC, "ge"}


def _is_smooth(node: fx.Node, experts: int) -> bool:
    """Hugging Face masks the choices of experts that do not exist, of which a `topk` makes none."""
    tensor = tensors_of(node)[0]
    if name_of(node) == "ge":
        chosen = node.all_input_nodes[0]
        is_sorted_choice = chosen.target is operator.getitem and chosen.args[1] == 0
        return node.args[1] == experts and is_sorted_choice and name_of(chosen.all_input_nodes[0]) == "sort"
    if not tensor.is_floating_point():
        return not any(tensors_of(one)[0].is_floating_point() and name_of(one) != "histc" for one in operands_of(node))
    constants = [one for one in node.args if not isinstance(one, fx.Node) or name_of(one) == "full"]
    has_factor = name_of(node) in ("add", "mul", "div") and constants not in ([], [1])
    return tensor.dtype in (torch.bfloat16, torch.float32) and not has_factor
