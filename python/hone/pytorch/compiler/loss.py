"""A last projection and its cross-entropy as one operator, which gives both gradients at once and holds no logits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, fx
from torch._guards import detect_fake_mode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.operator_schemas import normalize_function
from torch.nn.functional import cross_entropy, linear

from .regions import Region
from .shipped_regions import suits_its_task
from .substitute import Substitute
from .tuner import Tuner

_KEEPS_VALUES = ("view", "reshape", "flatten", "contiguous", "float", "to")
_DEFAULTS = {"weight": None, "size_average": None, "reduce": None, "reduction": "mean", "label_smoothing": 0}


def fuse_losses(module: fx.GraphModule, tuner: Tuner) -> None:
    """Changes Dynamo's graph, since the operator spans the forward and the backward pass."""
    for loss in module.graph.find_nodes(op="call_function", target=cross_entropy):
        normal = normalize_function(cross_entropy, loss.args, loss.kwargs, normalize_to_only_use_kwargs=True)
        given = normal.kwargs if normal else {}
        chain = _back_to_projection(given.get("input"))
        if not chain or any(given[name] != value for name, value in _DEFAULTS.items()):
            continue
        operands = [*chain[-1].all_input_nodes, given["target"]]
        x, w, labels, logits = (node.meta["example_value"] for node in (*operands, chain[0]))
        is_trained = loss.meta["example_value"].requires_grad and x.requires_grad and w.requires_grad
        is_fixed = all(isinstance(n, int) for n in (*x.shape, *w.shape, given["ignore_index"]))
        if not is_trained or not is_fixed or x._version or w._version or labels.dtype != torch.int64:
            continue
        both_passes, region = _both_passes(w, labels, logits.dtype, given["ignore_index"])
        if suits_its_task(region) and tuner.replace_winners(both_passes, [region]):
            loss.target, loss.args, loss.kwargs = _with_gradients(both_passes), tuple(operands), {}
            for node in chain:
                module.graph.erase_node(node)
    module.recompile()


def _back_to_projection(logits: object) -> list[fx.Node]:
    """The nodes from the logits back to a product in bf16, if it has no bias and nothing else reads any of them."""
    chain: list[fx.Node] = []
    while isinstance(logits, fx.Node) and len(logits.users) == 1:
        chain.append(logits)
        value, given = logits.meta["example_value"], chain[0].meta["example_value"]
        if value.dtype not in (torch.bfloat16, torch.float32) or given.dim() != 2 or value.device != given.device:
            break
        if logits.target is linear and len(logits.all_input_nodes) == 2 and not logits.kwargs:
            is_plain = value.dtype == torch.bfloat16 and logits.all_input_nodes[1].meta["example_value"].dim() == 2
            return chain if is_plain and value.shape[-1:] == given.shape[-1:] else []
        logits = logits.args[0] if logits.op == "call_method" and logits.target in _KEEPS_VALUES else None
    return []


def _both_passes(w: Tensor, labels: Tensor, dtype: torch.dtype, ignored: int) -> tuple[fx.GraphModule, Region]:
    """A graph from x, w and the labels to the loss and both gradients, and the region that is all of it."""
    [tokens], (vocab, hidden) = labels.shape, w.shape

    def run(x: Tensor, w: Tensor, labels: Tensor) -> list[Tensor]:
        def loss_of(x: Tensor, w: Tensor) -> Tensor:
            return cross_entropy(linear(x, w).to(dtype), labels, ignore_index=ignored)

        gradients, loss = torch.func.grad_and_value(loss_of, (0, 1))(x, w)
        return [loss, *gradients]

    def call(kernel: Callable[..., Any], x: Tensor, w: Tensor, labels: Tensor) -> list[Tensor]:
        counts = labels != ignored
        torch._assert_async((~counts | (labels >= 0) & (labels < vocab)).all(), "a label is out of bounds")
        loss, dx, dw = kernel(x, w, labels.where(counts, -1).int())
        return [loss[0].where(counts.any(), torch.nan).to(dtype), dx, dw]

    with detect_fake_mode():
        x, w = (torch.empty(rows, hidden, dtype=torch.bfloat16, device=w.device) for rows in (tokens, vocab))
        module: fx.GraphModule = make_fx(run)(x, w, torch.empty(tokens, dtype=torch.int64, device=w.device))
    module.graph.eliminate_dead_code()
    *inside, output = module.graph.nodes
    sizes = {"tokens": tokens, "vocab": vocab, "hidden": hidden}
    substitute = Substitute("linear_cross_entropy", sizes, call, index_count=vocab)
    return module, Region(inside[3:], inside[:3], output.all_input_nodes, "linear cross_entropy", "", substitute)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, both_passes: Callable[..., list[Tensor]], *operands: Tensor) -> Tensor:
        loss, *gradients = both_passes(*operands)
        context.save_for_backward(*gradients)
        return loss

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(gradient * slope for gradient in context.saved_tensors), None


def _with_gradients(both_passes: fx.GraphModule) -> Callable[..., Tensor]:
    def linear_cross_entropy(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
        """Under autocast, x and w may be wider."""
        operands = x.reshape(-1, w.shape[1]).bfloat16(), w.bfloat16(), labels
        loss: Tensor = _Loss.apply(both_passes, *(operand.contiguous() for operand in operands))
        return loss

    return linear_cross_entropy
